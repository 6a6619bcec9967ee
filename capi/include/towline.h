/* Towline: dense linear algebra on the GPU, or on the CPU where there is none.
 *
 * Every call is finished when it returns, may be made from any thread, and needs no set-up or
 * shut-down. A null context is the thread's default, and null options are the defaults.
 * This header is C99. Its functions, layouts and numbers never change; structs that start with
 * their own size grow at the end.
 */
#ifndef TOWLINE_H
#define TOWLINE_H

#include <stdint.h>

#define TOW_VERSION_MAJOR 0
#define TOW_VERSION_MINOR 3
#define TOW_VERSION_PATCH 0

#ifndef TOW_API
#if defined(_WIN32) && defined(TOW_BUILDING_LIBRARY)
#define TOW_API __declspec(dllexport)
#elif defined(_WIN32)
#define TOW_API __declspec(dllimport)
#elif defined(__GNUC__)
#define TOW_API __attribute__((visibility("default")))
#else
#define TOW_API
#endif
#endif

/* The calling convention, whatever the caller's compiler has as its default. */
#ifdef _WIN32
#define TOW_CALL __cdecl
#else
#define TOW_CALL
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

/* Zero is success. Errors are negative. Warnings are positive, and the outputs are then valid. */
typedef int32_t tow_status;
enum {
  TOW_OK = 0,
  TOW_WARNING_ILL_CONDITIONED = 1, /* rcond is below epsilon, or within the factors' rounding */
  TOW_WARNING_INACCURATE = 2,      /* the residual may be large, or is above the tolerance */
  TOW_WARNING_NOT_PINNED = 3,      /* the memory works as ordinary memory */
  TOW_WARNING_SINGULAR = 4,        /* tow_lu_factor's factors are complete, but a pivot is zero */
  TOW_WARNING_DOUBTFUL = 5,        /* a formula ran as written, but looks like a mistake */
  TOW_ERROR_ARGUMENT = -1,
  TOW_ERROR_SHAPE = -2,
  TOW_ERROR_TYPE = -3,
  TOW_ERROR_NOT_FINITE = -4, /* an input holds a NaN or an infinity */
  TOW_ERROR_SINGULAR = -5,
  TOW_ERROR_OVERFLOW = -6, /* the inputs are finite, but the result is not */
  TOW_ERROR_HANDLE = -7,   /* released, never made, or ended by a device reset or a fork */
  TOW_ERROR_OUT_OF_MEMORY = -8,
  TOW_ERROR_DEVICE = -9,       /* the device cannot be used; the message gives cause and cure */
  TOW_ERROR_DEVICE_LOST = -10, /* a fault has ended this process's use of the GPU */
  TOW_ERROR_CANCELLED = -11,
  TOW_ERROR_UNSUPPORTED = -12, /* a valid request that this version cannot serve */
  TOW_ERROR_INTERNAL = -13,
  TOW_ERROR_COMPILE = -14, /* a formula or a kernel is not valid */
  TOW_ERROR_NOT_POSITIVE_DEFINITE = -15,
  TOW_ERROR_NO_CONVERGENCE = -16 /* of the iteration for eigenvalues or singular values */
};

/* The message of this thread's latest error or warning, or "". A successful call leaves it. */
TOW_API const char* TOW_CALL tow_last_error(void);

/* The enumerator's name, such as "TOW_ERROR_SINGULAR", or "unknown". */
TOW_API const char* TOW_CALL tow_status_name(tow_status status);

/* The loaded library's version, such as "0.3.0". */
TOW_API const char* TOW_CALL tow_version(void);

/* ---- Handles ---- */

/* Integers with a generation, typed as pointers so that NULL fits and kinds cannot be mixed up.
 * They point at nothing. Use after release gives TOW_ERROR_HANDLE; releasing NULL does nothing. */
typedef struct tow_context_handle* tow_context;
typedef struct tow_buffer_handle* tow_buffer;
typedef struct tow_factorization_handle* tow_factorization;
typedef struct tow_kernel_handle* tow_kernel;
typedef struct tow_operator_handle* tow_operator;

/* ---- Arrays ---- */

typedef int32_t tow_dtype;
enum {
  TOW_FLOAT32 = 1,
  TOW_FLOAT64 = 2,
  TOW_COMPLEX64 = 3,
  TOW_COMPLEX128 = 4,
  TOW_INT32 = 5,
  TOW_INT64 = 6
};

typedef int32_t tow_order;
enum { TOW_ROW_MAJOR = 1, TOW_COLUMN_MAJOR = 2 };

typedef int32_t tow_memory;
enum {
  TOW_MEMORY_AUTO = 0, /* Towline finds out from the address */
  TOW_MEMORY_HOST = 1, /* the CPU can read it; pinned memory is still recognised */
  TOW_MEMORY_PINNED = 2,
  TOW_MEMORY_DEVICE = 3
};

