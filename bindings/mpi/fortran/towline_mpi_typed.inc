! tow_mpi_solve for one element type. The including module sets wp and filler, and its
! implicit statement gives the element type to every argument that has no type here.
private
public :: tow_mpi_solve

type :: source
  procedure(filler), pointer, nopass :: fill => null()
  type(c_funptr) :: relay  ! as an argument, gfortran 12 would put the address in read-only data
end type source

interface tow_mpi_solve
  module procedure solve_1, solve_2
end interface tow_mpi_solve

contains

recursive integer(c_int32_t) function relay_fill(row_count, rows, column_count, columns, tile, &
    data) bind(c, name="") result(answer)
  integer(c_int64_t), value, intent(in) :: row_count, column_count
  integer(c_int64_t), intent(in) :: rows(row_count), columns(column_count)
  type(c_ptr), value, intent(in) :: tile, data
  pointer :: entries(:, :)
  type(source), pointer :: given
  logical :: failed
  call c_f_pointer(data, given)
  call c_f_pointer(tile, entries, [row_count, column_count])
  failed = .false.
  call given%fill(int(rows), int(columns), entries, failed)
  answer = merge(1_c_int32_t, 0_c_int32_t, failed)
end function relay_fill

recursive subroutine solve_1(comm, n, fill, b, x, stat, errmsg, context, device, check, progress)
  integer, intent(in) :: comm, n
  procedure(filler) :: fill
  target :: b(:), x(:)
  intent(in) :: b
  intent(inout) :: x
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  character(len=*), optional, intent(in) :: device, check
  procedure(tow_progress), optional :: progress
  type(source), target :: given
  given%fill => fill
  given%relay = c_funloc(relay_fill)
  call solve_views(comm, n, given%relay, c_loc(given), view(b), view(x), stat, &
    errmsg, context, device, check, progress)
end subroutine solve_1

recursive subroutine solve_2(comm, n, fill, b, x, stat, errmsg, context, device, check, progress)
  integer, intent(in) :: comm, n
  procedure(filler) :: fill
  target :: b(:, :), x(:, :)
  intent(in) :: b
  intent(inout) :: x
  integer, optional, intent(out) :: stat
  character(len=*), optional, intent(inout) :: errmsg
  type(tow_context), optional, intent(in) :: context
  character(len=*), optional, intent(in) :: device, check
  procedure(tow_progress), optional :: progress
  type(source), target :: given
  given%fill => fill
  given%relay = c_funloc(relay_fill)
  call solve_views(comm, n, given%relay, c_loc(given), view(b), view(x), stat, &
    errmsg, context, device, check, progress)
end subroutine solve_2
