! As towline_typed.inc, for decompositions, least squares and norms.
private
public :: tow_qr, tow_qr_reflectors, tow_lstsq, tow_eigh, tow_eigvalsh, tow_eig, tow_eigvals, &
  tow_svd, tow_pinv, tow_cond, tow_eigh_subset, tow_matrix_rank, tow_matrix_norm, tow_vector_norm

interface tow_qr
  module procedure qr_matrix, qr_stack
end interface tow_qr
interface tow_qr_reflectors
  module procedure qr_reflectors_matrix, qr_reflectors_stack
end interface tow_qr_reflectors
interface tow_lstsq
  module procedure lstsq_vector, lstsq_matrix, lstsq_stack_vector, lstsq_stack
end interface tow_lstsq
interface tow_eigh
  module procedure eigh_matrix, eigh_stack
end interface tow_eigh
interface tow_eigvalsh
  module procedure eigvalsh_matrix, eigvalsh_stack
end interface tow_eigvalsh
interface tow_eig
  module procedure eig_matrix, eig_stack
end interface tow_eig
interface tow_eigvals
  module procedure eigvals_matrix, eigvals_stack
end interface tow_eigvals
interface tow_svd
  module procedure svd_matrix, svd_stack
end interface tow_svd
interface tow_pinv
  module procedure pinv_matrix, pinv_stack
end interface tow_pinv
interface tow_cond
  module procedure cond_matrix, cond_stack
end interface tow_cond
interface tow_eigh_subset
  module procedure eigh_subset_matrix, eigh_subset_stack
end interface tow_eigh_subset
interface tow_matrix_rank
  module procedure matrix_rank_matrix, matrix_rank_stack
end interface tow_matrix_rank
interface tow_matrix_norm
  module procedure matrix_norm_matrix, matrix_norm_stack
end interface tow_matrix_norm
interface tow_vector_norm
  module procedure vector_norm_vector, vector_norm_stack
end interface tow_vector_norm

contains

subroutine qr_matrix(a, q, r, stat, errmsg, context, device, check, stream, progress)
  target :: a(:, :), q(:, :), r(:, :)
  intent(in) :: a
  intent(inout) :: q, r
  optional :: q
  include "towline_operation.inc"
  type(tow_array), target, allocatable :: c_q
  if (present(q)) c_q = view(q)
  call tow_qr(view(a), c_q, view(r), stat, errmsg, context, device, check, stream, progress)
end subroutine qr_matrix

subroutine qr_stack(a, q, r, stat, errmsg, context, device, check, stream, progress, status)
  target :: a(:, :, :), q(:, :, :), r(:, :, :)
  intent(in) :: a
  intent(inout) :: q, r
  optional :: q
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  type(tow_array), target, allocatable :: c_q
  if (present(q)) c_q = view(q)
  call tow_qr(view(a), c_q, view(r), stat, errmsg, context, device, check, stream, progress, status)
end subroutine qr_stack

subroutine qr_reflectors_matrix(a, reflectors, tau, stat, errmsg, context, device, check, stream, &
    progress)
  target :: a(:, :), reflectors(:, :), tau(:)
  intent(in) :: a
  intent(inout) :: reflectors, tau
  include "towline_operation.inc"
  call tow_qr_reflectors(view(a), view(reflectors), view(tau), stat, errmsg, context, device, &
    check, stream, progress)
end subroutine qr_reflectors_matrix

subroutine qr_reflectors_stack(a, reflectors, tau, stat, errmsg, context, device, check, stream, &
    progress, status)
  target :: a(:, :, :), reflectors(:, :, :), tau(:, :)
  intent(in) :: a
  intent(inout) :: reflectors, tau
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_qr_reflectors(view(a), view(reflectors), view(tau), stat, errmsg, context, device, &
    check, stream, progress, status)
end subroutine qr_reflectors_stack

subroutine lstsq_vector(a, b, x, residuals, rank, s, stat, errmsg, context, device, check, &
    stream, progress, cutoff)
  target :: a(:, :), b(:), x(:)
  intent(in) :: a, b
  intent(inout) :: x
  real(wp), target, optional, intent(inout) :: residuals, s(:)
  integer, target, optional, intent(inout) :: rank
  include "towline_operation.inc"
  class(*), optional, intent(in) :: cutoff
  type(tow_array), target, allocatable :: c_residuals, c_rank, c_s
  if (present(residuals)) c_residuals = view(residuals)
  if (present(rank)) c_rank = view(rank)
  if (present(s)) c_s = view(s)
  call tow_lstsq(view(a), view(b), view(x), c_residuals, c_rank, c_s, stat, errmsg, context, &
    device, check, stream, progress, cutoff=cutoff)
