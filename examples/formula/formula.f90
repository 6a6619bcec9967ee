! Squares an array in place, and fills a matrix from a Green's function.
program formula
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use towline, only: tow_arg, tow_evaluate
  implicit none (type, external)

  integer, parameter :: n = 1000
  complex(dp), target :: z(3)
  complex(dp), allocatable, target :: g(:, :)
  real(dp), target :: x(n), y(n)

  z = [(1, 1), (2, 0), (0, 3)]
  call tow_evaluate("z = z**2", "z", [tow_arg(z)])
  print "(6f6.1)", z

  call random_number(x)
  call random_number(y)
  allocate (g(n, n))
  call tow_evaluate("r = hypot(x - xt, y - yt); g = where(r > 0, exp(-1j*k*r)/r, 0)", &
    "g, x, xt, y, yt, k", [tow_arg(g), tow_arg(x), tow_arg(x, axis=2), tow_arg(y), tow_arg(y, &
    axis=2), tow_arg(2.0_dp)])
  print "(2f10.4)", g(1, 2)
end program formula
