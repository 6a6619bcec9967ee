! As towline_typed.inc, for products, inverses and triangular factors.
private
public :: tow_solve_triangular, tow_matmul, tow_inv, tow_det, tow_slogdet, tow_lu_factor, &
  tow_lu_solve, tow_cholesky, tow_export, tow_import, tow_matrix_power, tow_cholesky_solve

interface tow_solve_triangular
  module procedure solve_triangular_vector, solve_triangular_matrix, &
    solve_triangular_stack_vector, solve_triangular_stack
end interface tow_solve_triangular
interface tow_matmul
  module procedure matmul_matrix, matmul_vector, matmul_stack, matmul_stack_a, matmul_stack_b
end interface tow_matmul
interface tow_inv
  module procedure inv_matrix, inv_stack, inv_lu, inv_lu_stack
end interface tow_inv
interface tow_det
  module procedure det_matrix, det_stack
end interface tow_det
interface tow_slogdet
  module procedure slogdet_matrix, slogdet_stack
end interface tow_slogdet
interface tow_lu_factor
  module procedure lu_factor_matrix, lu_factor_stack
end interface tow_lu_factor
interface tow_lu_solve
  module procedure lu_solve_vector, lu_solve_matrix, lu_solve_stack_vector, lu_solve_stack
end interface tow_lu_solve
interface tow_cholesky
  module procedure cholesky_matrix, cholesky_stack
end interface tow_cholesky
interface tow_export
  module procedure export_matrix, export_stack
end interface tow_export
interface tow_import
  module procedure import_matrix, import_stack
end interface tow_import
interface tow_matrix_power
  module procedure matrix_power_matrix, matrix_power_stack
end interface tow_matrix_power
interface tow_cholesky_solve
  module procedure cholesky_solve_vector, cholesky_solve_matrix, cholesky_solve_stack_vector, &
    cholesky_solve_stack
end interface tow_cholesky_solve

contains

subroutine solve_triangular_vector(a, b, x, stat, errmsg, context, device, check, stream, &
    progress, trans, triangle, unit_diagonal)
  target :: a(:, :), b(:), x(:)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans, triangle
  logical, optional, intent(in) :: unit_diagonal
  call tow_solve_triangular(view(a), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, trans=trans, triangle=triangle, unit_diagonal=unit_diagonal)
end subroutine solve_triangular_vector

