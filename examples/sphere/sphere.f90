! Finds the radar cross section of a conducting sphere, for one wave and for a monostatic sweep, and
! compares it with Mie's.
! Usage: example_sphere [n [ka [file for the cross sections [file for the sweep [method]]]]]
program conducting_sphere
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
  use efie, only: backscatter, cross_sections, excitation, impedance, plane_waves
  use mie, only: exact_cross_sections, largest_error
  use surfaces, only: dp, pi, sphere, surface
  use towline, only: tow_factor, tow_factorization, tow_factorization_describe, tow_last_report, &
    tow_operator, tow_release, tow_report, tow_solve
  implicit none (type, external)

  integer :: i, n, status
  real(dp), parameter :: degrees(*) = [(i / 2.0_dp, i = 0, 360)], theta(*) = degrees * pi / 180
  real(dp), parameter :: incidences(*) = [(i, i = 0, 359)], tolerance = 1e-6_dp
  real(dp) :: ka, sections(size(theta), 2), exact(size(theta), 2), sweep(size(incidences), 1)
  real(dp) :: errors(2), residuals(2)
  complex(dp), allocatable :: voltage(:), current(:), voltages(:, :), currents(:, :)
  character(len=4096) :: argument(5)
  integer(int64) :: start, nbytes
  type(surface) :: body
  type(tow_operator) :: z
  type(tow_factorization) :: lu
  type(tow_report) :: report

  argument = [character(len=4096) :: "1920", "2", "", "", "auto"]
  do i = 1, min(command_argument_count(), size(argument))
    call get_command_argument(i, argument(i))
  end do
  read (argument(:2), *, iostat=status) n, ka
  if (status /= 0) call fail("usage: example_sphere [n [ka [file [file [method]]]]]")
  if (n < 1 .or. n > 9999999) call fail("n must be from 1 to 9999999")
  if (.not. ka >= 0.01_dp) call fail("This equation loses its accuracy below ka = 0.01.")

  print "(a)", "Conducting sphere, from Fortran"
  call system_clock(start)
  body = sphere(n)
  n = size(body%length)
  call end_step("mesh")
  if (ka * maxval(body%length) > pi / 2) call fail("An edge is over 0.25 wavelengths: use more.")

  z = impedance(body, ka)
  call end_step("tables")
  ! With a tolerance, and the points that z holds, Towline may compress it.
  call tow_factor(z, lu, tolerance=tolerance, method=argument(5))
  report = tow_last_report()
  call tow_release(z)
  call end_step("fill and factor")

  voltage = excitation(body, ka)
  allocate (current, mold=voltage)
  call tow_solve(lu, voltage, current)
  residuals(1) = latest_residual()
  call end_step("one wave")
  sections = cross_sections(body, ka, current, theta)
  call end_step("far field")

  voltages = plane_waves(body, ka, incidences * pi / 180)
  allocate (currents, mold=voltages)
  call tow_solve(lu, voltages, currents)
  residuals(2) = latest_residual()
  sweep(:, 1) = backscatter(ka, voltages, currents)
  call end_step("360 more waves")
  call tow_factorization_describe(lu, nbytes=nbytes)
  call tow_release(lu)

  exact = exact_cross_sections(ka, theta)
  errors = [largest_error(sections, exact), &
    largest_error(sweep, spread(exact(size(theta), :1), 1, size(sweep)))]
  print "(2x,i0,6a)", n, " unknowns: ", trim(report%device), ", ", trim(report%method), "; ", &
    trim(report%reason)
  print "(2x,a,i0,2(a,es7.1))", "factors of ", nint(nbytes / 1e6_dp), " MB; residual ", &
    residuals(1), ", and in the sweep ", residuals(2)
  print "(2x,2(a,f6.3),a)", "largest error against Mie's series", errors(1), &
    " dB, and in the sweep", errors(2), " dB"
  call save_table(argument(3), degrees, sections)
  call save_table(argument(4), incidences, sweep)
  if (any(errors > 0.25_dp)) call fail("The error is above 0.25 dB: choose a larger n.")

contains

  subroutine end_step(name)
    character(len=*), intent(in) :: name
    integer(int64) :: now, rate
    call system_clock(now, rate)
    print "(2x,a,t19,f8.3,a)", name, real(now - start, dp) / rate, " s"
    start = now
  end subroutine end_step

  real(dp) function latest_residual()
    type(tow_report) :: latest
    latest = tow_last_report()
    latest_residual = latest%residual
  end function latest_residual

  subroutine save_table(path, angles, values)
    character(len=*), intent(in) :: path
    real(dp), intent(in) :: angles(:), values(:, :)
    integer :: row, unit
    if (path == "") return
    open (newunit=unit, file=path, action="write", status="replace")
    do row = 1, size(angles)
      write (unit, "(f6.2,*(es24.15))") angles(row), values(row, :)
    end do
    close (unit)
  end subroutine save_table

  subroutine fail(message)
    character(len=*), intent(in) :: message
    write (error_unit, "(a)") message
    stop 1, quiet=.true.
  end subroutine fail
end program conducting_sphere