enum { TOW_MAX_RANK = 8 };

/* Flags of an array. */
enum { TOW_ARRAY_READ_ONLY = 1 }; /* refused as an output, and never overwritten */
/* Flags that only formulas and kernels take. A weak array is a number of rank 0 in host memory
 * that, like a literal, takes the precision of the arrays that it meets; it is never written. A
 * logical one is int32 that stands for truth values: 0 is false, and true is written as 1. */
enum { TOW_ARRAY_WEAK = 2, TOW_ARRAY_LOGICAL = 4 };
/* Flags of a formula's names. The first lines an array up at its first axes, as Fortran does, and
 * not at its last. With the second, the text may not name the array and none of it is read; if the
 * text uses index(), the result has its shape. */
enum { TOW_ARRAY_FIRST_AXES = 8, TOW_ARRAY_SHAPE_ONLY = 16 };

/* A borrowed view. Element (i, j) is row i, column j, at data + i * strides[0] + j * strides[1].
 * Entries of shape and strides from rank onwards are ignored. */
typedef struct tow_array {
  void* data;
  tow_dtype dtype;
  int32_t rank;
  tow_memory memory;
  int32_t device; /* filled in by Towline for device memory; on input the address decides */
  uint64_t flags;
  int64_t shape[TOW_MAX_RANK];
  int64_t strides[TOW_MAX_RANK]; /* in bytes, of any sign */
} tow_array;

/* Views of contiguous memory of any kind. A bad argument is reported by the call given the view. */
TOW_API tow_array TOW_CALL tow_scalar(const void* data, tow_dtype dtype);
TOW_API tow_array TOW_CALL tow_vector(const void* data, tow_dtype dtype, int64_t length);
TOW_API tow_array TOW_CALL tow_matrix(const void* data, tow_dtype dtype, int64_t rows,
                                      int64_t columns, tow_order order);

/* ---- Reports and options ---- */

/* What an operation did, whether or not it succeeded. The operations are those of linear algebra,
 * the copies, tow_evaluate and tow_kernel_launch. */
typedef struct tow_report {
  uint32_t size;
  tow_status status;
  double seconds;
  double rcond;             /* estimated reciprocal 1-norm condition number, or NaN if none */
  int64_t refinement_steps; /* corrections made to a mixed-precision or compressed solution */
  char device[64];          /* "cpu" or "cuda:0"; "" if the call failed before choosing */
  char method[64];          /* such as "lu", "mixed lu", "batched lu", "cholesky" or "copy" */
  char reason[512];         /* why this device and this method */
  /* As LAPACK's info, for one matrix: the first pivot that was zero, or in a Cholesky factor not
   * positive, counted from 1. Zero if there was none. */
  int64_t failed_pivot;
  /* With a tolerance: the largest |b - a x| / |b| of any column, in the 2-norm. The reason says
   * whether it was measured, bounded or estimated. NaN if there is none. */
  double residual;
} tow_report;
#define TOW_REPORT_INIT {sizeof(tow_report), 0, 0, 0, 0, "", "", "", 0, 0}

/* Copies the report of this thread's latest operation. Before the first, its device is "". */
TOW_API tow_status TOW_CALL tow_last_report(tow_report* report);

typedef int32_t tow_precision;
enum {
  TOW_PRECISION_AUTO = 0,
  TOW_PRECISION_FULL = 1, /* factor in the array's own precision */
  TOW_PRECISION_MIXED = 2 /* factor in single precision and refine; full if that stalls */
};

typedef int32_t tow_check;
enum {
  TOW_CHECK_FULL = 0,
  TOW_CHECK_NONE = 1, /* only shapes, types and exactly zero pivots are checked */
  /* A compressed solve may leave most entries unasked, and estimate its residual from random rows.
   * Anything else is checked in full. */
  TOW_CHECK_SAMPLED = 2
};

/* How an operator is factored. Compression needs a tolerance, and ignores the precision. */
typedef int32_t tow_method;
enum { TOW_METHOD_AUTO = 0, TOW_METHOD_DENSE = 1, TOW_METHOD_COMPRESSED = 2 };

/* What the caller knows of a. With any but the first, no more than one triangle is read, or the
 * diagonals that are named. */
typedef int32_t tow_assumption;
enum {
  TOW_ASSUME_GENERAL = 0,
  TOW_ASSUME_POSITIVE_DEFINITE = 1, /* and Hermitian */
  TOW_ASSUME_SYMMETRIC = 2,         /* equal to its transpose, even if it is complex */
  TOW_ASSUME_HERMITIAN = 3,
  /* Only tow_solve, tow_inv and tow_matrix_power take these. */
  TOW_ASSUME_TRIANGULAR = 4,
  TOW_ASSUME_DIAGONAL = 5,
  TOW_ASSUME_TRIDIAGONAL = 6
};

