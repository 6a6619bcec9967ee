#include "cases.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef double complex Number;

/* ---- Arrays, all contiguous and by rows ---- */

static int64_t size_of(const tow_array* array) {
  int64_t size = 1;
  for (int axis = 0; axis < array->rank; ++axis) size *= array->shape[axis];
  return size;
}

static Number get(const tow_array* array, int64_t place) {
  if (array->dtype == TOW_FLOAT64) return ((const double*)array->data)[place];
  if (array->dtype == TOW_COMPLEX64) return ((const float complex*)array->data)[place];
  return ((const Number*)array->data)[place];
}

static void set(const tow_array* array, int64_t place, Number value) {
  if (array->dtype == TOW_FLOAT64) {
    ((double*)array->data)[place] = creal(value);
  } else if (array->dtype == TOW_COMPLEX64) {
    ((float complex*)array->data)[place] = (float complex)value;
  } else {
    ((Number*)array->data)[place] = value;
  }
}

/* From -1 to 1, and the same on every machine. */
static double next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (double)(*state >> 11U) * 0x1p-52 - 1;
}

static void add_random(Problem* problem, tow_dtype dtype, int32_t rank, const int64_t* shape) {
  if (problem->status != TOW_OK) return;
  tow_array* const array = &problem->arrays[problem->count];
  tow_buffer* const buffer = &problem->buffers[problem->count++];
  problem->status =
      tow_allocate(NULL, dtype, rank, shape, TOW_ROW_MAJOR, TOW_MEMORY_HOST, buffer, NULL);
  if (problem->status == TOW_OK) problem->status = tow_buffer_view(*buffer, array);
  const int64_t size = problem->status == TOW_OK ? size_of(array) : 0;
  uint64_t state = problem->count;
  for (int64_t place = 0; place < size; ++place) {
    const double real = next_random(&state);
    set(array, place, real + next_random(&state) * I);
  }
}

/* Unlike fmax, it keeps a NaN. */
static double larger(double a, double b) { return isnan(a) || a > b ? a : b; }

static double modulus(Number z) { return fabs(creal(z)) + fabs(cimag(z)); }

/* Of a row of a matrix with n numbers. */
static Number product_of(const tow_array* a, int64_t row, const Number* x, int64_t n) {
  Number sum = 0;
  for (int64_t j = 0; j < n; ++j) sum += get(a, row * n + j) * x[j];
  return sum;
}

/* ---- Solves ---- */

static void make_systems(Problem* problem, int64_t count, int64_t n) {
  const int32_t stacked = count > 1;
  const int64_t shape[] = {count, n, n};
  add_random(problem, problem->dtype, 2 + stacked, &shape[1 - stacked]);
  add_random(problem, problem->dtype, 1 + stacked, &shape[1 - stacked]);
  add_random(problem, problem->dtype, 1 + stacked, &shape[1 - stacked]);
  problem->inputs = 2;
}

/* A large entry in each row, off the diagonal: far from singular, but only with pivoting. */
static void make_regular(Problem* problem, int64_t count, int64_t n) {
  make_systems(problem, count, n);
  for (int64_t row = 0; problem->status == TOW_OK && row < count * n; ++row) {
    set(&problem->arrays[0], row * n + (row + n / 2) % n, 4 * sqrt((double)n));
  }
}

static void make_general(Problem* problem) { make_regular(problem, 1, problem->order); }
static void make_stack(Problem* problem) { make_regular(problem, 16 * problem->order, 8); }

static void make_definite(Problem* problem) {
  const tow_array* const a = &problem->arrays[0];
  const int64_t n = problem->order;
  for (int64_t i = 0; problem->status == TOW_OK && i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) set(a, i * n + j, conj(get(a, j * n + i)));
    set(a, i * n + i, 4 * sqrt((double)n));
  }
}

static void make_definite_system(Problem* problem) {
  make_systems(problem, 1, problem->order);
  make_definite(problem);
}

static tow_status run_solve(const Problem* problem, tow_options* options) {
  return tow_solve(NULL, &problem->arrays[0], &problem->arrays[1], &problem->arrays[2], options);
}

