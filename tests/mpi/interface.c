/* What only C can ask of libtowline_mpi. Run it on any number of ranks. */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "towline_mpi.h"

enum { order = 131, traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static int rank, last, passed;

#define CHECK(condition) check(condition, __LINE__)

static void check(int holds, int line) {
  passed += holds != 0;
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: failed after \"%s\"\n", rank, line, tow_last_error());
  exit(1);
}

static int says(const char* words) { return strstr(tow_last_error(), words) != NULL; }

/* True if this is the status, and every rank has it with the same message. */
static int all_have(tow_status expected, tow_status status, const char* words) {
  char first[2048];
  snprintf(first, sizeof first, "%s", tow_last_error());
  MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
  return status == expected && says(words) && strcmp(first, tow_last_error()) == 0;
}

typedef struct {
  int64_t base, zero_column, unwritten_column;
  int32_t answer;
  int traps;
} Recipe;

/* The reversal of the rows of a bidiagonal matrix, whose rows add up to 3 but for the last. */
static int32_t fill(int64_t height, const int64_t* rows, int64_t width, const int64_t* columns,
                    void* entries, void* data) {
  const Recipe* recipe = data;
  CHECK(fegetexcept() == recipe->traps);
  for (int64_t j = 0; j < width; ++j) {
    for (int64_t i = 0; i < height && columns[j] != recipe->unwritten_column; ++i) {
      const int64_t above = columns[j] + rows[i] - 2 * recipe->base - (order - 1);
      const double entry = above == 0 ? 2 : above == 1 ? 1 : 0;
      ((double*)entries)[i + j * height] = columns[j] == recipe->zero_column ? 0 : entry;
    }
  }
  return recipe->answer;
}

static const Recipe plain = {0, -1, -1, 0, 0};
static double sides[order][2];
static tow_array b;

static void reset_sides(void) {
  for (int i = 0; i < order; ++i) sides[i][0] = i == 0 ? 2 : 3, sides[i][1] = 2 * sides[i][0];
}

static tow_status solve(Recipe recipe, const tow_array* given, const tow_array* x,
                        const tow_options* options) {
  reset_sides();
  return tow_mpi_solve(NULL, MPI_COMM_WORLD, order, fill, &recipe, given, x, options);
}

static int is_solved(void) {
  for (int i = 0; i < order; ++i) {
    if (fabs(sides[i][0] - 1) > 1e-15 || fabs(sides[i][1] - 2) > 1e-15) return 0;
  }
  return 1;
}

static int32_t cancel(double fraction, void* data) { return fraction >= 0 && data != NULL; }

static void solves_row_major_sides_in_place_and_reports(void) {
  tow_report report = TOW_REPORT_INIT, latest = TOW_REPORT_INIT;
  tow_options options = TOW_OPTIONS_INIT;
  options.report = &report;
  CHECK(solve(plain, &b, &b, &options) == TOW_OK && is_solved());
  CHECK(strcmp(report.method, "distributed lu") == 0 && report.rcond > 0.3 && report.seconds > 0);
  CHECK(tow_last_report(&latest) == TOW_OK && latest.seconds == report.seconds);
  CHECK(isnan(report.residual) && isnan(latest.residual));

  options.check = rank == last ? TOW_CHECK_SAMPLED : TOW_CHECK_FULL; /* here they are the same */
  CHECK(solve(plain, &b, &b, &options) == TOW_OK && is_solved() && report.rcond == latest.rcond);

  const Recipe singular = {1, 100, -1, 0, 0};
  options.index_base = 1;
  CHECK(all_have(TOW_ERROR_SINGULAR, solve(singular, &b, &b, &options), "column 100 is zero"));
  CHECK(report.status == TOW_ERROR_SINGULAR && report.failed_pivot == 100 && sides[1][1] == 6);
}

static void shares_what_goes_wrong_in_callbacks(void) {
  const Recipe failing = {0, -1, -1, rank == last ? 7 : 0, 0}, lazy = {0, -1, 70, 0, 0};
  CHECK(all_have(TOW_ERROR_CANCELLED, solve(failing, &b, &b, NULL), "fill failed with code 7"));
  CHECK(all_have(TOW_ERROR_NOT_FINITE, solve(lazy, &b, &b, NULL), "column 70, or fill did not"));
  tow_options options = TOW_OPTIONS_INIT;
  options.progress = cancel;
  options.progress_data = rank == last ? &options : NULL;
  CHECK(all_have(TOW_ERROR_CANCELLED, solve(plain, &b, &b, &options), "progress callback"));
}

