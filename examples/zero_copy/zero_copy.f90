! Two ways to ordinary Fortran arrays that the GPU reads directly, with no staging copy on the host.
! The same program runs where there is no GPU.
program zero_copy
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use towline, only: tow_allocate, tow_free, tow_last_report, tow_pin, tow_report, tow_solve, &
    tow_unpin
  implicit none (type, external)

  integer, parameter :: n = 1024
  real(dp), pointer :: allocated_by_towline(:, :)
  real(dp) :: declared_as_usual(n, n)

  call random_init(repeatable=.true., image_distinct=.false.)

  call tow_allocate(allocated_by_towline, [n, n])
  call fill_and_solve("allocated pinned", allocated_by_towline)
  call tow_free(allocated_by_towline)

  call tow_pin(declared_as_usual)
  call fill_and_solve("pinned in place", declared_as_usual)
  call tow_unpin(declared_as_usual)

contains

  ! Needs no attribute and no flag: Towline recognises pinned memory by its address.
  subroutine fill_and_solve(label, a)
    character(len=*), intent(in) :: label
    real(dp), intent(out) :: a(:, :)
    real(dp) :: x(n), error
    type(tow_report) :: report

    call random_number(a)
    call tow_solve(a, sum(a, dim=2), x)
    report = tow_last_report()
    error = maxval(abs(x - 1))
    print "(4a,es7.1,3a)", label, ": ", trim(report%device), ", error ", error, " (", &
      trim(report%reason), ")"
    if (.not. all(abs(x - 1) < 1e-7_dp)) error stop "wrong answer"
  end subroutine fill_and_solve
end program zero_copy