subroutine solve_triangular_matrix(a, b, x, stat, errmsg, context, device, check, stream, &
    progress, trans, triangle, unit_diagonal)
  target :: a(:, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans, triangle
  logical, optional, intent(in) :: unit_diagonal
  call tow_solve_triangular(view(a), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, trans=trans, triangle=triangle, unit_diagonal=unit_diagonal)
end subroutine solve_triangular_matrix

subroutine solve_triangular_stack_vector(a, b, x, stat, errmsg, context, device, check, stream, &
    progress, status, trans, triangle, unit_diagonal)
  target :: a(:, :, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans, triangle
  logical, optional, intent(in) :: unit_diagonal
  call tow_solve_triangular(view(a), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, status, trans, triangle, unit_diagonal)
end subroutine solve_triangular_stack_vector

subroutine solve_triangular_stack(a, b, x, stat, errmsg, context, device, check, stream, &
    progress, status, trans, triangle, unit_diagonal)
  target :: a(:, :, :), b(:, :, :), x(:, :, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans, triangle
  logical, optional, intent(in) :: unit_diagonal
  call tow_solve_triangular(view(a), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, status, trans, triangle, unit_diagonal)
end subroutine solve_triangular_stack

subroutine matmul_matrix(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    trans_a, trans_b, alpha, beta)
  target :: a(:, :), b(:, :), c(:, :)
  intent(in) :: a, b
  intent(inout) :: c
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans_a, trans_b
  class(*), optional, intent(in) :: alpha, beta
  call tow_matmul(view(a), view(b), view(c), stat, errmsg, context, device, check, stream, &
    progress, trans_a=trans_a, trans_b=trans_b, alpha=alpha, beta=beta)
end subroutine matmul_matrix

subroutine matmul_vector(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    trans_a, trans_b, alpha, beta)
  target :: a(:, :), b(:), c(:)
  intent(in) :: a, b
  intent(inout) :: c
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans_a, trans_b
  class(*), optional, intent(in) :: alpha, beta
  call tow_matmul(view(a), view(b), view(c), stat, errmsg, context, device, check, stream, &
    progress, trans_a=trans_a, trans_b=trans_b, alpha=alpha, beta=beta)
end subroutine matmul_vector

subroutine matmul_stack(a, b, c, stat, errmsg, context, device, check, stream, progress, status, &
    trans_a, trans_b, alpha, beta)
  target :: a(:, :, :), b(:, :, :), c(:, :, :)
  intent(in) :: a, b
  intent(inout) :: c
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans_a, trans_b
  class(*), optional, intent(in) :: alpha, beta
  call tow_matmul(view(a), view(b), view(c), stat, errmsg, context, device, check, stream, &
    progress, status, trans_a, trans_b, alpha, beta)
end subroutine matmul_stack

subroutine matmul_stack_a(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    status, trans_a, trans_b, alpha, beta)
  target :: a(:, :, :), b(:, :), c(:, :, :)
  intent(in) :: a, b
  intent(inout) :: c
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans_a, trans_b
  class(*), optional, intent(in) :: alpha, beta
  call tow_matmul(view(a), view(b), view(c), stat, errmsg, context, device, check, stream, &
    progress, status, trans_a, trans_b, alpha, beta)
end subroutine matmul_stack_a

subroutine matmul_stack_b(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    status, trans_a, trans_b, alpha, beta)
  target :: a(:, :), b(:, :, :), c(:, :, :)
  intent(in) :: a, b
  intent(inout) :: c
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans_a, trans_b
  class(*), optional, intent(in) :: alpha, beta
  call tow_matmul(view(a), view(b), view(c), stat, errmsg, context, device, check, stream, &
    progress, status, trans_a, trans_b, alpha, beta)
end subroutine matmul_stack_b

subroutine inv_matrix(a, inverse, stat, errmsg, context, device, check, stream, progress, &
    assume_a, triangle)
  target :: a(:, :), inverse(:, :)
  intent(in) :: a
  intent(inout) :: inverse
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: assume_a, triangle
  call tow_inv(view(a), view(inverse), stat, errmsg, context, device, check, stream, progress, &
    assume_a=assume_a, triangle=triangle)
end subroutine inv_matrix

subroutine inv_stack(a, inverse, stat, errmsg, context, device, check, stream, progress, status, &
    assume_a, triangle)
  target :: a(:, :, :), inverse(:, :, :)
  intent(in) :: a
  intent(inout) :: inverse
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: assume_a, triangle
  call tow_inv(view(a), view(inverse), stat, errmsg, context, device, check, stream, progress, &
    status, assume_a, triangle)
end subroutine inv_stack

subroutine inv_lu(lu, inverse, stat, errmsg, check, stream, progress)
  type(tow_factorization), intent(in) :: lu
  target :: inverse(:, :)
  intent(inout) :: inverse
  include "towline_call.inc"
  call tow_inv(lu, view(inverse), stat, errmsg, check, stream, progress)
end subroutine inv_lu

subroutine inv_lu_stack(lu, inverse, stat, errmsg, check, stream, progress, status)
  type(tow_factorization), intent(in) :: lu
  target :: inverse(:, :, :)
  intent(inout) :: inverse
  include "towline_call.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_inv(lu, view(inverse), stat, errmsg, check, stream, progress, status)
end subroutine inv_lu_stack

subroutine det_matrix(a, det, stat, errmsg, context, device, check, stream, progress)
  target :: a(:, :), det
  intent(in) :: a
  intent(inout) :: det
  include "towline_operation.inc"
  call tow_det(view(a), view(det), stat, errmsg, context, device, check, stream, progress)
end subroutine det_matrix

subroutine det_stack(a, det, stat, errmsg, context, device, check, stream, progress, status)
  target :: a(:, :, :), det(:)
  intent(in) :: a
  intent(inout) :: det
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_det(view(a), view(det), stat, errmsg, context, device, check, stream, progress, status)
end subroutine det_stack

subroutine slogdet_matrix(a, sign, logabsdet, stat, errmsg, context, device, check, stream, &
    progress)
  target :: a(:, :), sign
  intent(in) :: a
  intent(inout) :: sign
  real(wp), target, intent(inout) :: logabsdet
  include "towline_operation.inc"
  call tow_slogdet(view(a), view(sign), view(logabsdet), stat, errmsg, context, device, check, &
    stream, progress)
end subroutine slogdet_matrix

subroutine slogdet_stack(a, sign, logabsdet, stat, errmsg, context, device, check, stream, &
    progress, status)
  target :: a(:, :, :), sign(:)
  intent(in) :: a
  intent(inout) :: sign
  real(wp), target, intent(inout) :: logabsdet(:)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_slogdet(view(a), view(sign), view(logabsdet), stat, errmsg, context, device, check, &
    stream, progress, status)
end subroutine slogdet_stack

subroutine lu_factor_matrix(a, factors, pivots, stat, errmsg, context, device, check, stream, &
    progress)
  target :: a(:, :), factors(:, :)
  intent(in) :: a
  intent(inout) :: factors
  integer, target, intent(inout) :: pivots(:)
  include "towline_operation.inc"
  call tow_lu_factor(view(a), view(factors), view(pivots), stat, errmsg, context, device, check, &
    stream, progress)
end subroutine lu_factor_matrix

subroutine lu_factor_stack(a, factors, pivots, stat, errmsg, context, device, check, stream, &
    progress, status)
  target :: a(:, :, :), factors(:, :, :)
  intent(in) :: a
  intent(inout) :: factors
  integer, target, intent(inout) :: pivots(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_lu_factor(view(a), view(factors), view(pivots), stat, errmsg, context, device, check, &
    stream, progress, status)
end subroutine lu_factor_stack

subroutine lu_solve_vector(factors, pivots, b, x, stat, errmsg, context, device, check, &
    stream, progress, trans)
  target :: factors(:, :), b(:), x(:)
  intent(in) :: factors, b
  intent(inout) :: x
  integer, target, intent(in) :: pivots(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans
  call tow_lu_solve(view(factors), view(pivots), view(b), view(x), stat, errmsg, context, device, &
    check, stream, progress, trans=trans)
end subroutine lu_solve_vector

subroutine lu_solve_matrix(factors, pivots, b, x, stat, errmsg, context, device, check, &
    stream, progress, trans)
  target :: factors(:, :), b(:, :), x(:, :)
  intent(in) :: factors, b
  intent(inout) :: x
  integer, target, intent(in) :: pivots(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans
  call tow_lu_solve(view(factors), view(pivots), view(b), view(x), stat, errmsg, context, device, &
    check, stream, progress, trans=trans)
end subroutine lu_solve_matrix

subroutine lu_solve_stack_vector(factors, pivots, b, x, stat, errmsg, context, device, check, &
    stream, progress, status, trans)
  target :: factors(:, :, :), b(:, :), x(:, :)
  intent(in) :: factors, b
  intent(inout) :: x
  integer, target, intent(in) :: pivots(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans
  call tow_lu_solve(view(factors), view(pivots), view(b), view(x), stat, errmsg, context, device, &
    check, stream, progress, status, trans)
end subroutine lu_solve_stack_vector

subroutine lu_solve_stack(factors, pivots, b, x, stat, errmsg, context, device, check, &
    stream, progress, status, trans)
  target :: factors(:, :, :), b(:, :, :), x(:, :, :)
  intent(in) :: factors, b
  intent(inout) :: x
  integer, target, intent(in) :: pivots(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: trans
  call tow_lu_solve(view(factors), view(pivots), view(b), view(x), stat, errmsg, context, device, &
    check, stream, progress, status, trans)
end subroutine lu_solve_stack

subroutine cholesky_matrix(a, factor, stat, errmsg, context, device, check, stream, progress, &
    triangle, keep_other_triangle)
  target :: a(:, :), factor(:, :)
  intent(in) :: a
  intent(inout) :: factor
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  logical, optional, intent(in) :: keep_other_triangle
  call tow_cholesky(view(a), view(factor), stat, errmsg, context, device, check, stream, &
    progress, triangle=triangle, keep_other_triangle=keep_other_triangle)
end subroutine cholesky_matrix

subroutine cholesky_stack(a, factor, stat, errmsg, context, device, check, stream, progress, &
    status, triangle, keep_other_triangle)
  target :: a(:, :, :), factor(:, :, :)
  intent(in) :: a
  intent(inout) :: factor
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  logical, optional, intent(in) :: keep_other_triangle
  call tow_cholesky(view(a), view(factor), stat, errmsg, context, device, check, stream, &
    progress, status, triangle, keep_other_triangle)
end subroutine cholesky_stack

subroutine export_matrix(lu, factors, pivots, stat, errmsg, check, stream, progress, &
    keep_other_triangle)
  type(tow_factorization), intent(in) :: lu
  target :: factors(:, :)
  intent(inout) :: factors
  integer, target, optional, intent(inout) :: pivots(:)
  include "towline_call.inc"
  logical, optional, intent(in) :: keep_other_triangle
  type(tow_array), target, allocatable :: c_pivots
  if (present(pivots)) c_pivots = view(pivots)
  call tow_export(lu, view(factors), c_pivots, stat, errmsg, check, stream, progress, &
    keep_other_triangle=keep_other_triangle)
end subroutine export_matrix

subroutine export_stack(lu, factors, pivots, stat, errmsg, check, stream, progress, status, &
    keep_other_triangle)
  type(tow_factorization), intent(in) :: lu
  target :: factors(:, :, :)
  intent(inout) :: factors
  integer, target, optional, intent(inout) :: pivots(:, :)
  include "towline_call.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  logical, optional, intent(in) :: keep_other_triangle
  type(tow_array), target, allocatable :: c_pivots
  if (present(pivots)) c_pivots = view(pivots)
  call tow_export(lu, view(factors), c_pivots, stat, errmsg, check, stream, progress, status, &
    keep_other_triangle)
end subroutine export_stack

subroutine import_matrix(lu, factors, pivots, stat, errmsg, context, device, check, stream, &
    progress, triangle)
  type(tow_factorization), intent(out) :: lu
  target :: factors(:, :)
  intent(in) :: factors
  integer, target, optional, intent(in) :: pivots(:)
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_pivots
  if (present(pivots)) c_pivots = view(pivots)
  call tow_import(lu, view(factors), c_pivots, stat, errmsg, context, device, check, stream, &
    progress, triangle=triangle)
end subroutine import_matrix

subroutine import_stack(lu, factors, pivots, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
  type(tow_factorization), intent(out) :: lu
  target :: factors(:, :, :)
  intent(in) :: factors
  integer, target, optional, intent(in) :: pivots(:, :)
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  type(tow_array), target, allocatable :: c_pivots
  if (present(pivots)) c_pivots = view(pivots)
  call tow_import(lu, view(factors), c_pivots, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
end subroutine import_stack

subroutine matrix_power_matrix(a, exponent, power, stat, errmsg, context, device, check, stream, &
    progress, assume_a, triangle)
  target :: a(:, :), power(:, :)
  intent(in) :: a
  intent(inout) :: power
  integer, intent(in) :: exponent
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: assume_a, triangle
  call tow_matrix_power(view(a), exponent, view(power), stat, errmsg, context, device, check, &
    stream, progress, assume_a=assume_a, triangle=triangle)
end subroutine matrix_power_matrix

subroutine matrix_power_stack(a, exponent, power, stat, errmsg, context, device, check, stream, &
    progress, status, assume_a, triangle)
  target :: a(:, :, :), power(:, :, :)
  intent(in) :: a
  intent(inout) :: power
  integer, intent(in) :: exponent
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: assume_a, triangle
  call tow_matrix_power(view(a), exponent, view(power), stat, errmsg, context, device, check, &
    stream, progress, status, assume_a, triangle)
end subroutine matrix_power_stack

subroutine cholesky_solve_vector(factor, b, x, stat, errmsg, context, device, check, stream, &
    progress, triangle)
  target :: factor(:, :), b(:), x(:)
  intent(in) :: factor, b
  intent(inout) :: x
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  call tow_cholesky_solve(view(factor), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, triangle=triangle)
end subroutine cholesky_solve_vector

subroutine cholesky_solve_matrix(factor, b, x, stat, errmsg, context, device, check, stream, &
    progress, triangle)
  target :: factor(:, :), b(:, :), x(:, :)
  intent(in) :: factor, b
  intent(inout) :: x
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: triangle
  call tow_cholesky_solve(view(factor), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, triangle=triangle)
end subroutine cholesky_solve_matrix

subroutine cholesky_solve_stack_vector(factor, b, x, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
  target :: factor(:, :, :), b(:, :), x(:, :)
  intent(in) :: factor, b
  intent(inout) :: x
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  call tow_cholesky_solve(view(factor), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, status, triangle)
end subroutine cholesky_solve_stack_vector

subroutine cholesky_solve_stack(factor, b, x, stat, errmsg, context, device, check, stream, &
    progress, status, triangle)
  target :: factor(:, :, :), b(:, :, :), x(:, :, :)
  intent(in) :: factor, b
  intent(inout) :: x
  include "towline_operation.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  character(len=*), optional, intent(in) :: triangle
  call tow_cholesky_solve(view(factor), view(b), view(x), stat, errmsg, context, device, check, &
    stream, progress, status, triangle)
end subroutine cholesky_solve_stack