static tow_status run_full_solve(const Problem* problem, tow_options* options) {
  options->precision = TOW_PRECISION_FULL;
  return run_solve(problem, options);
}

static tow_status run_definite_solve(const Problem* problem, tow_options* options) {
  options->assume_a = TOW_ASSUME_POSITIVE_DEFINITE;
  return run_solve(problem, options);
}

/* The backward error of the worst system. */
static double solve_error(const Problem* problem) {
  const tow_array* const a = &problem->arrays[0];
  const int64_t n = a->shape[a->rank - 1];
  double worst = 0;
  for (int64_t top = 0; top < size_of(a) / n; top += n) {
    double residual = 0;
    double norm_a = 0;
    double norm_x = 0;
    for (int64_t row = top; row < top + n; ++row) {
      Number left = get(&problem->arrays[1], row);
      double sum = 0;
      for (int64_t j = 0; j < n; ++j) {
        left -= get(a, row * n + j) * get(&problem->arrays[2], top + j);
        sum += modulus(get(a, row * n + j));
      }
      residual = larger(residual, modulus(left));
      norm_a = larger(norm_a, sum);
      norm_x = larger(norm_x, modulus(get(&problem->arrays[2], row)));
    }
    worst = larger(worst, residual / (norm_a * norm_x));
  }
  return worst;
}

/* ---- Products and eigenvectors ---- */

/* How far a b v is from c v, for a random v whose elements are first scaled for c, if at all. */
static double product_error(const tow_array* a, const tow_array* b, const tow_array* c,
                            const tow_array* scales) {
  const int64_t n = a->shape[0];
  Number* const v = calloc(2 * n, sizeof(Number));
  if (v == NULL) return NAN;
  Number* const bv = v + n;
  uint64_t state = 0;
  for (int64_t i = 0; i < n; ++i) v[i] = next_random(&state);
  for (int64_t i = 0; i < n; ++i) bv[i] = product_of(b, i, v, n);
  for (int64_t i = 0; scales != NULL && i < n; ++i) v[i] *= get(scales, i);
  double difference = 0;
  double largest = 0;
  for (int64_t i = 0; i < n; ++i) {
    const Number expected = product_of(a, i, bv, n);
    difference = larger(difference, modulus(product_of(c, i, v, n) - expected));
    largest = larger(largest, modulus(expected));
  }
  free(v);
  return difference / largest;
}

static void make_product(Problem* problem) {
  const int64_t shape[] = {problem->order, problem->order};
  for (int each = 0; each < 3; ++each) add_random(problem, problem->dtype, 2, shape);
  problem->inputs = 2;
}

static tow_status run_matmul(const Problem* problem, tow_options* options) {
  return tow_matmul(NULL, TOW_NO_TRANSPOSE, TOW_NO_TRANSPOSE, NULL, &problem->arrays[0],
                    &problem->arrays[1], NULL, &problem->arrays[2], options);
}

static double matmul_error(const Problem* problem) {
  return product_error(&problem->arrays[0], &problem->arrays[1], &problem->arrays[2], NULL);
}

static void make_eigenproblem(Problem* problem) {
  const int64_t shape[] = {problem->order, problem->order};
  add_random(problem, problem->dtype, 2, shape);
  add_random(problem, TOW_FLOAT64, 1, shape);
  add_random(problem, problem->dtype, 2, shape);
  problem->inputs = 1;
  make_definite(problem);
}

static tow_status run_eigh(const Problem* problem, tow_options* options) {
  return tow_eigh(NULL, &problem->arrays[0], NULL, &problem->arrays[1], &problem->arrays[2],
                  options);
}

static double eigh_error(const Problem* problem) {
  const tow_array* const vectors = &problem->arrays[2];
  return product_error(&problem->arrays[0], vectors, vectors, &problem->arrays[1]);
}

/* ---- Formulas, on points along a line ---- */

#define WAVE "r = hypot(x[index(0)] - x[j], 1); wave = exp(3j*r)/r; "

static Number wave(const Problem* problem, int64_t i, int64_t j) {
  const double r = hypot(creal(get(&problem->arrays[0], i) - get(&problem->arrays[0], j)), 1);
  return (cos(3 * r) + sin(3 * r) * I) / r;
}

