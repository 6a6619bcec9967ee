! The procedures that take Fortran arrays. The including module sets wp and dtype, and its implicit
! statement gives the element type to every argument that has no type here.
!
! Each passes views of its arguments on. They are targets of assumed shape, so a view describes
! the caller's own memory, sections included, and lasts until the procedure returns.
private
public :: tow_solve, tow_factor, tow_slogdet, tow_allocate, tow_free, tow_pin, tow_unpin, tow_copy

interface tow_solve
  module procedure solve_1, solve_2, solve_array_1, solve_array_2, solve_lu_1, solve_lu_2
  module procedure solve_stack_2, solve_stack_3, solve_one_3, solve_lu_3
end interface tow_solve
interface tow_factor
  module procedure factor, factor_stack
end interface tow_factor
interface tow_slogdet
  module procedure slogdet, slogdet_stack
end interface tow_slogdet
interface tow_allocate
  module procedure allocate_1, allocate_2, allocate_3
end interface tow_allocate
interface tow_free
  module procedure free_1, free_2, free_3
end interface tow_free
interface tow_pin
  module procedure pin_1, pin_2, pin_3
end interface tow_pin
interface tow_unpin
  module procedure unpin_1, unpin_2, unpin_3
end interface tow_unpin
interface tow_copy
  module procedure copy_from_1, copy_from_2, copy_from_3, copy_to_1, copy_to_2, copy_to_3
end interface tow_copy

contains

subroutine solve_1(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, stream, &
    progress, assume_a, triangle)
  target :: a(:, :), b(:), x(:)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  call tow_solve(view(a), view(b), view(x), stat, errmsg, context, device, precision, &
    overwrite_a, check, stream, progress, assume_a=assume_a, triangle=triangle)
end subroutine solve_1

