! Views of Fortran arrays. The including module sets dtype, and its implicit statement gives the
! element type to every argument that has no type here.
private
public :: view

interface view
  module procedure view_0, view_1, view_2, view_3
end interface view

contains

type(tow_array) function view_0(a) result(array)
  target :: a
  intent(in) :: a
  array = scalar(c_loc(a), dtype)
end function view_0

type(tow_array) function view_1(a) result(array)
  target :: a(:)
  intent(in) :: a
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  array%data = c_loc(a(1))
  if (array%shape(1) > 1) array%strides(1) = offset(array, c_loc(a(2)))
end function view_1

type(tow_array) function view_2(a) result(array)
  target :: a(:, :)
  intent(in) :: a
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  array%data = c_loc(a(1, 1))
  if (array%shape(1) > 1) array%strides(1) = offset(array, c_loc(a(2, 1)))
  if (array%shape(2) > 1) array%strides(2) = offset(array, c_loc(a(1, 2)))
end function view_2

type(tow_array) function view_3(a) result(array)
  target :: a(:, :, :)
  intent(in) :: a
  array = shaped(dtype, shape(a, c_int64_t))
  if (size(a, kind=c_int64_t) == 0) return
  array%data = c_loc(a(1, 1, 1))
  if (array%shape(1) > 1) array%strides(1) = offset(array, c_loc(a(2, 1, 1)))
  if (array%shape(2) > 1) array%strides(2) = offset(array, c_loc(a(1, 2, 1)))
  if (array%shape(3) > 1) array%strides(3) = offset(array, c_loc(a(1, 1, 2)))
end function view_3
