! What tow_arg does for every element type. The including module sets wp and dtype, and its implicit
! statement gives the element type to every argument that has no type here.

! `next` holds the addresses of the elements that follow the first along each axis.
type(tow_array) function borrowed(extents, first, next) result(array)
  integer(c_int64_t), intent(in) :: extents(:)
  type(c_ptr), target, intent(in) :: first, next(:)
  integer :: axis
  array = shaped(dtype, extents)
  array%data = first
  do axis = 1, size(next)
    array%strides(axis) = offset(array, next(axis))
  end do
end function borrowed

type(tow_argument) function argument_0(a) result(argument)
  intent(in) :: a
  dimension :: copies(4)
  copies = a
  argument = scalar_argument(transfer(copies, 0.0_c_double, 2), dtype)
end function argument_0

type(tow_array) function view_1(a) result(array)
  pointer :: a(:)
  intent(in) :: a
  integer(c_int64_t) :: i(1), j(1)
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  i = lbound(a, kind=c_int64_t)
  j = min(i + 1, ubound(a, kind=c_int64_t))
  array = borrowed(shape(a, c_int64_t), c_loc(a(i(1))), [c_loc(a(j(1)))])
end function view_1

type(tow_array) function view_2(a) result(array)
  pointer :: a(:, :)
  intent(in) :: a
  integer(c_int64_t) :: i(2), j(2)
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  i = lbound(a, kind=c_int64_t)
  j = min(i + 1, ubound(a, kind=c_int64_t))
  array = borrowed(shape(a, c_int64_t), c_loc(a(i(1), i(2))), &
    [c_loc(a(j(1), i(2))), c_loc(a(i(1), j(2)))])
end function view_2

type(tow_array) function view_3(a) result(array)
  pointer :: a(:, :, :)
  intent(in) :: a
  integer(c_int64_t) :: i(3), j(3)
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  i = lbound(a, kind=c_int64_t)
  j = min(i + 1, ubound(a, kind=c_int64_t))
  array = borrowed(shape(a, c_int64_t), c_loc(a(i(1), i(2), i(3))), &
    [c_loc(a(j(1), i(2), i(3))), c_loc(a(i(1), j(2), i(3))), c_loc(a(i(1), i(2), j(3)))])
end function view_3