/* The triangle that is read, with the diagonal. By default it is the upper one in solving and
 * factoring, as in SciPy, and the lower one in tow_cholesky and the decompositions, as in NumPy. */
typedef int32_t tow_triangle;
enum { TOW_TRIANGLE_DEFAULT = 0, TOW_TRIANGLE_LOWER = 1, TOW_TRIANGLE_UPPER = 2 };

/* Flags of a call. */
enum { TOW_OVERWRITE_A = 1 };   /* a is unspecified afterwards; a factorization may borrow it */
enum { TOW_UNIT_DIAGONAL = 2 }; /* tow_solve_triangular takes ones for the diagonal, unread */
enum { TOW_KEEP_OTHER_TRIANGLE = 4 }; /* a Cholesky factor is written without its zeros */

/* Called on the calling thread: with 0 first, with 1 last, and in between at most 50 times a second
 * with fractions that never fall. Anything but zero cancels the call, except at 1. */
typedef int32_t(TOW_CALL* tow_progress)(double fraction, void* data);

/* Zero is the default of every field but size. */
typedef struct tow_options {
  uint32_t size;
  uint32_t flags;
  const char* device; /* "auto", "cpu", "cuda", "cuda:1", "cuda:0,cuda:1"; null: the context's */
  tow_report* report; /* receives this call's report; set its size first */
  void* stream; /* the CUDA stream that produced the device arrays: 1 is the legacy default stream,
                   2 the thread's own. With null, the call waits for the whole device. */
  tow_progress progress;
  void* progress_data;
  int32_t index_base; /* 0 or 1: the first row's and column's number in messages */
  tow_precision precision;
  tow_check check;
  int32_t reserved; /* must be zero */
  /* For linear algebra: an int32 array of the stack's shape that receives each matrix's own status.
   * The call then succeeds whatever those are. */
  const tow_array* status;
  tow_assumption assume_a; /* for solving, factoring, inverses, singular values and ranks */
  tow_triangle triangle;
  /* For solving with an operator or its factors: each column has |b - a x| / |b| at most this, in
   * the 2-norm, or the call warns. It is below 1. Zero asks for the accuracy of a dense solve, or
   * for the tolerance that the factors were made with. */
  double tolerance;
  tow_method method;
  int32_t reserved_2; /* must be zero */
} tow_options;
#define TOW_OPTIONS_INIT {sizeof(tow_options), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

/* ---- Solving ---- */

/* Solves a x = b. a is n x n; b and x are both n or both n x k; all have one floating type.
 * Each may be in host or device memory. x is written last, and only on success or a warning, so it
 * may be b.
 *
 * Leading axes make a and b stacks, and broadcast as in NumPy. A b of rank 1, or of one rank less
 * than a, holds vectors. Every system is solved, and one that fails gets NaN; without
 * options.status the error names the first. */
TOW_API tow_status TOW_CALL tow_solve(tow_context context, const tow_array* a, const tow_array* b,
                                      const tow_array* x, const tow_options* options);

/* Factors a, or each of a stack, and keeps the factors on the device that made them. After an error
 * the handle is null. The factorization outlives its context, and many threads may use it at once.
 */
TOW_API tow_status TOW_CALL tow_factor(tow_context context, const tow_array* a,
                                       tow_factorization* factorization,
                                       const tow_options* options);

typedef int32_t tow_transpose;
enum { TOW_NO_TRANSPOSE = 0, TOW_TRANSPOSE = 1, TOW_CONJUGATE_TRANSPOSE = 2 };

/* Solves op(a) x = b where the factors are. It repeats any warning that tow_factor gave. */
TOW_API tow_status TOW_CALL tow_factorization_solve(tow_factorization factorization,
                                                    tow_transpose transpose, const tow_array* b,
                                                    const tow_array* x, const tow_options* options);

/* Estimates 1 / (|a| |inverse of a|) in the 1-norm, into a float32 or float64 of the stack's
 * shape: of rank 0 for one matrix. */
TOW_API tow_status TOW_CALL tow_factorization_rcond(tow_factorization factorization,
                                                    const tow_array* rcond,
                                                    const tow_options* options);

/* det(a) = sign * exp(logabsdet). Both have the stack's shape: sign has a's type, and logabsdet is
 * float32 or float64. */
TOW_API tow_status TOW_CALL tow_factorization_slogdet(tow_factorization factorization,
                                                      const tow_array* sign,
                                                      const tow_array* logabsdet,
                                                      const tow_options* options);

/* inverse has the shape and type of the matrix or stack that was factored. */
TOW_API tow_status TOW_CALL tow_factorization_inv(tow_factorization factorization,
                                                  const tow_array* inverse,
                                                  const tow_options* options);