end subroutine lstsq_vector

subroutine lstsq_matrix(a, b, x, residuals, rank, s, stat, errmsg, context, device, check, &
    stream, progress, cutoff)
  target :: a(:, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  real(wp), target, optional, intent(inout) :: residuals(:), s(:)
  integer, target, optional, intent(inout) :: rank
  include "towline_operation.inc"
  class(*), optional, intent(in) :: cutoff
  type(tow_array), target, allocatable :: c_residuals, c_rank, c_s
  if (present(residuals)) c_residuals = view(residuals)
  if (present(rank)) c_rank = view(rank)
  if (present(s)) c_s = view(s)
  call tow_lstsq(view(a), view(b), view(x), c_residuals, c_rank, c_s, stat, errmsg, context, &
    device, check, stream, progress, cutoff=cutoff)
end subroutine lstsq_matrix

subroutine lstsq_stack_vector(a, b, x, residuals, rank, s, stat, errmsg, context, device, check, &
    stream, progress, status, cutoff)
  target :: a(:, :, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  real(wp), target, optional, intent(inout) :: residuals(:), s(:, :)
  integer, target, optional, intent(inout) :: rank(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  class(*), optional, intent(in) :: cutoff
  type(tow_array), target, allocatable :: c_residuals, c_rank, c_s
  if (present(residuals)) c_residuals = view(residuals)
  if (present(rank)) c_rank = view(rank)
  if (present(s)) c_s = view(s)
  call tow_lstsq(view(a), view(b), view(x), c_residuals, c_rank, c_s, stat, errmsg, context, &
    device, check, stream, progress, status, cutoff)
end subroutine lstsq_stack_vector

subroutine lstsq_stack(a, b, x, residuals, rank, s, stat, errmsg, context, device, check, stream, &
    progress, status, cutoff)
  target :: a(:, :, :), b(:, :, :), x(:, :, :)
  intent(in) :: a, b
  intent(inout) :: x
  real(wp), target, optional, intent(inout) :: residuals(:, :), s(:, :)
  integer, target, optional, intent(inout) :: rank(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  class(*), optional, intent(in) :: cutoff
  type(tow_array), target, allocatable :: c_residuals, c_rank, c_s
  if (present(residuals)) c_residuals = view(residuals)
  if (present(rank)) c_rank = view(rank)
  if (present(s)) c_s = view(s)
  call tow_lstsq(view(a), view(b), view(x), c_residuals, c_rank, c_s, stat, errmsg, context, &
    device, check, stream, progress, status, cutoff)
end subroutine lstsq_stack

subroutine eigh_matrix(a, w, v, b, stat, errmsg, context, device, check, stream, progress, triangle)
  target :: a(:, :), v(:, :), b(:, :)
  intent(in) :: a, b
  intent(inout) :: v
  optional :: b
  real(wp), target, intent(inout) :: w(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_b
  if (present(b)) c_b = view(b)
  call tow_eigh(view(a), view(w), view(v), c_b, stat, errmsg, context, device, check, stream, &
    progress, triangle=triangle)
end subroutine eigh_matrix

subroutine eigh_stack(a, w, v, b, stat, errmsg, context, device, check, stream, progress, status, &
    triangle)
  target :: a(:, :, :), v(:, :, :), b(:, :, :)
  intent(in) :: a, b
  intent(inout) :: v
  optional :: b
  real(wp), target, intent(inout) :: w(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_b
  if (present(b)) c_b = view(b)
  call tow_eigh(view(a), view(w), view(v), c_b, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
end subroutine eigh_stack

subroutine eigvalsh_matrix(a, w, b, stat, errmsg, context, device, check, stream, progress, &
    triangle)
  target :: a(:, :), b(:, :)
  intent(in) :: a, b
  optional :: b
  real(wp), target, intent(inout) :: w(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_b
  if (present(b)) c_b = view(b)
  call tow_eigvalsh(view(a), view(w), c_b, stat, errmsg, context, device, check, stream, &
    progress, triangle=triangle)
end subroutine eigvalsh_matrix

subroutine eigvalsh_stack(a, w, b, stat, errmsg, context, device, check, stream, progress, &
    status, triangle)
  target :: a(:, :, :), b(:, :, :)
  intent(in) :: a, b
  optional :: b
  real(wp), target, intent(inout) :: w(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_b
  if (present(b)) c_b = view(b)
  call tow_eigvalsh(view(a), view(w), c_b, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
end subroutine eigvalsh_stack

subroutine eig_matrix(a, w, v, stat, errmsg, context, device, check, stream, progress)
  target :: a(:, :)
  intent(in) :: a
  complex(wp), target, intent(inout) :: w(:), v(:, :)
  include "towline_operation.inc"
  call tow_eig(view(a), view(w), view(v), stat, errmsg, context, device, check, stream, progress)
end subroutine eig_matrix

subroutine eig_stack(a, w, v, stat, errmsg, context, device, check, stream, progress, status)
  target :: a(:, :, :)
  intent(in) :: a
  complex(wp), target, intent(inout) :: w(:, :), v(:, :, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_eig(view(a), view(w), view(v), stat, errmsg, context, device, check, stream, progress, &
    status)
end subroutine eig_stack

subroutine eigvals_matrix(a, w, stat, errmsg, context, device, check, stream, progress)
  target :: a(:, :)
  intent(in) :: a
  complex(wp), target, intent(inout) :: w(:)
  include "towline_operation.inc"
  call tow_eigvals(view(a), view(w), stat, errmsg, context, device, check, stream, progress)
end subroutine eigvals_matrix

subroutine eigvals_stack(a, w, stat, errmsg, context, device, check, stream, progress, status)
  target :: a(:, :, :)
  intent(in) :: a
  complex(wp), target, intent(inout) :: w(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_eigvals(view(a), view(w), stat, errmsg, context, device, check, stream, progress, status)
end subroutine eigvals_stack

subroutine svd_matrix(a, u, s, vh, stat, errmsg, context, device, check, stream, progress, &
    assume_a, triangle)
  target :: a(:, :), u(:, :), vh(:, :)
  intent(in) :: a
  intent(inout) :: u, vh
  optional :: u, vh
  real(wp), target, intent(inout) :: s(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: assume_a, triangle
  type(tow_array), target, allocatable :: c_u, c_vh
  if (present(u)) c_u = view(u)
  if (present(vh)) c_vh = view(vh)
  call tow_svd(view(a), c_u, view(s), c_vh, stat, errmsg, context, device, check, stream, &
    progress, assume_a=assume_a, triangle=triangle)
end subroutine svd_matrix

subroutine svd_stack(a, u, s, vh, stat, errmsg, context, device, check, stream, progress, status, &
    assume_a, triangle)
  target :: a(:, :, :), u(:, :, :), vh(:, :, :)
  intent(in) :: a
  intent(inout) :: u, vh
  optional :: u, vh
  real(wp), target, intent(inout) :: s(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: assume_a, triangle
  type(tow_array), target, allocatable :: c_u, c_vh
  if (present(u)) c_u = view(u)
  if (present(vh)) c_vh = view(vh)
  call tow_svd(view(a), c_u, view(s), c_vh, stat, errmsg, context, device, check, stream, &
    progress, status, assume_a, triangle)
end subroutine svd_stack

subroutine pinv_matrix(a, inverse, stat, errmsg, context, device, check, stream, progress, &
    assume_a, triangle, cutoff)
  target :: a(:, :), inverse(:, :)
  intent(in) :: a
  intent(inout) :: inverse
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: assume_a, triangle
  class(*), optional, intent(in) :: cutoff
  call tow_pinv(view(a), view(inverse), stat, errmsg, context, device, check, stream, progress, &
    assume_a=assume_a, triangle=triangle, cutoff=cutoff)
end subroutine pinv_matrix

subroutine pinv_stack(a, inverse, stat, errmsg, context, device, check, stream, progress, status, &
    assume_a, triangle, cutoff)
  target :: a(:, :, :), inverse(:, :, :)
  intent(in) :: a
  intent(inout) :: inverse
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: assume_a, triangle
  class(*), optional, intent(in) :: cutoff
  call tow_pinv(view(a), view(inverse), stat, errmsg, context, device, check, stream, progress, &
    status, assume_a, triangle, cutoff)
end subroutine pinv_stack

subroutine cond_matrix(a, cond, stat, errmsg, context, device, check, stream, progress, norm)
  target :: a(:, :)
  intent(in) :: a
  real(wp), target, intent(inout) :: cond
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: norm
  call tow_cond(view(a), view(cond), stat, errmsg, context, device, check, stream, progress, &
    norm=norm)
end subroutine cond_matrix

subroutine cond_stack(a, cond, stat, errmsg, context, device, check, stream, progress, status, norm)
  target :: a(:, :, :)
  intent(in) :: a
  real(wp), target, intent(inout) :: cond(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: norm
  call tow_cond(view(a), view(cond), stat, errmsg, context, device, check, stream, progress, &
    status, norm)
end subroutine cond_stack

subroutine eigh_subset_matrix(a, w, v, b, count, stat, errmsg, context, device, check, stream, &
    progress, triangle, first, low, high, problem)
  target :: a(:, :), v(:, :), b(:, :)
  intent(in) :: a, b
  intent(inout) :: v
  optional :: v, b
  real(wp), target, intent(inout) :: w(:)
  integer, target, optional, intent(inout) :: count
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  integer, optional, intent(in) :: first, problem
  class(*), optional, intent(in) :: low, high
  type(tow_array), target, allocatable :: c_v, c_b, c_count
  if (present(v)) c_v = view(v)
  if (present(b)) c_b = view(b)
  if (present(count)) c_count = view(count)
  call tow_eigh_subset(view(a), view(w), c_v, c_b, c_count, stat, errmsg, context, device, check, &
    stream, progress, triangle=triangle, first=first, low=low, high=high, problem=problem)
end subroutine eigh_subset_matrix

subroutine eigh_subset_stack(a, w, v, b, count, stat, errmsg, context, device, check, stream, &
    progress, status, triangle, first, low, high, problem)
  target :: a(:, :, :), v(:, :, :), b(:, :, :)
  intent(in) :: a, b
  intent(inout) :: v
  optional :: v, b
  real(wp), target, intent(inout) :: w(:, :)
  integer, target, optional, intent(inout) :: count(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  integer, optional, intent(in) :: first, problem
  class(*), optional, intent(in) :: low, high
  type(tow_array), target, allocatable :: c_v, c_b, c_count
  if (present(v)) c_v = view(v)
  if (present(b)) c_b = view(b)
  if (present(count)) c_count = view(count)
  call tow_eigh_subset(view(a), view(w), c_v, c_b, c_count, stat, errmsg, context, device, check, &
    stream, progress, status, triangle, first, low, high, problem)
end subroutine eigh_subset_stack

subroutine matrix_rank_matrix(a, rank, stat, errmsg, context, device, check, stream, progress, &
    assume_a, triangle, absolute, relative)
  target :: a(:, :)
  intent(in) :: a
  integer, target, intent(inout) :: rank
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: assume_a, triangle
  class(*), optional, intent(in) :: absolute, relative
  call tow_matrix_rank(view(a), view(rank), stat, errmsg, context, device, check, stream, &
    progress, assume_a=assume_a, triangle=triangle, absolute=absolute, relative=relative)
end subroutine matrix_rank_matrix

subroutine matrix_rank_stack(a, rank, stat, errmsg, context, device, check, stream, progress, &
    status, assume_a, triangle, absolute, relative)
  target :: a(:, :, :)
  intent(in) :: a
  integer, target, intent(inout) :: rank(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: assume_a, triangle
  class(*), optional, intent(in) :: absolute, relative
  call tow_matrix_rank(view(a), view(rank), stat, errmsg, context, device, check, stream, &
    progress, status, assume_a, triangle, absolute, relative)
end subroutine matrix_rank_stack

subroutine matrix_norm_matrix(a, result, stat, errmsg, context, device, check, stream, progress, &
    norm)
  target :: a(:, :)
  intent(in) :: a
  real(wp), target, intent(inout) :: result
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: norm
  call tow_matrix_norm(view(a), view(result), stat, errmsg, context, device, check, stream, &
    progress, norm=norm)
end subroutine matrix_norm_matrix

subroutine matrix_norm_stack(a, result, stat, errmsg, context, device, check, stream, progress, &
    status, norm)
  target :: a(:, :, :)
  intent(in) :: a
  real(wp), target, intent(inout) :: result(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: norm
  call tow_matrix_norm(view(a), view(result), stat, errmsg, context, device, check, stream, &
    progress, status, norm)
end subroutine matrix_norm_stack

subroutine vector_norm_vector(x, result, stat, errmsg, context, device, check, stream, progress, &
    p)
  target :: x(:)
  intent(in) :: x
  real(wp), target, intent(inout) :: result
  include "towline_operation.inc"
  class(*), optional, intent(in) :: p
  call tow_vector_norm(view(x), view(result), stat, errmsg, context, device, check, stream, &
    progress, p=p)
end subroutine vector_norm_vector

subroutine vector_norm_stack(x, result, stat, errmsg, context, device, check, stream, progress, p)
  target :: x(:, :)
  intent(in) :: x
  real(wp), target, intent(inout) :: result(:)
  include "towline_operation.inc"
  class(*), optional, intent(in) :: p
  call tow_vector_norm(view(x), view(result), stat, errmsg, context, device, check, stream, &
    progress, p=p)
end subroutine vector_norm_stack
