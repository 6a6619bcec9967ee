program legacy
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  ! allow(external-procedure)
  external :: dgesv
  real(real64) :: a(2, 2) = reshape([2, 0, 1, 4], [2, 2]), b(2) = [4, 8]
  integer :: pivots(2), info

  call dgesv(2, 1, a, 2, pivots, b, 2, info)
  print "(f3.1, 1x, f3.1)", b
end program legacy