/* Writes the factors in LAPACK's layout, with a's shape and type. If a was taken as positive
 * definite they are potrf's, in the triangle that was read, and pivots is null. Otherwise they are
 * getrf's, and pivots, int32 or int64, receives its n interchanges from options.index_base. */
TOW_API tow_status TOW_CALL tow_factorization_export(tow_factorization factorization,
                                                     const tow_array* factors,
                                                     const tow_array* pivots,
                                                     const tow_options* options);

/* The reverse: makes a factorization from a copy of such factors, and checks the pivots and that
 * the diagonal has no zero. Without pivots they are a Cholesky factor, in options.triangle. After
 * an error the handle is null. */
TOW_API tow_status TOW_CALL tow_factorization_import(tow_context context, const tow_array* factors,
                                                     const tow_array* pivots,
                                                     tow_factorization* factorization,
                                                     const tow_options* options);

typedef struct tow_factorization_info {
  uint32_t size;
  tow_method method; /* dense or compressed */
  tow_dtype dtype;
  int32_t reserved;
  int64_t order;
  int64_t bytes; /* that its factors take, on the host and on GPUs */
} tow_factorization_info;
#define TOW_FACTORIZATION_INFO_INIT {sizeof(tow_factorization_info), 0, 0, 0, 0, 0}

TOW_API tow_status TOW_CALL tow_factorization_describe(tow_factorization factorization,
                                                       tow_factorization_info* info);

/* Compressed factors have no determinant, inverse or LAPACK layout, and those calls give
 * TOW_ERROR_UNSUPPORTED. These two store them instead, with the operator if that is a formula.
 *
 * bytes receives the length of the stored form. Unless data is null, that form is written there,
 * and capacity must be no less. Dense factors give TOW_ERROR_UNSUPPORTED. */
TOW_API tow_status TOW_CALL tow_factorization_save(tow_factorization factorization, void* data,
                                                   int64_t capacity, int64_t* bytes,
                                                   const tow_options* options);

/* The reverse. Data that is damaged gives TOW_ERROR_ARGUMENT. After an error the handle is null. */
TOW_API tow_status TOW_CALL tow_factorization_load(tow_context context, const void* saved,
                                                   int64_t bytes, tow_factorization* factorization,
                                                   const tow_options* options);

TOW_API tow_status TOW_CALL tow_factorization_release(tow_factorization factorization);

/* Solves op(a) x = b, with shapes as in tow_solve, where a is the triangle that options name. With
 * TOW_CHECK_NONE even a zero on the diagonal passes, and gives infinities. */
TOW_API tow_status TOW_CALL tow_solve_triangular(tow_context context, tow_transpose transpose,
                                                 const tow_array* a, const tow_array* b,
                                                 const tow_array* x, const tow_options* options);

/* ---- Products, inverses and decompositions ---- */

/* Each takes stacks, whose leading axes the outputs share; the shapes below are those of one
 * matrix. a is m x n, and k is the smaller of the two. An output has a's type, unless it is called
 * real or complex: it then has a's precision. An output may be an input of the same shape, but
 * outputs must not overlap each other. One that always reads all of a refuses options.assume_a. */

/* c = alpha op(a) op(b) + beta c, with the shapes and broadcasting of NumPy's matmul. alpha and
 * beta are numbers of rank 0 in host memory, or null for 1 and 0. With a beta of 0, c is not read.
 */
TOW_API tow_status TOW_CALL tow_matmul(tow_context context, tow_transpose transpose_a,
                                       tow_transpose transpose_b, const tow_array* alpha,
                                       const tow_array* a, const tow_array* b,
                                       const tow_array* beta, const tow_array* c,
                                       const tow_options* options);

/* The product of 2 to 1024 matrices, in the order that takes the fewest multiplications. The first
 * and the last may be vectors, as in tow_matmul. It takes no stacks. */
TOW_API tow_status TOW_CALL tow_multi_dot(tow_context context, int32_t count,
                                          const tow_array* arrays, const tow_array* product,
                                          const tow_options* options);

/* It makes the checks of tow_solve. */
TOW_API tow_status TOW_CALL tow_inv(tow_context context, const tow_array* a,
                                    const tow_array* inverse, const tow_options* options);

/* A power of a square a, by repeated squaring. A negative exponent starts from tow_inv's result,
 * and only such an exponent takes options.assume_a. */
TOW_API tow_status TOW_CALL tow_matrix_power(tow_context context, const tow_array* a,
                                             int64_t exponent, const tow_array* power,
                                             const tow_options* options);

/* det has rank 0. A singular matrix gives zero. */
TOW_API tow_status TOW_CALL tow_det(tow_context context, const tow_array* a, const tow_array* det,
                                    const tow_options* options);

