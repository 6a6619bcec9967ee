! Each operation on each element type, judged by its backward error.
module types_tests
  use checks
  use towline
  implicit none (type, external)
  private
  public :: tests

contains

  subroutine tests()
    call float32("float32", tow_float32)
    call float64("float64", tow_float64)
    call complex64("complex64", tow_complex64)
    call complex128("complex128", tow_complex128)
  end subroutine tests

  subroutine expect_solution(a, b, x, eps, behaviour)
    complex(dp), intent(in) :: a(:, :), b(:, :), x(:, :)
    real(dp), intent(in) :: eps
    character(len=*), intent(in) :: behaviour
    call expect(tow_ok, behaviour)
    call check(backward_ratio(a, b, x, eps) < 30, behaviour)
  end subroutine expect_solution

  subroutine float32(name, dtype)
    use, intrinsic :: iso_fortran_env, only: wp => real32
    implicit real(wp) (a-z)
    include "types.inc"
  end subroutine float32

  subroutine float64(name, dtype)
    use, intrinsic :: iso_fortran_env, only: wp => real64
    implicit real(wp) (a-z)
    include "types.inc"
  end subroutine float64

  subroutine complex64(name, dtype)
    use, intrinsic :: iso_fortran_env, only: wp => real32
    implicit complex(wp) (a-z)
    include "types.inc"
  end subroutine complex64

  subroutine complex128(name, dtype)
    use, intrinsic :: iso_fortran_env, only: wp => real64
    implicit complex(wp) (a-z)
    include "types.inc"
  end subroutine complex128
end module types_tests

program types
  use checks, only: on_each_device, summarize
  use types_tests, only: tests
  implicit none (type, external)
  call on_each_device(tests)
  call summarize()
end program types