subroutine solve_2(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, stream, &
    progress, assume_a, triangle)
  target :: a(:, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  call tow_solve(view(a), view(b), view(x), stat, errmsg, context, device, precision, &
    overwrite_a, check, stream, progress, assume_a=assume_a, triangle=triangle)
end subroutine solve_2

subroutine solve_array_1(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
    stream, progress, assume_a, triangle)
  type(tow_array), target :: a
  target :: b(:), x(:)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  call tow_solve(a, view(b), view(x), stat, errmsg, context, device, precision, overwrite_a, &
    check, stream, progress, assume_a=assume_a, triangle=triangle)
end subroutine solve_array_1

subroutine solve_array_2(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
    stream, progress, assume_a, triangle)
  type(tow_array), target :: a
  target :: b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  call tow_solve(a, view(b), view(x), stat, errmsg, context, device, precision, overwrite_a, &
    check, stream, progress, assume_a=assume_a, triangle=triangle)
end subroutine solve_array_2

! Without overwrite_a: the factorization could borrow a, which may be the compiler's temporary.
subroutine factor(a, lu, stat, errmsg, context, device, precision, check, stream, progress, &
    assume_a, triangle)
  target :: a(:, :)
  intent(in) :: a
  type(tow_factorization), intent(out) :: lu
  include "towline_options.inc"
  call tow_factor(view(a), lu, stat, errmsg, context, device, precision, .false., check, stream, &
    progress, assume_a=assume_a, triangle=triangle)
end subroutine factor

recursive subroutine solve_lu_1(lu, b, x, stat, errmsg, trans, check, stream, progress, tolerance)
  type(tow_factorization), intent(in) :: lu
  target :: b(:), x(:)
  intent(in) :: b
  intent(inout) :: x
  character(len=*), optional, intent(in) :: trans, check
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  integer(c_intptr_t), optional, intent(in) :: stream
  procedure(tow_progress), optional :: progress
  class(*), optional, intent(in) :: tolerance
  call tow_solve(lu, view(b), view(x), stat, errmsg, trans, check, stream, progress, &
    tolerance=tolerance)
end subroutine solve_lu_1

recursive subroutine solve_lu_2(lu, b, x, stat, errmsg, trans, check, stream, progress, status, &
    tolerance)
  type(tow_factorization), intent(in) :: lu
  target :: b(:, :), x(:, :)
  intent(in) :: b
  intent(inout) :: x
  character(len=*), optional, intent(in) :: trans, check
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  integer(c_intptr_t), optional, intent(in) :: stream
  procedure(tow_progress), optional :: progress
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  class(*), optional, intent(in) :: tolerance
  call tow_solve(lu, view(b), view(x), stat, errmsg, trans, check, stream, progress, status, &
    tolerance)
end subroutine solve_lu_2

subroutine slogdet(lu, sign, logabsdet, stat, errmsg)
  type(tow_factorization), intent(in) :: lu
  target :: sign
  intent(inout) :: sign
  real(wp), target, intent(inout) :: logabsdet
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  call tow_slogdet(lu, view(sign), view(logabsdet), stat, errmsg)
end subroutine slogdet

! Stacks, whose last axis counts the systems.

subroutine solve_stack_2(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
    stream, progress, status, assume_a, triangle)
  target :: a(:, :, :), b(:, :), x(:, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_solve(view(a), view(b), view(x), stat, errmsg, context, device, precision, &
    overwrite_a, check, stream, progress, status, assume_a, triangle)
end subroutine solve_stack_2

subroutine solve_stack_3(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
    stream, progress, status, assume_a, triangle)
  target :: a(:, :, :), b(:, :, :), x(:, :, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_solve(view(a), view(b), view(x), stat, errmsg, context, device, precision, &
    overwrite_a, check, stream, progress, status, assume_a, triangle)
end subroutine solve_stack_3

subroutine solve_one_3(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
    stream, progress, status, assume_a, triangle)
  target :: a(:, :), b(:, :, :), x(:, :, :)
  intent(in) :: a, b
  intent(inout) :: x
  include "towline_options.inc"
  logical, optional, intent(in) :: overwrite_a
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_solve(view(a), view(b), view(x), stat, errmsg, context, device, precision, &
    overwrite_a, check, stream, progress, status, assume_a, triangle)
end subroutine solve_one_3

subroutine factor_stack(a, lu, stat, errmsg, context, device, precision, check, stream, progress, &
    status, assume_a, triangle)
  target :: a(:, :, :)
  intent(in) :: a
  type(tow_factorization), intent(out) :: lu
  include "towline_options.inc"
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  call tow_factor(view(a), lu, stat, errmsg, context, device, precision, .false., check, stream, &
    progress, status, assume_a, triangle)
end subroutine factor_stack

recursive subroutine solve_lu_3(lu, b, x, stat, errmsg, trans, check, stream, progress, status, &
    tolerance)
  type(tow_factorization), intent(in) :: lu
  target :: b(:, :, :), x(:, :, :)
  intent(in) :: b
  intent(inout) :: x
  character(len=*), optional, intent(in) :: trans, check
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  integer(c_intptr_t), optional, intent(in) :: stream
  procedure(tow_progress), optional :: progress
  integer(c_int32_t), target, optional, intent(inout) :: status(:)
  class(*), optional, intent(in) :: tolerance
  call tow_solve(lu, view(b), view(x), stat, errmsg, trans, check, stream, progress, status, &
    tolerance)
end subroutine solve_lu_3

subroutine slogdet_stack(lu, sign, logabsdet, stat, errmsg)
  type(tow_factorization), intent(in) :: lu
  target :: sign(:)
  intent(inout) :: sign
  real(wp), target, intent(inout) :: logabsdet(:)
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  call tow_slogdet(lu, view(sign), view(logabsdet), stat, errmsg)
end subroutine slogdet_stack

subroutine allocate_1(array, shape, stat, errmsg, context, device, memory)
  pointer :: array(:)
  intent(out) :: array
  integer, intent(in) :: shape(:)
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  character(len=*), optional, intent(in) :: device, memory
  type(c_ptr) :: data
  data = host_memory(dtype, 1, shape, stat, errmsg, context, device, memory)
  nullify (array)
  if (c_associated(data)) call c_f_pointer(data, array, shape(:1))
end subroutine allocate_1

subroutine allocate_2(array, shape, stat, errmsg, context, device, memory)
  pointer :: array(:, :)
  intent(out) :: array
  integer, intent(in) :: shape(:)
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  character(len=*), optional, intent(in) :: device, memory
  type(c_ptr) :: data
  data = host_memory(dtype, 2, shape, stat, errmsg, context, device, memory)
  nullify (array)
  if (c_associated(data)) call c_f_pointer(data, array, shape(:2))
end subroutine allocate_2

subroutine allocate_3(array, shape, stat, errmsg, context, device, memory)
  pointer :: array(:, :, :)
  intent(out) :: array
  integer, intent(in) :: shape(:)
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  character(len=*), optional, intent(in) :: device, memory
  type(c_ptr) :: data
  data = host_memory(dtype, 3, shape, stat, errmsg, context, device, memory)
  nullify (array)
  if (c_associated(data)) call c_f_pointer(data, array, shape(:3))
end subroutine allocate_3

subroutine free_1(array, stat, errmsg)
  pointer :: array(:)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  if (present(stat)) stat = 0
  if (.not. associated(array)) return
  if (freed(c_loc(array), stat, errmsg)) nullify (array)
end subroutine free_1

subroutine free_2(array, stat, errmsg)
  pointer :: array(:, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  if (present(stat)) stat = 0
  if (.not. associated(array)) return
  if (freed(c_loc(array), stat, errmsg)) nullify (array)
end subroutine free_2

subroutine free_3(array, stat, errmsg)
  pointer :: array(:, :, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  if (present(stat)) stat = 0
  if (.not. associated(array)) return
  if (freed(c_loc(array), stat, errmsg)) nullify (array)
end subroutine free_3

! intent(inout) keeps expressions out: their temporaries would be freed while pinned.
subroutine pin_1(array, stat, errmsg, context)
  target :: array(:)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  call pin(view(array), stat, errmsg, context)
end subroutine pin_1

subroutine pin_2(array, stat, errmsg, context)
  target :: array(:, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  call pin(view(array), stat, errmsg, context)
end subroutine pin_2

subroutine pin_3(array, stat, errmsg, context)
  target :: array(:, :, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  call pin(view(array), stat, errmsg, context)
end subroutine pin_3

subroutine unpin_1(array, stat, errmsg)
  target :: array(:)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  call finish(c_tow_unpin(view(array)), stat, errmsg)
end subroutine unpin_1

subroutine unpin_2(array, stat, errmsg)
  target :: array(:, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  call finish(c_tow_unpin(view(array)), stat, errmsg)
end subroutine unpin_2

subroutine unpin_3(array, stat, errmsg)
  target :: array(:, :, :)
  intent(inout) :: array
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  call finish(c_tow_unpin(view(array)), stat, errmsg)
end subroutine unpin_3

subroutine copy_from_1(source, destination, stat, errmsg, context, stream)
  target :: source(:)
  intent(in) :: source
  type(tow_array), target, intent(in) :: destination
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(view(source), destination, stat, errmsg, context, stream)
end subroutine copy_from_1

subroutine copy_from_2(source, destination, stat, errmsg, context, stream)
  target :: source(:, :)
  intent(in) :: source
  type(tow_array), target, intent(in) :: destination
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(view(source), destination, stat, errmsg, context, stream)
end subroutine copy_from_2

subroutine copy_from_3(source, destination, stat, errmsg, context, stream)
  target :: source(:, :, :)
  intent(in) :: source
  type(tow_array), target, intent(in) :: destination
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(view(source), destination, stat, errmsg, context, stream)
end subroutine copy_from_3

subroutine copy_to_1(source, destination, stat, errmsg, context, stream)
  target :: destination(:)
  intent(inout) :: destination
  type(tow_array), target, intent(in) :: source
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(source, view(destination), stat, errmsg, context, stream)
end subroutine copy_to_1

subroutine copy_to_2(source, destination, stat, errmsg, context, stream)
  target :: destination(:, :)
  intent(inout) :: destination
  type(tow_array), target, intent(in) :: source
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(source, view(destination), stat, errmsg, context, stream)
end subroutine copy_to_2

subroutine copy_to_3(source, destination, stat, errmsg, context, stream)
  target :: destination(:, :, :)
  intent(inout) :: destination
  type(tow_array), target, intent(in) :: source
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  integer(c_intptr_t), optional, intent(in) :: stream
  call tow_copy(source, view(destination), stat, errmsg, context, stream)
end subroutine copy_to_3