static void refuse_arrays(tow_status expected, const char* words, const tow_array* given,
                          const tow_array* x) {
  CHECK(all_have(expected, solve(plain, rank == last ? given : &b, rank == last ? x : &b, NULL),
                 words));
}

static void refuse_options(tow_status expected, const char* words, tow_options options) {
  CHECK(all_have(expected, solve(plain, &b, &b, rank == last ? &options : NULL), words));
}

static void shares_one_ranks_bad_arguments(void) {
  refuse_arrays(TOW_ERROR_ARGUMENT, "b is null", NULL, &b);
  refuse_arrays(TOW_ERROR_ARGUMENT, "x is null", &b, NULL);
  tow_array bad = b;
  bad.data = NULL;
  refuse_arrays(TOW_ERROR_ARGUMENT, "b has null data", &bad, &b);
  bad = b, bad.flags = TOW_ARRAY_READ_ONLY;
  refuse_arrays(TOW_ERROR_ARGUMENT, "x is read-only", &b, &bad);
  bad = b, bad.strides[0] = 0;
  refuse_arrays(TOW_ERROR_ARGUMENT, "x has elements that share memory", &b, &bad);
  bad = b, bad.shape[0] = 99;
  refuse_arrays(TOW_ERROR_SHAPE, "b has 99 rows, but a is 131 x 131", &bad, &b);
  refuse_arrays(TOW_ERROR_SHAPE, "x must have the shape of b", &b, &bad);
  bad = b, bad.rank = 77;
  refuse_arrays(TOW_ERROR_SHAPE, "b has rank 77", &bad, &bad);
  bad = b, bad.dtype = TOW_INT64;
  refuse_arrays(TOW_ERROR_TYPE, "floating point", &bad, &bad);
  refuse_arrays(TOW_ERROR_TYPE, "x must have the element type of b", &b, &bad);

  const uint32_t size = sizeof(tow_options);
  tow_report unsized = {0};
  refuse_options(TOW_ERROR_ARGUMENT, "options has a size of 0", (tow_options){0});
  refuse_options(TOW_ERROR_ARGUMENT, "report has a", (tow_options){size, .report = &unsized});
  refuse_options(TOW_ERROR_ARGUMENT, "index_base is 2", (tow_options){size, .index_base = 2});
  refuse_options(TOW_ERROR_ARGUMENT, "flags has bits", (tow_options){size, .flags = 1U << 30});
  refuse_options(TOW_ERROR_UNSUPPORTED, "full precision", (tow_options){size, .precision = 2});
  refuse_options(TOW_ERROR_UNSUPPORTED, "general", (tow_options){size, .assume_a = 1});
  refuse_options(TOW_ERROR_UNSUPPORTED, "the tolerance", (tow_options){size, .tolerance = 1e-6});
  refuse_options(TOW_ERROR_UNSUPPORTED, "the method", (tow_options){size, .method = 2});
  refuse_options(TOW_ERROR_UNSUPPORTED, "stacks", (tow_options){size, .status = &b});

  Recipe recipe = plain;
  const tow_mpi_fill given = rank == last ? NULL : fill;
  CHECK(all_have(TOW_ERROR_ARGUMENT,
                 tow_mpi_solve(NULL, MPI_COMM_WORLD, order, given, &recipe, &b, &b, NULL),
                 "fill is null"));
  tow_context stale = NULL;
  CHECK(tow_context_create(&stale, NULL) == TOW_OK && tow_context_release(stale) == TOW_OK);
  if (rank != last) stale = NULL;
  CHECK(all_have(TOW_ERROR_HANDLE,
                 tow_mpi_solve(stale, MPI_COMM_WORLD, order, fill, &recipe, &b, &b, NULL),
                 "context"));
}

static tow_operator operator_of(const char* formula, int64_t columns) {
  tow_operator made = NULL;
  CHECK(tow_operator_from_formula(NULL, formula, 0, NULL, order, columns, 0, NULL, &made, NULL) ==
        0);
  return made;
}

