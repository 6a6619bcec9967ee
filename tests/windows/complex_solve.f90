! Factors and solves a random complex matrix, and prints the best time of each way.
! Usage: complex_solve DEVICE ORDER. It builds on Linux too, for comparison.
program complex_solve
  use, intrinsic :: iso_fortran_env, only: dp => real64, int64
  use towline, only: tow_allocate, tow_array, tow_complex128, tow_copy, tow_factor, &
    tow_factorization, tow_free, tow_last_report, tow_release, tow_report, tow_solve
  implicit none (type, external)
  character(len=14), parameter :: ways(3) = ["factor        ", "solve         ", "solve resident"]
  complex(dp), allocatable :: a(:, :), b(:), x(:)
  real(dp), allocatable :: parts(:, :)
  type(tow_array) :: resident
  character(len=16) :: device, order
  real(dp) :: norm
  integer :: n, column

  call get_command_argument(1, device)
  call get_command_argument(2, order)
  read (order, *) n
  allocate (a(n, n), b(n), x(n), parts(n, 2))
  norm = 0
  do column = 0, n
    call random_number(parts)
    x = cmplx(parts(:, 1) - 0.5_dp, parts(:, 2) - 0.5_dp, dp)
    if (column == 0) b = x
    if (column > 0) a(:, column) = x
    norm = max(norm, sum(abs(parts - 0.5_dp)))
  end do
  call measure(1)
  call measure(2)
  if (device == "cpu") stop
  call tow_allocate(resident, [n, n], tow_complex128, device=device)
  call tow_copy(a, resident)
  call measure(3)
  call tow_free(resident)

contains

  subroutine measure(way)
    integer, intent(in) :: way
    type(tow_factorization) :: lu
    type(tow_report) :: report
    integer(int64) :: start, finish, rate
    real(dp) :: best, ratio
    integer :: round
    best = huge(best)
    do round = 1, 4
      x = 0
      call system_clock(start, rate)
      if (way == 1) then
        call tow_factor(a, lu, device=device)
        call tow_solve(lu, b, x)
      else if (way == 2) then
        call tow_solve(a, b, x, device=device)
      else
        call tow_solve(resident, b, x, device=device)
      end if
      call system_clock(finish)
      report = tow_last_report()
      if (way == 1) call tow_release(lu)
      best = min(best, real(finish - start, dp) / real(rate, dp))
    end do
    ratio = sum(abs(b - matmul(a, x))) / (norm * sum(abs(x)) * sqrt(real(n, dp)) * epsilon(norm))
    print "(a,' on ',a,': ',f9.1,' ms, backward error ',es8.1,' sqrt(n) eps')", &
      ways(way), trim(report%device), 1000 * best, ratio
    if (.not. ratio < 30) stop 1
  end subroutine measure
end program complex_solve
