! Fills a matrix and calls zgesv, several times. Prints each call's seconds and backward error.
! usage: bench_zgesv N NRHS CALLS
program time_zgesv
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none (type, external)

  interface
    subroutine zgesv(n, nrhs, a, lda, ipiv, b, ldb, info)
      import :: real64
      implicit none (type, external)
      integer, intent(in) :: n, nrhs, lda, ldb
      complex(real64), intent(inout) :: a(lda, n), b(ldb, nrhs)
      integer, intent(out) :: ipiv(n), info
    end subroutine zgesv
  end interface

  complex(real64), allocatable :: original(:, :), a(:, :), b(:, :), x(:, :)
  real(real64), allocatable :: parts(:, :)
  integer, allocatable :: pivots(:)
  integer(int64) :: start, finish, rate
  integer :: n, sides, calls, turn, j, info
  real(real64) :: norm

  n = argument(1)
  sides = argument(2)
  calls = argument(3)
  allocate (original(n, n), a(n, n), b(n, sides), x(n, sides), parts(n, 2), pivots(n))
  call random_init(repeatable=.true., image_distinct=.false.)
  norm = 0
  do j = 1, n
    call random_number(parts)
    original(:, j) = cmplx(parts(:, 1) - 0.5_real64, parts(:, 2) - 0.5_real64, real64)
    norm = max(norm, length(original(:, j)))
  end do
  b = 1

  do turn = 1, calls
    a = original
    x = b
    call system_clock(start, rate)
    call zgesv(n, sides, a, n, pivots, x, n, info)
    call system_clock(finish)
    if (info /= 0) error stop "zgesv failed"
    print "(2es12.4)", real(finish - start, real64) / rate, &
      length(b(:, sides) - matmul(original, x(:, sides))) / (norm * length(x(:, sides)))
  end do

contains

  integer function argument(place)
    integer, intent(in) :: place
    character(len=16) :: text

    call get_command_argument(place, text)
    read (text, *) argument
  end function argument

  real(real64) function length(vector)
    complex(real64), intent(in) :: vector(:)

    length = sum(sqrt(vector%re**2 + vector%im**2))
  end function length

end program time_zgesv
