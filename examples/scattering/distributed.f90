! The cylinder's scattering problem as one system, spread over MPI ranks.
! Usage: mpirun -n 4 mpi_scattering [n ka]
module impedances
  use cylinder, only: dp
  implicit none (type, external)
  private
  public :: first_column, fill

  complex(dp), allocatable :: first_column(:, :)

contains

  ! Towline asks each rank for the entries that it will hold.
  subroutine fill(rows, columns, entries, failed)
    integer, intent(in) :: rows(:), columns(:)
    complex(dp), intent(out) :: entries(:, :)
    logical, intent(inout) :: failed
    integer :: j
    do j = 1, size(columns)
      entries(:, j) = first_column(modulo(rows - columns(j), size(first_column)) + 1, 1)
    end do
    failed = .false.
  end subroutine fill
end module impedances

program distributed
  use cylinder, only: cross_section, dp, exact_cross_section, excitation, fill_impedances, pi
  use impedances, only: fill, first_column
  use mpi_f08, only: mpi_comm_rank, mpi_comm_world, mpi_finalize, mpi_init
  use towline, only: tow_last_report, tow_report
  use towline_mpi, only: tow_mpi_solve
  implicit none (type, external)

  integer :: i, n, rank, status
  real(dp), parameter :: angles(*) = [(i * pi / 180, i = 0, 180)]
  real(dp) :: ka, error
  complex(dp), allocatable :: current(:)
  character(len=64) :: argument(2)
  type(tow_report) :: report

  argument = [character(len=64) :: "4096", "100"]
  do i = 1, min(command_argument_count(), 2)
    call get_command_argument(i, argument(i))
  end do
  read (argument, *, iostat=status) n, ka
  if (status /= 0) error stop "usage: mpi_scattering [n ka]"
  if (.not. (ka >= 1e-6_dp .and. 2 * ka <= n)) error stop "ka must be from 1e-6 to n / 2"

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  allocate (first_column(n, 1), current(n))
  call fill_impedances(first_column, ka)
  call tow_mpi_solve(mpi_comm_world%mpi_val, n, fill, excitation(n, ka), current)
  report = tow_last_report()
  call mpi_finalize()

  if (rank == 0) then
    error = maxval(abs([(cross_section(current, ka, angles(i)), i = 1, size(angles))] / &
      exact_cross_section(ka, angles) - 1))
    print "(a,i0,a,g0.4,5a,i0,a,es7.1,/,a)", "n = ", n, ", ka = ", ka, ": ", trim(report%device), &
      ", ", trim(report%method), ", ", nint(1000 * report%seconds), &
      " ms; largest relative error ", error, trim(report%reason)
    if (.not. error <= 1e-3_dp) error stop "The error is above 0.1%: choose a larger n."
  end if
end program distributed
