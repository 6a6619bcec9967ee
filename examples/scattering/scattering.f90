! Solves the cylinder's scattering problem, and compares its cross section with the exact one.
! Usage: example_scattering [n ka [file for the cross section [--formula]]]
program scattering
  use, intrinsic :: iso_fortran_env, only: error_unit
  use cylinder, only: cross_section, dp, exact_cross_section, excitation, fill_impedances, &
    impedance_formula, pi
  use towline, only: tow_allocate, tow_arg, tow_array, tow_complex128, tow_device_count, &
    tow_evaluate, tow_free, tow_last_report, tow_report, tow_solve
  implicit none (type, external)

  integer :: i, n, unit, status, gpus
  real(dp), parameter :: degrees(*) = [(i / 4.0_dp, i = 0, 720)], angles(*) = degrees * pi / 180
  real(dp) :: ka, section(size(angles)), error
  complex(dp), allocatable, target :: z(:, :), current(:)
  character(len=4096) :: argument(4)
  type(tow_array) :: on_gpu
  type(tow_report) :: report

  argument = [character(len=4096) :: "512", "16", "", ""]
  do i = 1, min(command_argument_count(), 4)
    call get_command_argument(i, argument(i))
  end do
  read (argument(:2), *, iostat=status) n, ka
  if (status /= 0) call fail("usage: example_scattering [n ka [file [--formula]]]")
  if (.not. (ka >= 1e-6_dp .and. 2 * ka <= n)) call fail("ka must be from 1e-6 to n / 2")

  allocate (current(n))
  gpus = 0
  if (argument(4) == "--formula") gpus = tow_device_count()
  if (gpus > 0) then
    call tow_allocate(on_gpu, [n, n], tow_complex128)
    call tow_evaluate(impedance_formula, "z, n, ka", [tow_arg(on_gpu), tow_arg(n), tow_arg(ka)])
    call tow_solve(on_gpu, excitation(n, ka), current)
    call tow_free(on_gpu)
  else
    allocate (z(n, n), stat=status)
    if (status /= 0) call fail("the matrix does not fit in memory: choose a smaller n")
    if (argument(4) == "--formula") then
      call tow_evaluate(impedance_formula, "z, n, ka", [tow_arg(z), tow_arg(n), tow_arg(ka)])
    else
      call fill_impedances(z, ka)
    end if
    call tow_solve(z, excitation(n, ka), current)
  end if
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
