! Solves the cylinder's scattering problem, and compares its cross section with the exact one.
! Usage: example_scattering [n ka [file for the cross section]]
program scattering
  use, intrinsic :: iso_fortran_env, only: error_unit
  use cylinder, only: cross_section, dp, exact_cross_section, excitation, fill_impedances, pi
  use towline, only: tow_last_report, tow_report, tow_solve
  implicit none (type, external)

  integer :: i, n, unit, status
  real(dp), parameter :: degrees(*) = [(i / 4.0_dp, i = 0, 720)], angles(*) = degrees * pi / 180
  real(dp) :: ka, section(size(angles)), error
  complex(dp), allocatable :: z(:, :), current(:)
  character(len=4096) :: argument(3)
  type(tow_report) :: report

  argument = [character(len=4096) :: "512", "16", ""]
  do i = 1, min(command_argument_count(), 3)
    call get_command_argument(i, argument(i))
  end do
  read (argument(:2), *, iostat=status) n, ka
  if (status /= 0) call fail("usage: example_scattering [n ka [file]]")
  if (.not. (ka >= 1e-6_dp .and. 2 * ka <= n)) call fail("ka must be from 1e-6 to n / 2")

  allocate (current(n))
  allocate (z(n, n), stat=status)
  if (status /= 0) call fail("the matrix does not fit in memory: choose a smaller n")
  call fill_impedances(z, ka)
  call tow_solve(z, excitation(n, ka), current)
  report = tow_last_report()

  section = [(cross_section(current, ka, angles(i)), i = 1, size(angles))]
  error = maxval(abs(section / exact_cross_section(ka, angles) - 1))
  print "(a,i0,a,g0.4,5a,i0,a,es7.1)", "Fortran: n = ", n, ", ka = ", ka, ": ", &
    trim(report%device), ", ", trim(report%method), ", ", nint(1000 * report%seconds), &
    " ms; largest relative error ", error
  print "(9x,a)", trim(report%reason)

  if (argument(3) /= "") then
    open (newunit=unit, file=argument(3), action="write", status="replace")
    write (unit, "(f6.2,es24.15)") (degrees(i), section(i), i = 1, size(angles))
    close (unit)
  end if
  if (.not. error <= 1e-3_dp) call fail("The error is above 0.1%: choose a larger n.")

contains

  subroutine fail(message)
    character(len=*), intent(in) :: message
    write (error_unit, "(a)") message
    stop 1, quiet=.true.
  end subroutine fail
end program scattering
