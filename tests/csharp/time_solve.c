/* For each order given, solves a complex system whose solution is all ones, and prints the order,
 * the device, the median seconds of a call and the mean error. Timing.cs does the same from C#. */
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <towline.h>

enum { MOST_CALLS = 1 << 20 };
static double seconds[MOST_CALLS];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double next(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1;
  return (double)(*state >> 11) * 0x1p-53 - 0.5;
}

static int compare(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static int measure(int64_t n, double complex* matrix, double complex* side, double complex* found) {
  uint64_t state = 1;
  for (int64_t at = 0; at < n * n; ++at) {
    const double real = next(&state);
    matrix[at] = real + next(&state) * I;
    side[at / n] += matrix[at];
  }
  const tow_array a = tow_matrix(matrix, TOW_COMPLEX128, n, n, TOW_ROW_MAJOR);
  const tow_array b = tow_vector(side, TOW_COMPLEX128, n);
  const tow_array x = tow_vector(found, TOW_COMPLEX128, n);
  if (tow_solve(NULL, &a, &b, &x, NULL) != TOW_OK) return puts(tow_last_error()), 1;
  int calls = 0;
  for (const double end = now() + 0.4; calls < 5 || (calls < MOST_CALLS && now() < end); ++calls) {
    const double start = now();
    if (tow_solve(NULL, &a, &b, &x, NULL) != TOW_OK) return puts(tow_last_error()), 1;
    seconds[calls] = now() - start;
  }
  qsort(seconds, calls, sizeof *seconds, compare);
  double error = 0;
  for (int64_t i = 0; i < n; ++i) error += cabs(found[i] - 1) / (double)n;
  tow_report report = TOW_REPORT_INIT;
  tow_last_report(&report);
  printf("%d %s %g %g\n", (int)n, report.device, seconds[calls / 2], error);
  return 0;
}

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    const int64_t n = atoi(arguments[index]);
    double complex* const all = n > 0 ? calloc(n * (n + 2), sizeof *all) : NULL;
    const int failed = all == NULL || measure(n, all, all + n * n, all + n * (n + 1));
    free(all);
    if (failed) return 1;
  }
  return 0;
}
