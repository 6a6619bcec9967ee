#include "check.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cases.h"

/* No call starts later than this, which leaves the last one time to end within the minute. */
enum { most_seconds = 50 };

typedef struct Tally {
  time_t start;
  int right;
  int wrong;
  int not_run;
} Tally;

static tow_report run(const Case* chosen, const Problem* problem, const char* device) {
  tow_report report = TOW_REPORT_INIT;
  tow_options options = TOW_OPTIONS_INIT;
  options.device = device;
  options.report = &report;
  spoil_outputs(problem);
  report.status = chosen->method->run(problem, &options);
  return report;
}

/* The largest order at which this CPU would solve a complex system within a second. */
static int64_t suitable_order(void) {
  enum { least = 1024, most = 4096 };
  const Problem problem = make_problem(&cases[0], least);
  double seconds = 1;
  for (int round = 0; problem.status == TOW_OK && round < 2; ++round) {
    seconds = run(&cases[0], &problem, "cpu").seconds;
  }
  release_problem(&problem);
  int64_t order = least;
  for (; order < most && 8 * seconds < 1; order *= 2) seconds *= 8;
  return order;
}

static double leave_out(Tally* tally, const char* reason) {
  printf("NOT RUN: %s\n", reason);
  ++tally->not_run;
  return 0;
}

/* Ends a row, and gives the seconds of a right answer, or else 0. A GPU's first call starts it and
 * loads its kernels, so it makes two. */
static double judge(const Case* chosen, const Problem* problem, const char* device,
                    double cpu_seconds, Tally* tally) {
  const int on_gpu = strcmp(device, "cpu") != 0;
  if (problem->status != TOW_OK) return leave_out(tally, tow_last_error());
  if (difftime(time(NULL), tally->start) > most_seconds) return leave_out(tally, "time is up");
  tow_report report = run(chosen, problem, device);
  const double first_seconds = report.seconds;
  double error = report.status < 0 ? 0 : chosen->method->error(problem);
  if (on_gpu && report.status == TOW_OK && error <= allowed_error(problem)) {
    report = run(chosen, problem, device);
    error = chosen->method->error(problem);
  }
  if (report.status < 0) return leave_out(tally, tow_last_error());

  const int is_right = report.status == TOW_OK && error <= allowed_error(problem);
  char ratio[32] = "";
  if (is_right && cpu_seconds > 0)
    snprintf(ratio, sizeof ratio, "%.1fx", cpu_seconds / report.seconds);
  char first[32] = "";
  if (on_gpu) snprintf(first, sizeof first, "%.1f", 1e3 * first_seconds);
  printf("%8s %8.1f %7s %8.1e %-5s %s", first, 1e3 * report.seconds, ratio, error,
         is_right ? "ok" : "WRONG", report.method);
  if (report.status > 0) printf(": %s", tow_last_error());
  putchar('\n');
  ++*(is_right ? &tally->right : &tally->wrong);
  return is_right ? report.seconds : 0;
}

int towline_check(void) {
  Tally tally = {.start = time(NULL)};
  const int32_t gpus = tow_device_count();
  const int64_t order = suitable_order();
  tow_context_info context = TOW_CONTEXT_INFO_INIT;
  tow_context_describe(NULL, &context);
  printf("\nChecks on ordinary host arrays, with %d threads:\n", (int)context.threads);
  printf("%-23s %4s %-6s %8s %8s %7s %8s %-5s %s\n", "Problem", "n", "Device", "First ms", "ms",
         "vs CPU", "Error", "", "Method");
  for (int each = 0; each < case_count; ++each) {
    const Problem problem = make_problem(&cases[each], order);
    double cpu_seconds = 0;
    for (int32_t gpu = -1; gpu < gpus; ++gpu) {
      char device[32] = "cpu";
      if (gpu >= 0) snprintf(device, sizeof device, "cuda:%d", (int)gpu);
      printf("%-23s %4d %-6s ", cases[each].name, (int)problem.order, device);
      fflush(stdout); /* a crash then shows where it was */
      const double seconds = judge(&cases[each], &problem, device, cpu_seconds, &tally);
      if (gpu < 0) cpu_seconds = seconds;
    }
    release_problem(&problem);
  }
  printf("%d right, %d wrong and %d not run, in %.0f s%s\n", tally.right, tally.wrong,
         tally.not_run, difftime(time(NULL), tally.start), gpus > 0 ? "" : "; there is no GPU");
  return fflush(stdout) != 0 || tally.wrong + tally.not_run > 0;
}
