! tow_arg for each element type. Private to the towline module.
!
! An argument outlives the function that makes it, so its array must not be a compiler's temporary.
! A pointer dummy makes the compiler insist on a target, and bind(c) makes gfortran 12 pass sections
! such as d%y rightly. Such a dummy needs its type spelt out; the rest is in towline_argument.inc.
module towline_float32_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use towline_c, only: dtype => tow_float32
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit real(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_float32_arguments

module towline_float64_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use towline_c, only: dtype => tow_float64
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit real(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    real(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_float64_arguments

module towline_complex64_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_float_complex
  use towline_c, only: dtype => tow_complex64
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit complex(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_complex64_arguments

module towline_complex128_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_double_complex
  use towline_c, only: dtype => tow_complex128
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit complex(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    complex(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_complex128_arguments

module towline_int32_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_int32_t
  use towline_c, only: dtype => tow_int32
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit integer(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_int32_arguments

module towline_int64_arguments
  use, intrinsic :: iso_c_binding, only: wp => c_int64_t
  use towline_c, only: dtype => tow_int64
  use towline_core
  use towline_formulas, only: array_argument, default_int, scalar_argument, tow_argument
  implicit integer(wp) (a-z)
  private
  public :: tow_arg

  interface tow_arg
    module procedure argument_0, argument_1, argument_2, argument_3
  end interface tow_arg

contains

  include "towline_argument.inc"

  type(tow_argument) function argument_1(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_1 = array_argument(view_1(a), axis)
  end function argument_1

  type(tow_argument) function argument_2(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_2 = array_argument(view_2(a), axis)
  end function argument_2

  type(tow_argument) function argument_3(a, axis) bind(c, name="")
    integer(wp), pointer, intent(in) :: a(:, :, :)
    integer(default_int), optional, intent(in) :: axis
    if (associated(a)) argument_3 = array_argument(view_3(a), axis)
  end function argument_3
end module towline_int64_arguments