/* det(a) = sign * exp(logabsdet), where logabsdet is real. A singular matrix gives 0 and -inf. */
TOW_API tow_status TOW_CALL tow_slogdet(tow_context context, const tow_array* a,
                                        const tow_array* sign, const tow_array* logabsdet,
                                        const tow_options* options);

/* LAPACK's getrf, for any shape: lu is m x n, and pivots, int32 or int64, receives k interchanges
 * counted from options.index_base. */
TOW_API tow_status TOW_CALL tow_lu_factor(tow_context context, const tow_array* a,
                                          const tow_array* lu, const tow_array* pivots,
                                          const tow_options* options);

/* Solves op(a) x = b with square factors and pivots as tow_lu_factor gives them, and shapes as in
 * tow_solve. It judges the factors as tow_factorization_import does, but keeps no copy. */
TOW_API tow_status TOW_CALL tow_lu_solve(tow_context context, tow_transpose transpose,
                                         const tow_array* factors, const tow_array* pivots,
                                         const tow_array* b, const tow_array* x,
                                         const tow_options* options);

/* a = L L^H from the lower triangle, or U^H U from the upper. A NaN passes through. */
TOW_API tow_status TOW_CALL tow_cholesky(tow_context context, const tow_array* a,
                                         const tow_array* factor, const tow_options* options);

/* Solves a x = b with a's Cholesky factor, and shapes and checks as in tow_solve. The factor is in
 * options.triangle, which by default is the lower one, as in tow_cholesky. Its diagonal need not be
 * positive. */
TOW_API tow_status TOW_CALL tow_cholesky_solve(tow_context context, const tow_array* factor,
                                               const tow_array* b, const tow_array* x,
                                               const tow_options* options);

/* a = q r, where q is m x k and r is k x n, or q is m x m and r is m x n. q may be null. */
TOW_API tow_status TOW_CALL tow_qr(tow_context context, const tow_array* a, const tow_array* q,
                                   const tow_array* r, const tow_options* options);

/* The same in the layout of LAPACK's geqrf: reflectors is m x n, and tau has k elements. */
TOW_API tow_status TOW_CALL tow_qr_reflectors(tow_context context, const tow_array* a,
                                              const tow_array* reflectors, const tow_array* tau,
                                              const tow_options* options);

/* The shortest x that minimises |b - a x|, for any shape and rank. b and x are vectors or matrices,
 * as in tow_solve. Singular values up to cutoff times the largest count as zero; cutoff is real,
 * and of rank 0 or the stack's shape, or null for epsilon times the larger of m and n, which in
 * single precision counts as 40 at most. The last three may each be null: residuals is real, with
 * |b - a x|^2 for each column of b; rank is int32 or int64 of rank 0; s is real, with the k
 * singular values. */
TOW_API tow_status TOW_CALL tow_lstsq(tow_context context, const tow_array* a, const tow_array* b,
                                      const tow_array* cutoff, const tow_array* x,
                                      const tow_array* residuals, const tow_array* rank,
                                      const tow_array* s, const tow_options* options);

/* a v = w v for a Hermitian a, or a v = w b v unless b, which is positive definite, is null. The
 * eigenvalues are real and ascend. The eigenvectors are columns, with v^H b v = 1. */
TOW_API tow_status TOW_CALL tow_eigh(tow_context context, const tow_array* a, const tow_array* b,
                                     const tow_array* eigenvalues, const tow_array* eigenvectors,
                                     const tow_options* options);
TOW_API tow_status TOW_CALL tow_eigvalsh(tow_context context, const tow_array* a,
                                         const tow_array* b, const tow_array* eigenvalues,
                                         const tow_options* options);

/* A part of tow_eigh's result. Of the eigenvalues that are above low and at most high, which may be
 * infinite, it gives those from number `first` on, counted from options.index_base. eigenvalues has
 * any p places, so long as first and p stay within n, and eigenvectors is n x p or null. count is
 * int32 or int64 of rank 0, and receives how many such eigenvalues there are: if fewer than p, the
 * later places are unspecified. It may be null if neither low nor high is a limit.
 *
 * With b, type is LAPACK's: 1 for a v = w b v, 2 for a b v = w v, and 3 for b a v = w v. In the
 * last, v^H inverse(b) v = 1. Without b it is 1. */
TOW_API tow_status TOW_CALL tow_eigh_subset(tow_context context, const tow_array* a,
                                            const tow_array* b, int32_t type, double low,
                                            double high, int64_t first,
                                            const tow_array* eigenvalues,
                                            const tow_array* eigenvectors, const tow_array* count,
                                            const tow_options* options);

/* a v = w v for any square a. Both outputs are complex. The eigenvalues come in no given order, and
 * the eigenvectors are columns of length 1. */
TOW_API tow_status TOW_CALL tow_eig(tow_context context, const tow_array* a,
                                    const tow_array* eigenvalues, const tow_array* eigenvectors,
                                    const tow_options* options);
