! Products, inverses and decompositions, for arrays of any type and rank. Private to the towline
! module.
module towline_operations
  use towline_core
  implicit none
  private
  public :: tow_lu_solve, tow_matrix_power, tow_cholesky_solve, tow_eigh_subset, tow_matrix_rank, &
    tow_matrix_norm, tow_vector_norm
  public :: tow_solve_triangular, tow_matmul, tow_inv, tow_det, tow_slogdet, tow_lu_factor, &
    tow_cholesky, tow_qr, tow_qr_reflectors, tow_lstsq, tow_eigh, tow_eigvalsh, tow_eig, &
    tow_eigvals, tow_svd, tow_pinv, tow_cond

  character(len=4), parameter :: norm_names(0:7) = &
    ["2   ", "1   ", "inf ", "fro ", "nuc ", "-1  ", "-2  ", "-inf"]
  integer(c_int32_t), parameter :: norms(0:7) = [tow_norm_2, tow_norm_1, tow_norm_infinity, &
    tow_norm_frobenius, tow_norm_nuclear, tow_norm_minus_1, tow_norm_minus_2, &
    tow_norm_minus_infinity]

  ! By its bits, since the IEEE modules would have each call save the floating-point state.
  integer(c_int64_t), parameter :: infinity_bits = int(z"7FF0000000000000", c_int64_t)

  ! A copy of an optional scalar, and a view of it if it is present.
  type :: number
    complex(c_double) :: copy = 0
    type(tow_array), allocatable :: array
  end type number

  interface tow_solve_triangular
    module procedure solve_triangular_arrays
  end interface tow_solve_triangular
  interface tow_matmul
    module procedure matmul_arrays
  end interface tow_matmul
  interface tow_inv
    module procedure inv_arrays
  end interface tow_inv
  interface tow_det
    module procedure det_arrays
  end interface tow_det
  interface tow_slogdet
    module procedure slogdet_arrays
  end interface tow_slogdet
  interface tow_lu_factor
    module procedure lu_factor_arrays
  end interface tow_lu_factor
  interface tow_lu_solve
    module procedure lu_solve_arrays
  end interface tow_lu_solve
  interface tow_cholesky
    module procedure cholesky_arrays
  end interface tow_cholesky
  interface tow_qr
    module procedure qr_arrays
  end interface tow_qr
  interface tow_qr_reflectors
    module procedure qr_reflectors_arrays
  end interface tow_qr_reflectors
  interface tow_lstsq
    module procedure lstsq_arrays
  end interface tow_lstsq
  interface tow_eigh
    module procedure eigh_arrays
  end interface tow_eigh
  interface tow_eigvalsh
    module procedure eigvalsh_arrays
  end interface tow_eigvalsh
  interface tow_eig
    module procedure eig_arrays
  end interface tow_eig
  interface tow_eigvals
    module procedure eigvals_arrays
  end interface tow_eigvals
  interface tow_svd
    module procedure svd_arrays
  end interface tow_svd
  interface tow_pinv
    module procedure pinv_arrays
  end interface tow_pinv
  interface tow_cond
    module procedure cond_arrays
  end interface tow_cond
  interface tow_matrix_power
    module procedure matrix_power_arrays
  end interface tow_matrix_power
  interface tow_cholesky_solve
    module procedure cholesky_solve_arrays
  end interface tow_cholesky_solve
  interface tow_eigh_subset
    module procedure eigh_subset_arrays
  end interface tow_eigh_subset
  interface tow_matrix_rank
    module procedure matrix_rank_arrays
  end interface tow_matrix_rank
  interface tow_matrix_norm
    module procedure matrix_norm_arrays
  end interface tow_matrix_norm
  interface tow_vector_norm
    module procedure vector_norm_arrays
  end interface tow_vector_norm

