/* towline-info: the GPUs, driver and libraries found, and what to do about any that is missing. */
#include <stdio.h>
#include <towline.h>

int main(int count, char** arguments) {
  if (count > 1) {
    fprintf(stderr, "usage: %s\nPrints the GPUs, driver and libraries that Towline finds.\n",
            arguments[0]);
    return 2;
  }
  return fputs(tow_system_info(), stdout) < 0;
}
