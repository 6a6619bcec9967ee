program solve
  use towline, only: tow_solve, tow_version
  implicit none
  real :: x(2)
  call tow_solve(reshape([2.0, 0.0, 1.0, 4.0], [2, 2]), [4.0, 8.0], x)
  print "(a,2f4.1)", tow_version(), x
end program solve
