/* Preloaded, it makes the answers of towline-info --check slightly wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <towline.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static tow_status spoil(tow_status status, const tow_array* answer) {
  *(double*)answer->data += 1e-8;
  return status;
}

/* It refuses single precision, and leaves a general real system as it is. */
tow_status tow_solve(tow_context context, const tow_array* a, const tow_array* b,
                     const tow_array* x, const tow_options* options) {
  if (a->dtype == TOW_COMPLEX64) return TOW_ERROR_DEVICE;
  const tow_status status = NEXT(tow_solve)(context, a, b, x, options);
  const int is_spared = a->dtype == TOW_FLOAT64 && options->assume_a == TOW_ASSUME_GENERAL;
  return is_spared ? status : spoil(status, x);
}

tow_status tow_matmul(tow_context context, tow_transpose transpose_a, tow_transpose transpose_b,
                      const tow_array* alpha, const tow_array* a, const tow_array* b,
                      const tow_array* beta, const tow_array* c, const tow_options* options) {
  return spoil(NEXT(tow_matmul)(context, transpose_a, transpose_b, alpha, a, b, beta, c, options),
               c);
}

tow_status tow_eigh(tow_context context, const tow_array* a, const tow_array* b,
                    const tow_array* eigenvalues, const tow_array* eigenvectors,
                    const tow_options* options) {
  return spoil(NEXT(tow_eigh)(context, a, b, eigenvalues, eigenvectors, options), eigenvectors);
}

tow_status tow_evaluate(tow_context context, const char* formula, int32_t count,
                        const tow_named_array* names, const tow_array* result,
                        const tow_options* options) {
  return spoil(NEXT(tow_evaluate)(context, formula, count, names, result, options), result);
}
