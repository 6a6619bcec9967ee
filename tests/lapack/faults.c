/* Preloaded ahead of libtowline, this stands for a GPU that is lost at the worst moment: just as
 * an operation has written over its outputs. The work itself runs on the CPU. */
#include <dlfcn.h>
#include <towline.h>

/* The test sets it, and the operation that brings it to zero fails. */
TOW_API int operations_until_fault;

int32_t tow_device_count(void) { return 1; }

#define OPERATION(name, parameters, ...)                                   \
  tow_status name parameters {                                             \
    __typeof__(&name) real;                                                \
    *(void**)&real = dlsym(RTLD_NEXT, #name);                              \
    tow_options on_cpu = *options;                                         \
    on_cpu.device = "cpu";                                                 \
    const tow_status status = real(__VA_ARGS__, &on_cpu);                  \
    return --operations_until_fault == 0 ? TOW_ERROR_DEVICE_LOST : status; \
  }

typedef const tow_array* Array;
typedef const tow_options* Options;

OPERATION(tow_lu_factor, (tow_context context, Array a, Array lu, Array pivots, Options options),
          context, a, lu, pivots)
OPERATION(tow_cholesky, (tow_context context, Array a, Array factor, Options options), context, a,
          factor)
OPERATION(tow_factor, (tow_context context, Array a, tow_factorization* made, Options options),
          context, a, made)
OPERATION(tow_factorization_import,
          (tow_context context, Array factors, Array pivots, tow_factorization* made,
           Options options),
          context, factors, pivots, made)
OPERATION(tow_factorization_export,
          (tow_factorization kept, Array factors, Array pivots, Options options), kept, factors,
          pivots)
OPERATION(tow_factorization_solve,
          (tow_factorization kept, tow_transpose transpose, Array b, Array x, Options options),
          kept, transpose, b, x)
OPERATION(tow_factorization_inv, (tow_factorization kept, Array inverse, Options options), kept,
          inverse)
OPERATION(tow_solve_triangular,
          (tow_context context, tow_transpose transpose, Array a, Array b, Array x,
           Options options),
          context, transpose, a, b, x)
OPERATION(tow_matmul,
          (tow_context context, tow_transpose transpose_a, tow_transpose transpose_b, Array alpha,
           Array a, Array b, Array beta, Array c, Options options),
          context, transpose_a, transpose_b, alpha, a, b, beta, c)