TOW_API tow_status TOW_CALL tow_eigvals(tow_context context, const tow_array* a,
                                        const tow_array* eigenvalues, const tow_options* options);

/* a = u diag(s) vh. The k singular values are real and descend. u is m x k or m x m, and vh is
 * k x n or n x n; either may be null. */
TOW_API tow_status TOW_CALL tow_svd(tow_context context, const tow_array* a, const tow_array* u,
                                    const tow_array* s, const tow_array* vh,
                                    const tow_options* options);

/* The pseudo-inverse, which is n x m. cutoff is as in tow_lstsq. */
TOW_API tow_status TOW_CALL tow_pinv(tow_context context, const tow_array* a,
                                     const tow_array* cutoff, const tow_array* inverse,
                                     const tow_options* options);

/* rank, int32 or int64 of rank 0, receives how many singular values are above both `absolute` and
 * `relative` times the largest. Those are real, and of rank 0 or the stack's shape, or null for no
 * limit. If both are null, relative is epsilon times the larger of m and n. */
TOW_API tow_status TOW_CALL tow_matrix_rank(tow_context context, const tow_array* a,
                                            const tow_array* absolute, const tow_array* relative,
                                            const tow_array* rank, const tow_options* options);

/* As in NumPy, the negative ones take the smallest sum or singular value for the largest. */
typedef int32_t tow_norm;
enum {
  TOW_NORM_1 = 1,
  TOW_NORM_2 = 2,
  TOW_NORM_INFINITY = 3,
  TOW_NORM_FROBENIUS = 4,
  TOW_NORM_NUCLEAR = 5,
  TOW_NORM_MINUS_1 = -1,
  TOW_NORM_MINUS_2 = -2,
  TOW_NORM_MINUS_INFINITY = -3
};

/* |a| |inverse of a|, which is real and of rank 0. A singular matrix gives infinity. Only the
 * norms 2 and minus 2 take a matrix that is not square. */
TOW_API tow_status TOW_CALL tow_cond(tow_context context, const tow_array* a, tow_norm norm,
                                     const tow_array* cond, const tow_options* options);

/* |a|, which is real and of rank 0. It overflows or underflows only if its own value is out of
 * range. A NaN passes through, but is an error in the three norms that take singular values. */
TOW_API tow_status TOW_CALL tow_matrix_norm(tow_context context, const tow_array* a, tow_norm norm,
                                            const tow_array* result, const tow_options* options);

/* sum(|x|^p)^(1/p), with the same range. result is real, and has the shape of x's first axes; the
 * sum is over all the others. A p of infinity gives the largest |x|, minus infinity the smallest,
 * and 0 the number of entries that are not zero. */
TOW_API tow_status TOW_CALL tow_vector_norm(tow_context context, const tow_array* x, double p,
                                            const tow_array* result, const tow_options* options);

/* ---- Formulas ---- */

typedef struct tow_named_array {
  const char* name;
  tow_array array; /* of rank 0 for a scalar */
} tow_named_array;

/* Runs statements such as "r = hypot(x, y); z = z / r; exp(-r)" on each element of the arrays,
 * which broadcast as in NumPy unless they take subscripts. An assignment to a name writes into its
 * array. A last expression goes to result, which is null if there is none. Axes, index(), range()
 * and subscripts count from options.index_base; where that is 1, a range includes its end. */
TOW_API tow_status TOW_CALL tow_evaluate(tow_context context, const char* formula, int32_t count,
                                         const tow_named_array* names, const tow_array* result,
                                         const tow_options* options);

/* Checks a formula and runs nothing. result receives the type, flags and shape of the last
 * expression, contiguous strides in the order of the inputs, and null data; its dtype is 0 if the
 * formula ends in an assignment. Unless written is null, written[i] receives 1 if the formula
 * assigns to names[i], and 0 if not. */
TOW_API tow_status TOW_CALL tow_evaluate_describe(const char* formula, int32_t count,
                                                  const tow_named_array* names, tow_array* result,
                                                  int32_t* written, const tow_options* options);

/* ---- Operators ---- */

/* An operator is a matrix that is given by its entries, and is not stored. It belongs to no context
 * or device, and many threads may use it at once. After an error the handle is null.
 *
 * points is null, or says where each unknown of a square operator lies: a real array of n, or of
 * n x 1 to 3, which is copied. */

/* The entry at (index(0), index(1)) is the formula's last expression, counted from
 * options.index_base as in tow_evaluate. The formula assigns to none of the names, which are
 * copied. dtype is a floating type, or 0 for the expression's. */
TOW_API tow_status TOW_CALL tow_operator_from_formula(tow_context context, const char* formula,
                                                      int32_t count, const tow_named_array* names,
                                                      int64_t rows, int64_t columns,
                                                      tow_dtype dtype, const tow_array* points,
                                                      tow_operator* made,
                                                      const tow_options* options);

