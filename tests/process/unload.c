/* Loads the library, leaves live handles and threads in it, closes it, and does so again.
 * As strict C99 that is not linked to the library, this also shows that the header is enough. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "towline.h"

#define EXPECT(condition) expect(condition, #condition)
#define LOAD(name) find(library, #name, (void*)&name##_pointer)

enum { ORDER = 700 };
static double matrix[ORDER * ORDER];

static void expect(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "expected %s\n", text);
  _Exit(1);
}

static void find(void* library, const char* name, void* function) {
  void* const address = dlsym(library, name);
  expect(address != NULL, name);
  memcpy(function, (const void*)&address, sizeof address);
}

static void use(void* library, const char* device, tow_factorization* lu) {
  tow_status (*tow_factor_pointer)(tow_context, const tow_array*, tow_factorization*,
                                   const tow_options*) = NULL;
  tow_status (*tow_factorization_solve_pointer)(tow_factorization, tow_transpose, const tow_array*,
                                                const tow_array*, const tow_options*) = NULL;
  const char* (*tow_last_error_pointer)(void) = NULL;
  LOAD(tow_last_error);
  LOAD(tow_factor);
  LOAD(tow_factorization_solve);

  double vector[ORDER];
  const tow_array a = {matrix,         TOW_FLOAT64,    2, TOW_MEMORY_AUTO, 0, 0,
                       {ORDER, ORDER}, {8, 8L * ORDER}};
  const tow_array x = {vector, TOW_FLOAT64, 1, TOW_MEMORY_AUTO, 0, 0, {ORDER}, {8}};
  tow_report report = TOW_REPORT_INIT;
  tow_options options = TOW_OPTIONS_INIT;
  options.device = device;
  options.report = &report;
  for (int i = 0; i < ORDER; ++i) {
    matrix[i * ORDER + i] = 2;
    vector[i] = 4;
  }
  /* The handle from the previous load either works or is refused. */
  const tow_status old = tow_factorization_solve_pointer(*lu, TOW_NO_TRANSPOSE, &x, &x, NULL);
  EXPECT(old == TOW_OK || old == TOW_ERROR_HANDLE);
  const tow_status status = tow_factor_pointer(NULL, &a, lu, &options);
  expect(status == TOW_OK, tow_last_error_pointer());
  EXPECT(strncmp(report.device, device, strlen(device)) == 0);
  EXPECT(tow_factorization_solve_pointer(*lu, TOW_NO_TRANSPOSE, &x, &x, NULL) == TOW_OK);
  for (int i = 0; i < ORDER; ++i) EXPECT(vector[i] == (old == TOW_OK ? 1 : 2));
}

int main(int count, char** arguments) {
  EXPECT(count == 3);
  tow_factorization lu = NULL;
  for (int round = 0; round < 4; ++round) {
    void* const library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    expect(library != NULL, "the library to load");
    if (round > 0) use(library, arguments[2], &lu);
    EXPECT(dlclose(library) == 0);
  }
  return 0;
}