contains

  subroutine begin(self, context, device, check, stream, progress, status, assume_a, triangle)
    type(request), target, intent(inout) :: self
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, check, assume_a, triangle
    integer(c_intptr_t), optional, intent(in) :: stream
    procedure(tow_progress), optional :: progress
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    call prepare(self, context, device, check=check, stream=stream, progress=progress, &
      status=status, assume_a=assume_a, triangle=triangle)
  end subroutine begin

  subroutine hold(self, argument, given, held)
    type(request), intent(inout) :: self
    character(len=*), intent(in) :: argument
    class(*), optional, intent(in) :: given
    type(number), target, intent(inout) :: held
    if (.not. present(given)) return
    select type (given)
    type is (integer(c_int32_t))
      held%copy = given
    type is (integer(c_int64_t))
      held%copy = real(given, c_double)
    type is (real(c_float))
      held%copy = given
    type is (real(c_double))
      held%copy = given
    type is (complex(c_float))
      held%copy = given
    type is (complex(c_double))
      held%copy = given
    class default
      self%refusal = argument // " must be a number of single or double precision, or an integer"
    end select
    held%array = scalar(c_loc(held%copy), merge(tow_float64, tow_complex128, held%copy%im == 0))
  end subroutine hold

  subroutine read_real(self, argument, given, otherwise, found)
    type(request), intent(inout) :: self
    character(len=*), intent(in) :: argument
    class(*), optional, intent(in) :: given
    real(c_double), intent(in) :: otherwise
    real(c_double), intent(out) :: found
    type(number), target :: held
    held%copy = otherwise
    call hold(self, argument, given, held)
    if (held%copy%im /= 0) self%refusal = argument // " must be real"
    found = held%copy%re
  end subroutine read_real

  subroutine solve_triangular_arrays(a, b, x, stat, errmsg, context, device, check, stream, &
      progress, status, trans, triangle, unit_diagonal)
    type(tow_array), target, intent(in) :: a, b, x
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: trans, triangle
    logical, optional, intent(in) :: unit_diagonal
    type(request), target :: self
    integer(c_int32_t) :: op
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    call choose(self, "trans", trans, ["N", "T", "C"], op)
    call set_flag(self, tow_unit_diagonal, unit_diagonal)
    if (refused(self, "solve_triangular", stat, errmsg)) return
    call finish(c_tow_solve_triangular(self%context, op, stack_first(a, matrices), &
      sides(b, b, a%rank), sides(x, b, a%rank), self%options), stat, errmsg)
  end subroutine solve_triangular_arrays

  subroutine matmul_arrays(a, b, c, stat, errmsg, context, device, check, stream, progress, &
      status, trans_a, trans_b, alpha, beta)
    type(tow_array), target, intent(in) :: a, b, c
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: trans_a, trans_b
    class(*), optional, intent(in) :: alpha, beta
    type(request), target :: self
    type(number), target :: c_alpha, c_beta
    integer(c_int32_t) :: op_a, op_b
    call begin(self, context, device, check, stream, progress, status)
    call choose(self, "trans_a", trans_a, ["N", "T", "C"], op_a)
    call choose(self, "trans_b", trans_b, ["N", "T", "C"], op_b)
    call hold(self, "alpha", alpha, c_alpha)
    call hold(self, "beta", beta, c_beta)
    if (refused(self, "matmul", stat, errmsg)) return
    call finish(c_tow_matmul(self%context, op_a, op_b, c_alpha%array, stack_first(a, matrices), &
      stack_first(b, matrices), c_beta%array, &
      stack_first(c, int(count([a%rank, b%rank] /= 1), c_int32_t)), self%options), stat, errmsg)
  end subroutine matmul_arrays

  subroutine inv_arrays(a, inverse, stat, errmsg, context, device, check, stream, progress, &
      status, assume_a, triangle)
    type(tow_array), target, intent(in) :: a, inverse
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: assume_a, triangle
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status, assume_a=assume_a, &
      triangle=triangle)
    if (refused(self, "inv", stat, errmsg)) return
    call finish(c_tow_inv(self%context, stack_first(a, matrices), stack_first(inverse, matrices), &
      self%options), stat, errmsg)
  end subroutine inv_arrays

  subroutine det_arrays(a, det, stat, errmsg, context, device, check, stream, progress, status)
    type(tow_array), target, intent(in) :: a, det
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "det", stat, errmsg)) return
    call finish(c_tow_det(self%context, stack_first(a, matrices), stack_first(det, numbers), &
      self%options), stat, errmsg)
  end subroutine det_arrays

  subroutine slogdet_arrays(a, sign, logabsdet, stat, errmsg, context, device, check, stream, &
      progress, status)
    type(tow_array), target, intent(in) :: a, sign, logabsdet
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "slogdet", stat, errmsg)) return
    call finish(c_tow_slogdet(self%context, stack_first(a, matrices), stack_first(sign, numbers), &
      stack_first(logabsdet, numbers), self%options), stat, errmsg)
  end subroutine slogdet_arrays

  subroutine lu_factor_arrays(a, factors, pivots, stat, errmsg, context, device, check, stream, &
      progress, status)
    type(tow_array), target, intent(in) :: a, factors, pivots
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "lu_factor", stat, errmsg)) return
    call finish(c_tow_lu_factor(self%context, stack_first(a, matrices), &
      stack_first(factors, matrices), stack_first(pivots, vectors), self%options), stat, errmsg)
  end subroutine lu_factor_arrays

  subroutine lu_solve_arrays(factors, pivots, b, x, stat, errmsg, context, device, check, stream, &
      progress, status, trans)
    type(tow_array), target, intent(in) :: factors, pivots, b, x
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: trans
    type(request), target :: self
    integer(c_int32_t) :: op
    call begin(self, context, device, check, stream, progress, status)
    call choose(self, "trans", trans, ["N", "T", "C"], op)
    if (refused(self, "lu_solve", stat, errmsg)) return
    call finish(c_tow_lu_solve(self%context, op, stack_first(factors, matrices), &
      stack_first(pivots, vectors), sides(b, b, factors%rank), sides(x, b, factors%rank), &
      self%options), stat, errmsg)
  end subroutine lu_solve_arrays

  subroutine cholesky_arrays(a, factor, stat, errmsg, context, device, check, stream, progress, &
      status, triangle, keep_other_triangle)
    type(tow_array), target, intent(in) :: a, factor
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    logical, optional, intent(in) :: keep_other_triangle
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    call set_flag(self, tow_keep_other_triangle, keep_other_triangle)
    if (refused(self, "cholesky", stat, errmsg)) return
    call finish(c_tow_cholesky(self%context, stack_first(a, matrices), &
      stack_first(factor, matrices), self%options), stat, errmsg)
  end subroutine cholesky_arrays

  subroutine qr_arrays(a, q, r, stat, errmsg, context, device, check, stream, progress, status)
    type(tow_array), target, intent(in) :: a, r
    type(tow_array), target, optional, intent(in) :: q
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    type(tow_array), target, allocatable :: c_q
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "qr", stat, errmsg)) return
    call move_stack(q, matrices, c_q)
    call finish(c_tow_qr(self%context, stack_first(a, matrices), c_q, stack_first(r, matrices), &
      self%options), stat, errmsg)
  end subroutine qr_arrays

  subroutine qr_reflectors_arrays(a, reflectors, tau, stat, errmsg, context, device, check, &
      stream, progress, status)
    type(tow_array), target, intent(in) :: a, reflectors, tau
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "qr_reflectors", stat, errmsg)) return
    call finish(c_tow_qr_reflectors(self%context, stack_first(a, matrices), &
      stack_first(reflectors, matrices), stack_first(tau, vectors), self%options), stat, errmsg)
  end subroutine qr_reflectors_arrays

  subroutine lstsq_arrays(a, b, x, residuals, rank, s, stat, errmsg, context, device, check, &
      stream, progress, status, cutoff)
    type(tow_array), target, intent(in) :: a, b, x
    type(tow_array), target, optional, intent(in) :: residuals, rank, s
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    class(*), optional, intent(in) :: cutoff
    type(request), target :: self
    type(tow_array), target, allocatable :: c_residuals, c_rank, c_s
    type(number), target :: c_cutoff
    call begin(self, context, device, check, stream, progress, status)
    call hold(self, "cutoff", cutoff, c_cutoff)
    if (refused(self, "lstsq", stat, errmsg)) return
    call move_stack(residuals, axes_of_sides(b, a%rank) - vectors, c_residuals)
    call move_stack(rank, numbers, c_rank)
    call move_stack(s, vectors, c_s)
    call finish(c_tow_lstsq(self%context, stack_first(a, matrices), sides(b, b, a%rank), &
      c_cutoff%array, sides(x, b, a%rank), c_residuals, c_rank, c_s, self%options), stat, errmsg)
  end subroutine lstsq_arrays

  subroutine eigh_arrays(a, w, v, b, stat, errmsg, context, device, check, stream, progress, &
      status, triangle)
    type(tow_array), target, intent(in) :: a, w, v
    type(tow_array), target, optional, intent(in) :: b
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    type(request), target :: self
    type(tow_array), target, allocatable :: c_b
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    if (refused(self, "eigh", stat, errmsg)) return
    call move_stack(b, matrices, c_b)
    call finish(c_tow_eigh(self%context, stack_first(a, matrices), c_b, stack_first(w, vectors), &
      stack_first(v, matrices), self%options), stat, errmsg)
  end subroutine eigh_arrays

  subroutine eigvalsh_arrays(a, w, b, stat, errmsg, context, device, check, stream, progress, &
      status, triangle)
    type(tow_array), target, intent(in) :: a, w
    type(tow_array), target, optional, intent(in) :: b
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    type(request), target :: self
    type(tow_array), target, allocatable :: c_b
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    if (refused(self, "eigvalsh", stat, errmsg)) return
    call move_stack(b, matrices, c_b)
    call finish(c_tow_eigvalsh(self%context, stack_first(a, matrices), c_b, &
      stack_first(w, vectors), self%options), stat, errmsg)
  end subroutine eigvalsh_arrays

  subroutine eig_arrays(a, w, v, stat, errmsg, context, device, check, stream, progress, status)
    type(tow_array), target, intent(in) :: a, w, v
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "eig", stat, errmsg)) return
    call finish(c_tow_eig(self%context, stack_first(a, matrices), stack_first(w, vectors), &
      stack_first(v, matrices), self%options), stat, errmsg)
  end subroutine eig_arrays

  subroutine eigvals_arrays(a, w, stat, errmsg, context, device, check, stream, progress, status)
    type(tow_array), target, intent(in) :: a, w
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status)
    if (refused(self, "eigvals", stat, errmsg)) return
    call finish(c_tow_eigvals(self%context, stack_first(a, matrices), stack_first(w, vectors), &
      self%options), stat, errmsg)
  end subroutine eigvals_arrays

  subroutine svd_arrays(a, u, s, vh, stat, errmsg, context, device, check, stream, progress, &
      status, assume_a, triangle)
    type(tow_array), target, intent(in) :: a, s
    type(tow_array), target, optional, intent(in) :: u, vh
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: assume_a, triangle
    type(request), target :: self
    type(tow_array), target, allocatable :: c_u, c_vh
    call begin(self, context, device, check, stream, progress, status, assume_a=assume_a, &
      triangle=triangle)
    if (refused(self, "svd", stat, errmsg)) return
    call move_stack(u, matrices, c_u)
    call move_stack(vh, matrices, c_vh)
    call finish(c_tow_svd(self%context, stack_first(a, matrices), c_u, stack_first(s, vectors), &
      c_vh, self%options), stat, errmsg)
  end subroutine svd_arrays

  subroutine pinv_arrays(a, inverse, stat, errmsg, context, device, check, stream, progress, &
      status, assume_a, triangle, cutoff)
    type(tow_array), target, intent(in) :: a, inverse
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: assume_a, triangle
    class(*), optional, intent(in) :: cutoff
    type(request), target :: self
    type(number), target :: c_cutoff
    call begin(self, context, device, check, stream, progress, status, assume_a=assume_a, &
      triangle=triangle)
    call hold(self, "cutoff", cutoff, c_cutoff)
    if (refused(self, "pinv", stat, errmsg)) return
    call finish(c_tow_pinv(self%context, stack_first(a, matrices), c_cutoff%array, &
      stack_first(inverse, matrices), self%options), stat, errmsg)
  end subroutine pinv_arrays

  subroutine cond_arrays(a, cond, stat, errmsg, context, device, check, stream, progress, status, &
      norm)
    type(tow_array), target, intent(in) :: a, cond
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: norm
    type(request), target :: self
    integer(c_int32_t) :: choice
    call begin(self, context, device, check, stream, progress, status)
    call choose(self, "norm", norm, norm_names, choice)
    if (refused(self, "cond", stat, errmsg)) return
    call finish(c_tow_cond(self%context, stack_first(a, matrices), norms(choice), &
      stack_first(cond, numbers), self%options), stat, errmsg)
  end subroutine cond_arrays

  subroutine matrix_power_arrays(a, exponent, power, stat, errmsg, context, device, check, stream, &
      progress, status, assume_a, triangle)
    type(tow_array), target, intent(in) :: a, power
    integer, intent(in) :: exponent
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: assume_a, triangle
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status, assume_a, triangle)
    if (refused(self, "matrix_power", stat, errmsg)) return
    call finish(c_tow_matrix_power(self%context, stack_first(a, matrices), int(exponent, &
      c_int64_t), stack_first(power, matrices), self%options), stat, errmsg)
  end subroutine matrix_power_arrays

  subroutine cholesky_solve_arrays(factor, b, x, stat, errmsg, context, device, check, stream, &
      progress, status, triangle)
    type(tow_array), target, intent(in) :: factor, b, x
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    type(request), target :: self
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    if (refused(self, "cholesky_solve", stat, errmsg)) return
    call finish(c_tow_cholesky_solve(self%context, stack_first(factor, matrices), sides(b, b, &
      factor%rank), sides(x, b, factor%rank), self%options), stat, errmsg)
  end subroutine cholesky_solve_arrays

  subroutine eigh_subset_arrays(a, w, v, b, count, stat, errmsg, context, device, check, stream, &
      progress, status, triangle, first, low, high, problem)
    type(tow_array), target, intent(in) :: a, w
    type(tow_array), target, optional, intent(in) :: v, b, count
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    integer, optional, intent(in) :: first, problem
    class(*), optional, intent(in) :: low, high
    type(request), target :: self
    type(tow_array), target, allocatable :: c_v, c_b, c_count
    integer(c_int64_t) :: c_first
    integer(c_int32_t) :: c_problem
    real(c_double) :: c_low, c_high
    call begin(self, context, device, check, stream, progress, status, triangle=triangle)
    call read_real(self, "low", low, transfer(ibset(infinity_bits, 63), 0.0_c_double), c_low)
    call read_real(self, "high", high, transfer(infinity_bits, 0.0_c_double), c_high)
    if (refused(self, "eigh", stat, errmsg)) return
    c_first = 1
    if (present(first)) c_first = first
    c_problem = 1
    if (present(problem)) c_problem = int(problem, c_int32_t)
    call move_stack(v, matrices, c_v)
    call move_stack(b, matrices, c_b)
    call move_stack(count, numbers, c_count)
    call finish(c_tow_eigh_subset(self%context, stack_first(a, matrices), c_b, c_problem, c_low, &
      c_high, c_first, stack_first(w, vectors), c_v, c_count, self%options), stat, errmsg)
  end subroutine eigh_subset_arrays

  subroutine matrix_rank_arrays(a, rank, stat, errmsg, context, device, check, stream, progress, &
      status, assume_a, triangle, absolute, relative)
    type(tow_array), target, intent(in) :: a, rank
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: assume_a, triangle
    class(*), optional, intent(in) :: absolute, relative
    type(request), target :: self
    type(number), target :: c_absolute, c_relative
    call begin(self, context, device, check, stream, progress, status, assume_a, triangle)
    call hold(self, "absolute", absolute, c_absolute)
    call hold(self, "relative", relative, c_relative)
    if (refused(self, "matrix_rank", stat, errmsg)) return
    call finish(c_tow_matrix_rank(self%context, stack_first(a, matrices), c_absolute%array, &
      c_relative%array, stack_first(rank, numbers), self%options), stat, errmsg)
  end subroutine matrix_rank_arrays

  subroutine matrix_norm_arrays(a, result, stat, errmsg, context, device, check, stream, progress, &
      status, norm)
    type(tow_array), target, intent(in) :: a, result
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: norm
    type(request), target :: self
    integer(c_int32_t) :: choice
    call begin(self, context, device, check, stream, progress, status)
    call choose(self, "norm", norm, norm_names, choice)
    if (refused(self, "matrix_norm", stat, errmsg)) return
    choice = merge(norms(choice), tow_norm_frobenius, present(norm))
    call finish(c_tow_matrix_norm(self%context, stack_first(a, matrices), choice, &
      stack_first(result, numbers), self%options), stat, errmsg)
  end subroutine matrix_norm_arrays

  ! Over the axes of x that come before those of the result.
  subroutine vector_norm_arrays(x, result, stat, errmsg, context, device, check, stream, progress, &
      p)
    type(tow_array), target, intent(in) :: x, result
    include "towline_operation.inc"
    class(*), optional, intent(in) :: p
    type(request), target :: self
    real(c_double) :: c_p
    call begin(self, context, device, check, stream, progress)
    call read_real(self, "p", p, 2.0_c_double, c_p)
    if (refused(self, "vector_norm", stat, errmsg)) return
    call finish(c_tow_vector_norm(self%context, stack_first(x, max(x%rank - result%rank, &
      numbers)), c_p, stack_first(result, numbers), self%options), stat, errmsg)
  end subroutine vector_norm_arrays
end module towline_operations