/* Writes a(rows[i], columns[j]) to entries[i + j * row_count], in the operator's type, for every i
 * and j. The indices ascend, perhaps with gaps, from the index_base that the operator was made
 * with, and the counts are never zero. Anything but zero ends the call with TOW_ERROR_CANCELLED. It
 * runs only on the thread that called Towline. If it is asked for an entry again, it must give the
 * same. */
typedef int32_t(TOW_CALL* tow_fill)(int64_t row_count, const int64_t* rows, int64_t column_count,
                                    const int64_t* columns, void* entries, void* data);

/* fill and data must stay valid until the operator and its factorizations have been released. */
TOW_API tow_status TOW_CALL tow_operator_from_function(tow_context context, tow_fill fill,
                                                       void* data, int64_t rows, int64_t columns,
                                                       tow_dtype dtype, const tow_array* points,
                                                       tow_operator* made,
                                                       const tow_options* options);

/* array receives the operator's type and shape, and null data. */
TOW_API tow_status TOW_CALL tow_operator_describe(tow_operator a, tow_array* array);

/* In the next three, the arrays have one floating type, which must be complex if a's is. The
 * entries are converted to it. b is a vector or a matrix. */

/* c = op(a) b, with no more than a few tiles of a stored. */
TOW_API tow_status TOW_CALL tow_operator_matmul(tow_context context, tow_transpose transpose,
                                                tow_operator a, const tow_array* b,
                                                const tow_array* c, const tow_options* options);

/* As tow_solve. The entries go straight to where they are factored. With options.tolerance they may
 * be compressed on the way, which needs points, or unknowns that are numbered by where they lie. */
TOW_API tow_status TOW_CALL tow_operator_solve(tow_context context, tow_operator a,
                                               const tow_array* b, const tow_array* x,
                                               const tow_options* options);

/* destination(i, j) = a(rows[i], columns[j]). Those are int32 or int64 vectors that ascend from
 * options.index_base, or null for all. */
TOW_API tow_status TOW_CALL tow_operator_copy(tow_context context, tow_operator a,
                                              const tow_array* rows, const tow_array* columns,
                                              const tow_array* destination,
                                              const tow_options* options);

/* As tow_factor, in the operator's type. The factorization keeps the operator. */
TOW_API tow_status TOW_CALL tow_operator_factor(tow_context context, tow_operator a,
                                                tow_factorization* factorization,
                                                const tow_options* options);

/* Running calls finish, and factorizations stay valid. */
TOW_API tow_status TOW_CALL tow_operator_release(tow_operator a);

/* ---- Kernels ---- */

/* Compiles the __global__ function `name`, such as "scale" or "scale<float>", from CUDA C++. It
 * needs no GPU. flags is null, or NVRTC's options with spaces between them and double quotes around
 * any that holds a space. After an error the handle is null. */
TOW_API tow_status TOW_CALL tow_kernel_compile(tow_context context, const char* source,
                                               const char* name, const char* flags,
                                               tow_kernel* kernel, const tow_options* options);

/* Takes the kernel `name` from PTX or a cubin, which is copied. An image does not record the types
 * of an extern "C" kernel, so parameters declares them, as in "const double* x, int n". For other
 * kernels it is null. */
TOW_API tow_status TOW_CALL tow_kernel_load(tow_context context, const void* image, int64_t bytes,
                                            const char* name, const char* parameters,
                                            tow_kernel* kernel, const tow_options* options);

/* All that the compiler said, warnings included, in this thread's latest tow_kernel_compile. The
 * message in tow_last_error may hold only its start. */
TOW_API const char* TOW_CALL tow_last_compiler_log(void);

typedef struct tow_launch {
  uint32_t size;
  int32_t shared_bytes; /* dynamic shared memory for each block */
  int64_t grid[3];      /* blocks along x, y and z; with a zero, nothing runs */
  int64_t block[3];     /* threads along x, y and z */
} tow_launch;
#define TOW_LAUNCH_INIT {sizeof(tow_launch), 0, {1, 1, 1}, {1, 1, 1}}

/* A pointer parameter takes an array of its own element type. One that is not contiguous on the GPU
 * is copied there, and back unless the pointer is to const or the array is read-only. Any other
 * parameter takes a host array of rank 0, whose value is converted if the parameter can hold it. */
TOW_API tow_status TOW_CALL tow_kernel_launch(tow_context context, tow_kernel kernel,
                                              const tow_launch* launch, int32_t count,
                                              const tow_array* arguments,
                                              const tow_options* options);

TOW_API tow_status TOW_CALL tow_kernel_release(tow_kernel kernel);

/* ---- Contexts ---- */

