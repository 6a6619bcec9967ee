! As towline_typed.inc, for operators. The including module also declares filler.
private
public :: tow_operator_from_function, tow_matmul, tow_solve, tow_copy, filler, relay_for

interface tow_operator_from_function
  module procedure from_function
end interface tow_operator_from_function
interface tow_matmul
  module procedure matmul_1, matmul_2
end interface tow_matmul
interface tow_solve
  module procedure solve_1, solve_2
end interface tow_solve
interface tow_copy
  module procedure copy_2
end interface tow_copy

contains

recursive integer(c_int32_t) function relay_fill(row_count, rows, column_count, columns, tile, &
    data) bind(c, name="") result(answer)
  integer(c_int64_t), value, intent(in) :: row_count, column_count
  integer(c_int64_t), intent(in) :: rows(row_count), columns(column_count)
  type(c_ptr), value, intent(in) :: tile, data
  pointer :: entries(:, :)
  procedure(filler), pointer :: fill
  logical :: failed
  call c_f_procpointer(transfer(data, c_null_funptr), fill)
  call c_f_pointer(tile, entries, [row_count, column_count])
  failed = .false.
  call fill(int(rows), int(columns), entries, failed)
  answer = merge(1_c_int32_t, 0_c_int32_t, failed)
end function relay_fill

! A fill for C, and its data. That is the procedure's own address, so nothing has to be kept alive.
subroutine relay_for(fill, relay, data)
  procedure(filler) :: fill
  type(c_funptr), intent(out) :: relay
  type(c_ptr), intent(out) :: data
  relay = c_funloc(relay_fill)
  data = transfer(c_funloc(fill), c_null_ptr)
end subroutine relay_for

! A generic cannot tell subroutines apart by their arguments, so mold gives the entries' type.
subroutine from_function(fill, mold, shape, a, stat, errmsg, points, context)
  procedure(filler) :: fill
  intent(in) :: mold
  integer, intent(in) :: shape(:)
  type(tow_operator), intent(out) :: a
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  real(c_double), target, optional, intent(in) :: points(:, :)
  type(tow_context), optional, intent(in) :: context
  type(c_funptr) :: relay
  type(c_ptr) :: data
  type(tow_array) :: entry
  entry = view(mold)
  call relay_for(fill, relay, data)
  call from_relay(relay, data, shape, entry%dtype, a, stat, errmsg, points, context)
end subroutine from_function

recursive subroutine matmul_1(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    trans_a)
  type(tow_operator), intent(in) :: a
  target :: b(:), c(:)
  intent(in) :: b
  intent(inout) :: c
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans_a
  call tow_matmul(a, view(b), view(c), stat, errmsg, context, device, check, stream, progress, &
    trans_a)
end subroutine matmul_1

recursive subroutine solve_1(a, b, x, stat, errmsg, context, device, precision, check, stream, &
    progress, assume_a, triangle, tolerance, method)
  type(tow_operator), intent(in) :: a
  target :: b(:), x(:)
  intent(in) :: b
  intent(inout) :: x
  include "towline_options.inc"
  class(*), optional, intent(in) :: tolerance
  character(len=*), optional, intent(in) :: method
  call tow_solve(a, view(b), view(x), stat, errmsg, context, device, precision, check, stream, &
    progress, assume_a, triangle, tolerance, method)
end subroutine solve_1

recursive subroutine matmul_2(a, b, c, stat, errmsg, context, device, check, stream, progress, &
    trans_a)
  type(tow_operator), intent(in) :: a
  target :: b(:, :), c(:, :)
  intent(in) :: b
  intent(inout) :: c
  include "towline_operation.inc"
  character(len=*), optional, intent(in) :: trans_a
  call tow_matmul(a, view(b), view(c), stat, errmsg, context, device, check, stream, progress, &
    trans_a)
end subroutine matmul_2

recursive subroutine solve_2(a, b, x, stat, errmsg, context, device, precision, check, stream, &
    progress, assume_a, triangle, tolerance, method)
  type(tow_operator), intent(in) :: a
  target :: b(:, :), x(:, :)
  intent(in) :: b
  intent(inout) :: x
  include "towline_options.inc"
  class(*), optional, intent(in) :: tolerance
  character(len=*), optional, intent(in) :: method
  call tow_solve(a, view(b), view(x), stat, errmsg, context, device, precision, check, stream, &
    progress, assume_a, triangle, tolerance, method)
end subroutine solve_2

recursive subroutine copy_2(source, destination, stat, errmsg, context, device, check, stream, &
    progress, rows, columns)
  type(tow_operator), intent(in) :: source
  target :: destination(:, :)
  intent(inout) :: destination
  include "towline_operation.inc"
  integer, target, optional, intent(in) :: rows(:), columns(:)
  call tow_copy(source, view(destination), stat, errmsg, context, device, check, stream, progress, &
    rows, columns)
end subroutine copy_2