static tow_status solve_operator(tow_operator a, const tow_options* options) {
  reset_sides();
  return tow_mpi_operator_solve(NULL, MPI_COMM_WORLD, a, &b, &b, options);
}

static void takes_an_operator_in_the_place_of_fill(void) {
  tow_operator a = operator_of(
      "above = index(0) + index(1) - 130; where(above == 0, 2.0, where(above == 1, 1, 0))", order);
  CHECK(solve_operator(a, NULL) == TOW_OK && is_solved());
  tow_options from_one = TOW_OPTIONS_INIT;
  from_one.index_base = 1;
  CHECK(solve_operator(a, &from_one) == TOW_OK && is_solved());

  Recipe recipe = {1, -1, -1, 0, 0}; /* an operator's function runs without traps */
  tow_operator called = NULL;
  CHECK(tow_operator_from_function(NULL, fill, &recipe, order, order, TOW_FLOAT64, NULL, &called,
                                   &from_one) == TOW_OK);
  feenableexcept(traps);
  CHECK(solve_operator(called, NULL) == TOW_OK && is_solved());
  fedisableexcept(traps);
  recipe = (Recipe){1, -1, -1, rank == last ? 7 : 0, 0};
  CHECK(all_have(TOW_ERROR_CANCELLED, solve_operator(called, NULL), "7"));

  tow_operator flat = operator_of("1.0*index(0)", 5), complex = operator_of("1j*index(0)", order);
  CHECK(all_have(TOW_ERROR_SHAPE, solve_operator(rank == last ? flat : a, NULL), "131 x 5"));
  CHECK(all_have(TOW_ERROR_TYPE, solve_operator(rank == last ? complex : a, NULL), "complex"));
  CHECK(tow_operator_release(flat) == TOW_OK && tow_operator_release(complex) == TOW_OK);
  CHECK(all_have(TOW_ERROR_HANDLE, solve_operator(rank == last ? flat : a, NULL), "operator"));
  CHECK(tow_operator_release(a) == TOW_OK && tow_operator_release(called) == TOW_OK);
}

static void refuses_communicators_that_cannot_be_used(void) {
  CHECK(tow_mpi_solve(NULL, MPI_COMM_NULL, order, fill, NULL, &b, &b, NULL) == TOW_ERROR_ARGUMENT);
  CHECK(says("comm is null"));
  if (last == 0) return;
  MPI_Comm half, between;
  MPI_Comm_split(MPI_COMM_WORLD, rank == last, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == last ? 0 : last, 0, &between);
  CHECK(all_have(TOW_ERROR_ARGUMENT, tow_mpi_solve(NULL, between, order, fill, NULL, &b, &b, NULL),
                 "intercommunicator"));
  MPI_Comm_free(&between);
  MPI_Comm_free(&half);
}

static void leaves_the_callers_traps_and_messages(void) {
  int token = 0, arrived = 0;
  MPI_Request waiting;
  MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting);
  const Recipe trapping = {0, -1, -1, 0, traps}, lazy = {0, -1, 70, 0, traps};
  feenableexcept(traps);
  CHECK(solve(lazy, &b, &b, NULL) == TOW_ERROR_NOT_FINITE);
  CHECK(solve(trapping, &b, &b, NULL) == TOW_OK && is_solved());
  CHECK(fedisableexcept(traps) == traps);
  MPI_Test(&waiting, &arrived, MPI_STATUS_IGNORE);
  CHECK(!arrived);
  MPI_Cancel(&waiting);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
}

int main(int count, char** arguments) {
  b = tow_matrix(sides, TOW_FLOAT64, order, 2, TOW_ROW_MAJOR);
  CHECK(solve(plain, &b, &b, NULL) == TOW_ERROR_ARGUMENT && says("MPI_Init has not been called"));
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &last);
  --last;
  solves_row_major_sides_in_place_and_reports();
  shares_what_goes_wrong_in_callbacks();
  shares_one_ranks_bad_arguments();
  takes_an_operator_in_the_place_of_fill();
  refuses_communicators_that_cannot_be_used();
  leaves_the_callers_traps_and_messages();
  MPI_Finalize();
  CHECK(solve(plain, &b, &b, NULL) == TOW_ERROR_ARGUMENT && says("MPI_Finalize has been called"));
  if (rank == 0) printf("%d passed, 0 failed\n", passed);
  return 0;
}
