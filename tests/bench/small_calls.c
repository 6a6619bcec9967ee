/* Times calls of order 2 straight to a library, and through the drop-in. Prints a line for each
 * routine: its name, and the nanoseconds of each way in the quickest of many interleaved rounds.
 * usage: bench_small_calls LIBRARY DROP_IN */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef const int* Int;
typedef const char* Flag;
typedef void Gemm(Flag, Flag, Int, Int, Int, const double*, const double*, Int, const double*, Int,
                  const double*, double*, Int, size_t, size_t);
typedef void CblasGemm(int, int, int, int, int, int, double, const double*, int, const double*, int,
                       double, double*, int);
typedef void Gesv(Int, Int, double*, Int, int*, double*, Int, int*);

static const int one = 1, two = 2;
static const double unit = 1, zero = 0, upper[] = {2, 0, 1, 4}, solution[] = {1, 2};

static int gemm(void* function) {
  double c[2];
  ((Gemm*)function)("N", "N", &two, &one, &two, &unit, upper, &two, solution, &two, &zero, c, &two,
                    1, 1);
  return c[0] == 4 && c[1] == 8;
}

static int cblas_gemm(void* function) {
  double c[2];
  ((CblasGemm*)function)(102, 111, 111, 2, 1, 2, 1, upper, 2, solution, 2, 0, c, 2);
  return c[0] == 4 && c[1] == 8;
}

static int gesv(void* function) {
  double a[] = {2, 0, 1, 4}, b[] = {4, 8};
  int pivots[2], info;
  ((Gesv*)function)(&two, &one, a, &two, pivots, b, &two, &info);
  return b[0] == 1 && b[1] == 2;
}

static double nanoseconds(int (*call)(void*), void* function) {
  enum { calls = 1000 };
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < calls; ++i) {
    if (!call(function)) exit(1);
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec)) /
         calls;
}

static void* found(void* address) {
  if (address != NULL) return address;
  fprintf(stderr, "%s\n", dlerror());
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  void* const libraries[] = {found(dlopen(arguments[1], RTLD_NOW)),
                             found(dlopen(arguments[2], RTLD_NOW))};
  const struct {
    const char* name;
    int (*call)(void*);
  } routines[] = {{"dgemm_", gemm}, {"cblas_dgemm", cblas_gemm}, {"dgesv_", gesv}};
  for (int r = 0; r < 3; ++r) {
    double best[] = {1e9, 1e9};
    for (int round = 0; round < 400; ++round) {
      const double time =
          nanoseconds(routines[r].call, found(dlsym(libraries[round % 2], routines[r].name)));
      if (time < best[round % 2]) best[round % 2] = time;
    }
    printf("%s %.1f %.1f\n", routines[r].name, best[0], best[1]);
  }
  return 0;
}