static void make_points(Problem* problem, int32_t rank_of_result) {
  const int64_t shape[] = {problem->order, problem->order};
  add_random(problem, TOW_FLOAT64, 1, shape);
  add_random(problem, problem->dtype, rank_of_result, shape);
  problem->inputs = 1;
}

static tow_status run_formula(const char* text, const Problem* problem, tow_options* options) {
  tow_named_array names[] = {{"x", problem->arrays[0]},
                             {"n", tow_scalar(&problem->order, TOW_INT64)}};
  return tow_evaluate(NULL, text, 2, names, &problem->arrays[1], options);
}

static void make_fill(Problem* problem) { make_points(problem, 2); }

static tow_status run_fill(const Problem* problem, tow_options* options) {
  return run_formula("j = index(1); " WAVE "wave", problem, options);
}

enum { sampled = 13 }; /* one result in this many is worked out again */

static double fill_error(const Problem* problem) {
  const int64_t n = problem->order;
  double worst = 0;
  for (int64_t place = 0; place < n * n; place += sampled) {
    const Number expected = wave(problem, place / n, place % n);
    worst = larger(worst, modulus(get(&problem->arrays[1], place) - expected));
  }
  return worst;
}

static void make_sums(Problem* problem) { make_points(problem, 1); }

static tow_status run_sums(const Problem* problem, tow_options* options) {
  return run_formula("j = range(n); " WAVE "sum(wave, j)/n", problem, options);
}

static double sums_error(const Problem* problem) {
  const int64_t n = problem->order;
  double worst = 0;
  for (int64_t i = 0; i < n; i += sampled) {
    Number sum = 0;
    for (int64_t j = 0; j < n; ++j) sum += wave(problem, i, j);
    worst = larger(worst, modulus(get(&problem->arrays[1], i) - sum / (double)n));
  }
  return worst;
}

/* ---- All of them ---- */

static const Method solve = {make_general, run_solve, solve_error};
static const Method full_solve = {make_general, run_full_solve, solve_error};
static const Method definite_solve = {make_definite_system, run_definite_solve, solve_error};
static const Method stacked_solve = {make_stack, run_solve, solve_error};
static const Method matmul = {make_product, run_matmul, matmul_error};
static const Method eigh = {make_eigenproblem, run_eigh, eigh_error};
static const Method fill = {make_fill, run_fill, fill_error};
static const Method sums = {make_sums, run_sums, sums_error};

const Case cases[] = {
    {"solve complex128", TOW_COMPLEX128, 1, &solve},
    {"solve complex128, full", TOW_COMPLEX128, 1, &full_solve},
    {"solve complex64", TOW_COMPLEX64, 1, &solve},
    {"solve float64", TOW_FLOAT64, 1, &solve},
    {"solve float64, definite", TOW_FLOAT64, 1, &definite_solve},
    {"solve 16 n of order 8", TOW_COMPLEX128, 1, &stacked_solve},
    {"matmul complex128", TOW_COMPLEX128, 2, &matmul},
    {"eigh float64", TOW_FLOAT64, 4, &eigh},
    {"formula, n x n entries", TOW_COMPLEX128, 1, &fill},
    {"formula, n sums of n", TOW_COMPLEX128, 1, &sums},
};
const int case_count = sizeof cases / sizeof cases[0];

Problem make_problem(const Case* chosen, int64_t order) {
  Problem problem = {.dtype = chosen->dtype, .order = order / chosen->divisor};
  chosen->method->make(&problem);
  return problem;
}

void release_problem(const Problem* problem) {
  for (int each = 0; each < problem->count; ++each) tow_free(problem->buffers[each]);
}

void spoil_outputs(const Problem* problem) {
  for (int each = problem->inputs; each < problem->count; ++each) {
    const tow_array* const output = &problem->arrays[each];
    memset(output->data, 0xFF, output->shape[0] * output->strides[0]); /* a NaN of any type */
  }
}

double allowed_error(const Problem* problem) {
  const double epsilon = problem->dtype == TOW_COMPLEX64 ? FLT_EPSILON : DBL_EPSILON;
  return 10 * sqrt((double)problem->order) * epsilon;
}
