! towline.h in Fortran. Private to the towline module; a test holds it to the header.
!
! Here and in the other files, a dummy that passes an address on to C is a target. Otherwise
! gfortran takes intent(in) to cover the memory at that address, and goes on with a stale x.
module towline_c
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_funptr, c_int32_t, c_int64_t, &
    c_null_char, c_null_funptr, c_null_ptr, c_ptr, c_size_t
  implicit none
  public

  enum, bind(c)
    enumerator :: tow_ok = 0
    enumerator :: tow_warning_ill_conditioned = 1, tow_warning_inaccurate = 2
    enumerator :: tow_warning_not_pinned = 3, tow_warning_singular = 4, tow_warning_doubtful = 5
    enumerator :: tow_error_argument = -1, tow_error_shape = -2, tow_error_type = -3
    enumerator :: tow_error_not_finite = -4, tow_error_singular = -5, tow_error_overflow = -6
    enumerator :: tow_error_handle = -7, tow_error_out_of_memory = -8, tow_error_device = -9
    enumerator :: tow_error_device_lost = -10, tow_error_cancelled = -11
    enumerator :: tow_error_unsupported = -12, tow_error_internal = -13, tow_error_compile = -14
    enumerator :: tow_error_not_positive_definite = -15, tow_error_no_convergence = -16
    enumerator :: tow_float32 = 1, tow_float64 = 2, tow_complex64 = 3, tow_complex128 = 4
    enumerator :: tow_int32 = 5, tow_int64 = 6
    enumerator :: tow_row_major = 1, tow_column_major = 2
    enumerator :: tow_memory_auto = 0, tow_memory_host = 1, tow_memory_pinned = 2
    enumerator :: tow_memory_device = 3
    enumerator :: tow_max_rank = 8, tow_array_read_only = 1, tow_overwrite_a = 1
    enumerator :: tow_array_weak = 2, tow_array_logical = 4
    enumerator :: tow_array_first_axes = 8, tow_array_shape_only = 16
    enumerator :: tow_precision_auto = 0, tow_precision_full = 1, tow_precision_mixed = 2
    enumerator :: tow_check_full = 0, tow_check_none = 1, tow_check_sampled = 2
    enumerator :: tow_method_auto = 0, tow_method_dense = 1, tow_method_compressed = 2
    enumerator :: tow_no_transpose = 0, tow_transpose = 1, tow_conjugate_transpose = 2
    enumerator :: tow_assume_general = 0, tow_assume_positive_definite = 1
    enumerator :: tow_assume_symmetric = 2, tow_assume_hermitian = 3
    enumerator :: tow_assume_triangular = 4, tow_assume_diagonal = 5, tow_assume_tridiagonal = 6
    enumerator :: tow_triangle_default = 0, tow_triangle_lower = 1, tow_triangle_upper = 2
    enumerator :: tow_unit_diagonal = 2, tow_keep_other_triangle = 4
    enumerator :: tow_norm_1 = 1, tow_norm_2 = 2, tow_norm_infinity = 3, tow_norm_frobenius = 4
    enumerator :: tow_norm_nuclear = 5, tow_norm_minus_1 = -1, tow_norm_minus_2 = -2
    enumerator :: tow_norm_minus_infinity = -3
  end enum

  type, bind(c) :: tow_array
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: dtype = 0, rank = 0, memory = tow_memory_auto, device = 0
    integer(c_int64_t) :: flags = 0, shape(tow_max_rank) = 0, strides(tow_max_rank) = 0
  end type tow_array

  type, bind(c) :: c_tow_report
    integer(c_int32_t) :: size = 0, status = 0
    real(c_double) :: seconds = 0, rcond = 0
    integer(c_int64_t) :: refinement_steps = 0
    character(len=1, kind=c_char) :: device(64) = c_null_char, method(64) = c_null_char
    character(len=1, kind=c_char) :: reason(512) = c_null_char
    integer(c_int64_t) :: failed_pivot = 0
    real(c_double) :: residual = 0
  end type c_tow_report

  type, bind(c) :: c_tow_options
    integer(c_int32_t) :: size = 0, flags = 0
    type(c_ptr) :: device = c_null_ptr, report = c_null_ptr, stream = c_null_ptr
    type(c_funptr) :: progress = c_null_funptr
    type(c_ptr) :: progress_data = c_null_ptr
    integer(c_int32_t) :: index_base = 1, precision = 0, check = 0, reserved = 0
    type(c_ptr) :: status = c_null_ptr
    integer(c_int32_t) :: assume_a = 0, triangle = 0
    real(c_double) :: tolerance = 0
    integer(c_int32_t) :: method = 0, reserved_2 = 0
  end type c_tow_options

  type, bind(c) :: c_tow_factorization_info
    integer(c_int32_t) :: size = 0, method = 0, dtype = 0, reserved = 0
    integer(c_int64_t) :: order = 0, bytes = 0
  end type c_tow_factorization_info

  type, bind(c) :: c_tow_named_array
    type(c_ptr) :: name = c_null_ptr
    type(tow_array) :: array = tow_array()
  end type c_tow_named_array

  type, bind(c) :: c_tow_launch
    integer(c_int32_t) :: size = 0, shared_bytes = 0
    integer(c_int64_t) :: grid(3) = 1, block(3) = 1
  end type c_tow_launch

  type, bind(c) :: c_tow_context_options
    integer(c_int32_t) :: size = 0, threads = 0
    type(c_ptr) :: device = c_null_ptr
    integer(c_int64_t) :: memory_limit = 0
  end type c_tow_context_options

  type, bind(c) :: c_tow_context_info
    integer(c_int32_t) :: size = 0, threads = 0
    integer(c_int64_t) :: memory_limit = 0, memory_in_use = 0, memory_kept = 0
    character(len=1, kind=c_char) :: device(256) = c_null_char
  end type c_tow_context_info

  type, bind(c) :: c_tow_device_info
    integer(c_int32_t) :: size = 0, multiprocessors = 0, capability_major = 0, capability_minor = 0
    integer(c_int64_t) :: memory = 0
    character(len=1, kind=c_char) :: name(256) = c_null_char
  end type c_tow_device_info

  interface
    type(c_ptr) function c_tow_last_error() bind(c, name="tow_last_error")
      import
      implicit none
    end function c_tow_last_error

    type(c_ptr) function c_tow_version() bind(c, name="tow_version")
      import
      implicit none
    end function c_tow_version

    type(c_ptr) function c_tow_system_info() bind(c, name="tow_system_info")
      import
      implicit none
    end function c_tow_system_info

    integer(c_int32_t) function c_tow_add_library_folder(folder) &
        bind(c, name="tow_add_library_folder")
      import
      implicit none
      character(len=1, kind=c_char), intent(in) :: folder(*)  ! ends in a null character
    end function c_tow_add_library_folder

    type(tow_array) function c_tow_vector(data, dtype, length) bind(c, name="tow_vector")
      import
      implicit none
      type(c_ptr), value :: data
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), value :: length
    end function c_tow_vector

    integer(c_int32_t) function c_tow_last_report(report) bind(c, name="tow_last_report")
      import
      implicit none
      type(c_tow_report), intent(inout) :: report
    end function c_tow_last_report

    integer(c_int32_t) function c_tow_solve(context, a, b, x, options) bind(c, name="tow_solve")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_solve

    integer(c_int32_t) function c_tow_factor(context, a, lu, options) bind(c, name="tow_factor")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a
      type(c_ptr), intent(out) :: lu
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factor

    integer(c_int32_t) function c_tow_factorization_solve(lu, transpose, b, x, options) &
        bind(c, name="tow_factorization_solve")
      import
      implicit none
      type(c_ptr), value :: lu
      integer(c_int32_t), value :: transpose
      type(tow_array), target, intent(in) :: b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_solve

    integer(c_int32_t) function c_tow_factorization_rcond(lu, rcond, options) &
        bind(c, name="tow_factorization_rcond")
      import
      implicit none
      type(c_ptr), value :: lu
      type(tow_array), target, intent(in) :: rcond
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_rcond

    integer(c_int32_t) function c_tow_factorization_slogdet(lu, sign, logabsdet, options) &
        bind(c, name="tow_factorization_slogdet")
      import
      implicit none
      type(c_ptr), value :: lu
      type(tow_array), target, intent(in) :: sign, logabsdet
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_slogdet

    integer(c_int32_t) function c_tow_factorization_release(lu) &
        bind(c, name="tow_factorization_release")
      import
      implicit none
      type(c_ptr), value :: lu
    end function c_tow_factorization_release

    integer(c_int32_t) function c_tow_factorization_inv(lu, inverse, options) &
        bind(c, name="tow_factorization_inv")
      import
      implicit none
      type(c_ptr), value :: lu
      type(tow_array), target, intent(in) :: inverse
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_inv

    integer(c_int32_t) function c_tow_factorization_export(lu, factors, pivots, options) &
        bind(c, name="tow_factorization_export")
      import
      implicit none
      type(c_ptr), value :: lu
      type(tow_array), target, intent(in) :: factors
      type(tow_array), target, optional, intent(in) :: pivots
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_export

    integer(c_int32_t) function c_tow_factorization_import(context, factors, pivots, lu, options) &
        bind(c, name="tow_factorization_import")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: factors
      type(tow_array), target, optional, intent(in) :: pivots
      type(c_ptr), intent(out) :: lu
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_import

    integer(c_int32_t) function c_tow_factorization_describe(lu, info) &
        bind(c, name="tow_factorization_describe")
      import
      implicit none
      type(c_ptr), value :: lu
      type(c_tow_factorization_info), intent(inout) :: info
    end function c_tow_factorization_describe

    integer(c_int32_t) function c_tow_factorization_save(lu, data, capacity, bytes, options) &
        bind(c, name="tow_factorization_save")
      import
      implicit none
      type(c_ptr), value :: lu, data
      integer(c_int64_t), value :: capacity
      integer(c_int64_t), intent(out) :: bytes
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_save

    integer(c_int32_t) function c_tow_factorization_load(context, saved, bytes, lu, options) &
        bind(c, name="tow_factorization_load")
      import
      implicit none
      type(c_ptr), value :: context, saved
      integer(c_int64_t), value :: bytes
      type(c_ptr), intent(out) :: lu
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_factorization_load

    integer(c_int32_t) function c_tow_solve_triangular(context, transpose, a, b, x, options) &
        bind(c, name="tow_solve_triangular")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: transpose
      type(tow_array), target, intent(in) :: a, b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_solve_triangular

    integer(c_int32_t) function c_tow_matmul(context, transpose_a, transpose_b, alpha, a, b, &
        beta, c, options) bind(c, name="tow_matmul")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: transpose_a, transpose_b
      type(tow_array), target, intent(in) :: a, b, c
      type(tow_array), target, optional, intent(in) :: alpha, beta
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_matmul

    integer(c_int32_t) function c_tow_inv(context, a, inverse, options) bind(c, name="tow_inv")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, inverse
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_inv

    integer(c_int32_t) function c_tow_det(context, a, det, options) bind(c, name="tow_det")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, det
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_det

    integer(c_int32_t) function c_tow_slogdet(context, a, sign, logabsdet, options) &
        bind(c, name="tow_slogdet")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, sign, logabsdet
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_slogdet

    integer(c_int32_t) function c_tow_lu_factor(context, a, factors, pivots, options) &
        bind(c, name="tow_lu_factor")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, factors, pivots
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_lu_factor

    integer(c_int32_t) function c_tow_lu_solve(context, transpose, factors, pivots, b, x, options) &
        bind(c, name="tow_lu_solve")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: transpose
      type(tow_array), target, intent(in) :: factors, pivots, b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_lu_solve

    integer(c_int32_t) function c_tow_cholesky(context, a, factor, options) &
        bind(c, name="tow_cholesky")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, factor
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_cholesky

    integer(c_int32_t) function c_tow_qr(context, a, q, r, options) bind(c, name="tow_qr")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, r
      type(tow_array), target, optional, intent(in) :: q
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_qr

    integer(c_int32_t) function c_tow_qr_reflectors(context, a, reflectors, tau, options) &
        bind(c, name="tow_qr_reflectors")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, reflectors, tau
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_qr_reflectors

    integer(c_int32_t) function c_tow_lstsq(context, a, b, cutoff, x, residuals, rank, s, options) &
        bind(c, name="tow_lstsq")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, b, x
      type(tow_array), target, optional, intent(in) :: cutoff, residuals, rank, s
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_lstsq

    integer(c_int32_t) function c_tow_eigh(context, a, b, w, v, options) bind(c, name="tow_eigh")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, w, v
      type(tow_array), target, optional, intent(in) :: b
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_eigh

    integer(c_int32_t) function c_tow_eigvalsh(context, a, b, w, options) &
        bind(c, name="tow_eigvalsh")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, w
      type(tow_array), target, optional, intent(in) :: b
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_eigvalsh

    integer(c_int32_t) function c_tow_eig(context, a, w, v, options) bind(c, name="tow_eig")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, w, v
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_eig

    integer(c_int32_t) function c_tow_eigvals(context, a, w, options) bind(c, name="tow_eigvals")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, w
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_eigvals

    integer(c_int32_t) function c_tow_svd(context, a, u, s, vh, options) bind(c, name="tow_svd")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, s
      type(tow_array), target, optional, intent(in) :: u, vh
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_svd

    integer(c_int32_t) function c_tow_pinv(context, a, cutoff, inverse, options) &
        bind(c, name="tow_pinv")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, inverse
      type(tow_array), target, optional, intent(in) :: cutoff
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_pinv

    integer(c_int32_t) function c_tow_cond(context, a, norm, cond, options) bind(c, name="tow_cond")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: norm
      type(tow_array), target, intent(in) :: a, cond
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_cond

    integer(c_int32_t) function c_tow_multi_dot(context, count, arrays, product, options) &
        bind(c, name="tow_multi_dot")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: count
      type(tow_array), target, intent(in) :: arrays(count), product
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_multi_dot

    integer(c_int32_t) function c_tow_matrix_power(context, a, exponent, power, options) &
        bind(c, name="tow_matrix_power")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int64_t), value :: exponent
      type(tow_array), target, intent(in) :: a, power
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_matrix_power

    integer(c_int32_t) function c_tow_cholesky_solve(context, factor, b, x, options) &
        bind(c, name="tow_cholesky_solve")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: factor, b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_cholesky_solve

    integer(c_int32_t) function c_tow_eigh_subset(context, a, b, problem, low, high, first, &
        eigenvalues, eigenvectors, count, options) bind(c, name="tow_eigh_subset")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: problem
      real(c_double), value :: low, high
      integer(c_int64_t), value :: first
      type(tow_array), target, intent(in) :: a, eigenvalues
      type(tow_array), target, optional, intent(in) :: b, eigenvectors, count
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_eigh_subset

    integer(c_int32_t) function c_tow_matrix_rank(context, a, absolute, relative, rank, options) &
        bind(c, name="tow_matrix_rank")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: a, rank
      type(tow_array), target, optional, intent(in) :: absolute, relative
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_matrix_rank

    integer(c_int32_t) function c_tow_matrix_norm(context, a, norm, result, options) &
        bind(c, name="tow_matrix_norm")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: norm
      type(tow_array), target, intent(in) :: a, result
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_matrix_norm

    integer(c_int32_t) function c_tow_vector_norm(context, x, p, result, options) &
        bind(c, name="tow_vector_norm")
      import
      implicit none
      type(c_ptr), value :: context
      real(c_double), value :: p
      type(tow_array), target, intent(in) :: x, result
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_vector_norm

    integer(c_int32_t) function c_tow_evaluate(context, formula, count, names, result, options) &
        bind(c, name="tow_evaluate")
      import
      implicit none
      type(c_ptr), value :: context
      character(len=1, kind=c_char), intent(in) :: formula(*)
      integer(c_int32_t), value :: count
      type(c_tow_named_array), target, intent(in) :: names(count)
      type(tow_array), target, optional, intent(in) :: result
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_evaluate

    integer(c_int32_t) function c_tow_operator_from_formula(context, formula, count, names, rows, &
        columns, dtype, points, made, options) bind(c, name="tow_operator_from_formula")
      import
      implicit none
      type(c_ptr), value :: context
      character(len=1, kind=c_char), intent(in) :: formula(*)
      integer(c_int32_t), value :: count, dtype
      type(c_tow_named_array), target, intent(in) :: names(count)
      integer(c_int64_t), value :: rows, columns
      type(tow_array), target, optional, intent(in) :: points
      type(c_ptr), intent(out) :: made
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_from_formula

    integer(c_int32_t) function c_tow_operator_from_function(context, fill, data, rows, columns, &
        dtype, points, made, options) bind(c, name="tow_operator_from_function")
      import
      implicit none
      type(c_ptr), value :: context, data
      type(c_funptr), value :: fill
      integer(c_int64_t), value :: rows, columns
      integer(c_int32_t), value :: dtype
      type(tow_array), target, optional, intent(in) :: points
      type(c_ptr), intent(out) :: made
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_from_function

    integer(c_int32_t) function c_tow_operator_describe(a, array) &
        bind(c, name="tow_operator_describe")
      import
      implicit none
      type(c_ptr), value :: a
      type(tow_array), intent(inout) :: array
    end function c_tow_operator_describe

    integer(c_int32_t) function c_tow_operator_matmul(context, transpose, a, b, c, options) &
        bind(c, name="tow_operator_matmul")
      import
      implicit none
      type(c_ptr), value :: context, a
      integer(c_int32_t), value :: transpose
      type(tow_array), target, intent(in) :: b, c
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_matmul

    integer(c_int32_t) function c_tow_operator_solve(context, a, b, x, options) &
        bind(c, name="tow_operator_solve")
      import
      implicit none
      type(c_ptr), value :: context, a
      type(tow_array), target, intent(in) :: b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_solve

    integer(c_int32_t) function c_tow_operator_copy(context, a, rows, columns, destination, &
        options) bind(c, name="tow_operator_copy")
      import
      implicit none
      type(c_ptr), value :: context, a
      type(tow_array), target, optional, intent(in) :: rows, columns
      type(tow_array), target, intent(in) :: destination
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_copy

    integer(c_int32_t) function c_tow_operator_factor(context, a, lu, options) &
        bind(c, name="tow_operator_factor")
      import
      implicit none
      type(c_ptr), value :: context, a
      type(c_ptr), intent(out) :: lu
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_operator_factor

    integer(c_int32_t) function c_tow_operator_release(a) bind(c, name="tow_operator_release")
      import
      implicit none
      type(c_ptr), value :: a
    end function c_tow_operator_release

    integer(c_int32_t) function c_tow_kernel_compile(context, source, name, flags, kernel, &
        options) bind(c, name="tow_kernel_compile")
      import
      implicit none
      type(c_ptr), value :: context
      character(len=1, kind=c_char), intent(in) :: source(*), name(*), flags(*)
      type(c_ptr), intent(out) :: kernel
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_kernel_compile

    integer(c_int32_t) function c_tow_kernel_load(context, image, bytes, name, parameters, &
        kernel, options) bind(c, name="tow_kernel_load")
      import
      implicit none
      type(c_ptr), value :: context, image, parameters
      integer(c_int64_t), value :: bytes
      character(len=1, kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: kernel
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_kernel_load

    type(c_ptr) function c_tow_last_compiler_log() bind(c, name="tow_last_compiler_log")
      import
      implicit none
    end function c_tow_last_compiler_log

    integer(c_int32_t) function c_tow_kernel_launch(context, kernel, launch, count, arguments, &
        options) bind(c, name="tow_kernel_launch")
      import
      implicit none
      type(c_ptr), value :: context, kernel
      type(c_tow_launch), intent(in) :: launch
      integer(c_int32_t), value :: count
      type(tow_array), target, intent(in) :: arguments(count)
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_kernel_launch

    integer(c_int32_t) function c_tow_kernel_release(kernel) bind(c, name="tow_kernel_release")
      import
      implicit none
      type(c_ptr), value :: kernel
    end function c_tow_kernel_release

    integer(c_int32_t) function c_tow_context_create(context, options) &
        bind(c, name="tow_context_create")
      import
      implicit none
      type(c_ptr), intent(out) :: context
      type(c_tow_context_options), target, intent(in) :: options
    end function c_tow_context_create

    integer(c_int32_t) function c_tow_context_release(context) bind(c, name="tow_context_release")
      import
      implicit none
      type(c_ptr), value :: context
    end function c_tow_context_release

    integer(c_int32_t) function c_tow_context_set_default(context, previous) &
        bind(c, name="tow_context_set_default")
      import
      implicit none
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: previous
    end function c_tow_context_set_default

    integer(c_int32_t) function c_tow_context_describe(context, info) &
        bind(c, name="tow_context_describe")
      import
      implicit none
      type(c_ptr), value :: context
      type(c_tow_context_info), intent(inout) :: info
    end function c_tow_context_describe

    integer(c_int32_t) function c_tow_device_count() bind(c, name="tow_device_count")
      import
      implicit none
    end function c_tow_device_count

    integer(c_int32_t) function c_tow_device_describe(index, info) &
        bind(c, name="tow_device_describe")
      import
      implicit none
      integer(c_int32_t), value :: index
      type(c_tow_device_info), intent(inout) :: info
    end function c_tow_device_describe

    integer(c_int32_t) function c_tow_allocate(context, dtype, rank, shape, order, memory, &
        buffer, options) bind(c, name="tow_allocate")
      import
      implicit none
      type(c_ptr), value :: context
      integer(c_int32_t), value :: dtype, rank, order, memory
      integer(c_int64_t), intent(in) :: shape(rank)
      type(c_ptr), intent(out) :: buffer
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_allocate

    integer(c_int32_t) function c_tow_buffer_view(buffer, array) bind(c, name="tow_buffer_view")
      import
      implicit none
      type(c_ptr), value :: buffer
      type(tow_array), intent(inout) :: array
    end function c_tow_buffer_view

    integer(c_int32_t) function c_tow_buffer_find(data, buffer) bind(c, name="tow_buffer_find")
      import
      implicit none
      type(c_ptr), value :: data
      type(c_ptr), intent(out) :: buffer
    end function c_tow_buffer_find

    integer(c_int32_t) function c_tow_memory_kind(data, memory, device) &
        bind(c, name="tow_memory_kind")
      import
      implicit none
      type(c_ptr), value :: data
      integer(c_int32_t), intent(out) :: memory, device
    end function c_tow_memory_kind

    integer(c_int32_t) function c_tow_free(buffer) bind(c, name="tow_free")
      import
      implicit none
      type(c_ptr), value :: buffer
    end function c_tow_free

    integer(c_int32_t) function c_tow_pin(context, array, options) bind(c, name="tow_pin")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: array
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_pin

    integer(c_int32_t) function c_tow_unpin(array) bind(c, name="tow_unpin")
      import
      implicit none
      type(tow_array), target, intent(in) :: array
    end function c_tow_unpin

    integer(c_int32_t) function c_tow_copy(context, source, destination, options) &
        bind(c, name="tow_copy")
      import
      implicit none
      type(c_ptr), value :: context
      type(tow_array), target, intent(in) :: source, destination
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_copy

    integer(c_int32_t) function c_tow_release_memory(context) bind(c, name="tow_release_memory")
      import
      implicit none
      type(c_ptr), value :: context
    end function c_tow_release_memory

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      implicit none
      type(c_ptr), value :: text
    end function c_strlen
  end interface
end module towline_c