typedef struct tow_context_options {
  uint32_t size;
  int32_t threads;      /* the most host threads one call uses; 0: this process's share */
  const char* device;   /* as in tow_options; null: TOWLINE_DEVICE, or else "auto" */
  int64_t memory_limit; /* the most bytes held on each GPU, in use or kept; 0: no limit */
} tow_context_options;
#define TOW_CONTEXT_OPTIONS_INIT {sizeof(tow_context_options), 0, 0, 0}

typedef struct tow_context_info {
  uint32_t size;
  int32_t threads; /* never 0 */
  int64_t memory_limit;
  int64_t memory_in_use; /* bytes of GPU memory in buffers, factorizations and running calls */
  int64_t memory_kept;   /* bytes of GPU memory kept for later calls */
  char device[256];
} tow_context_info;
#define TOW_CONTEXT_INFO_INIT {sizeof(tow_context_info), 0, 0, 0, 0, ""}

/* Starts no device: one that cannot be used is reported by the first call that needs it. */
TOW_API tow_status TOW_CALL tow_context_create(tow_context* context,
                                               const tow_context_options* options);

/* Running calls finish. A thread whose default it was must set another, unless it is this one. */
TOW_API tow_status TOW_CALL tow_context_release(tow_context context);

/* Makes context this thread's default; null restores the process's. previous may be null. */
TOW_API tow_status TOW_CALL tow_context_set_default(tow_context context, tow_context* previous);

TOW_API tow_status TOW_CALL tow_context_describe(tow_context context, tow_context_info* info);

/* ---- Devices ---- */

typedef struct tow_device_info {
  uint32_t size;
  int32_t multiprocessors;
  int32_t capability_major;
  int32_t capability_minor;
  int64_t memory; /* bytes */
  char name[256];
} tow_device_info;
#define TOW_DEVICE_INFO_INIT {sizeof(tow_device_info), 0, 0, 0, 0, ""}

/* The number of GPUs; 0 without a usable driver. It starts the driver, but no GPU. */
TOW_API int32_t TOW_CALL tow_device_count(void);

/* Describes "cuda:<index>". */
TOW_API tow_status TOW_CALL tow_device_describe(int32_t index, tow_device_info* info);

/* Lines of text on the GPUs, driver and libraries found, and what to do about any that is missing.
 * The text lasts until this thread asks again. */
TOW_API const char* TOW_CALL tow_system_info(void);

/* Adds a folder in which to look for NVIDIA's libraries, ahead of the system's. */
TOW_API tow_status TOW_CALL tow_add_library_folder(const char* folder);

/* ---- Memory ---- */

/* Allocates a contiguous array, aligned to 256 bytes and not initialised. memory is host, pinned or
 * device. Host and pinned memory need no GPU, and stay valid after a device reset or a fork. Pinned
 * memory is mapped: every GPU can use its address. Device memory needs a GPU. */
TOW_API tow_status TOW_CALL tow_allocate(tow_context context, tow_dtype dtype, int32_t rank,
                                         const int64_t* shape, tow_order order, tow_memory memory,
                                         tow_buffer* buffer, const tow_options* options);

/* The buffer's array. Its address is never null, even when it is empty. */
TOW_API tow_status TOW_CALL tow_buffer_view(tow_buffer buffer, tow_array* array);

/* The buffer whose array starts at data. */
TOW_API tow_status TOW_CALL tow_buffer_find(const void* data, tow_buffer* buffer);

/* For device memory, this first waits for the work that is queued on its GPU. */
TOW_API tow_status TOW_CALL tow_free(tow_buffer buffer);

/* Pins the bytes that a host array spans, so that transfers skip staging. Pins are counted: match
 * each one that did not fail with a tow_unpin of the same array, before the memory is freed.
 * Memory that is already pinned, by anyone, gives TOW_OK, and so does having no GPU. A range that
 * is only partly pinned, or that the driver refuses, gives TOW_WARNING_NOT_PINNED. */
TOW_API tow_status TOW_CALL tow_pin(tow_context context, const tow_array* array,
                                    const tow_options* options);
TOW_API tow_status TOW_CALL tow_unpin(const tow_array* array);

/* Tells host, pinned and device memory apart, and never starts the driver. device receives the
 * GPU's index, or -1 for host and pinned memory; it may be null. */
TOW_API tow_status TOW_CALL tow_memory_kind(const void* data, tow_memory* memory, int32_t* device);

/* Copies between arrays of one shape and type, in any layouts and memories. They may overlap. */
TOW_API tow_status TOW_CALL tow_copy(tow_context context, const tow_array* source,
                                     const tow_array* destination, const tow_options* options);

/* Gives back what the context keeps between calls, and the idle queues and staging memory that all
 * contexts share. */
TOW_API tow_status TOW_CALL tow_release_memory(tow_context context);

#ifdef __cplusplus
}
#endif

#endif
