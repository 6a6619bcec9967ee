/* towline-info: the GPUs, driver and libraries found, and what to do about any that is missing. */
#include <stdio.h>
#include <string.h>
#include <towline.h>

#include "check.h"

int main(int count, char** arguments) {
  const int checks = count == 2 && strcmp(arguments[1], "--check") == 0;
  if (count > 1 && !checks) {
    fprintf(stderr,
            "usage: %s [--check]\nPrints the GPUs, driver and libraries that Towline finds.\n"
            "--check also runs checked solves and formulas on each device, for under a minute.\n",
            arguments[0]);
    return 2;
  }
  if (fputs(tow_system_info(), stdout) < 0) return 1;
  return checks ? towline_check() : 0;
}
