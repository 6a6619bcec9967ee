! Operators: matrices that are given by their entries. Private to the towline module.
!
! What runs a user's procedure is recursive, since that procedure may use another operator.
module towline_operators
  use towline_core
  use towline_formulas, only: tabulate, tow_argument
  use towline_solving, only: factorization_of, tow_factorization
  use towline_views, only: view
  implicit none
  private
  public :: tow_operator, tow_operator_from_formula, tow_operator_describe, tow_matmul, tow_solve, &
    tow_factor, tow_copy, tow_release, from_relay, operator_handle

  type :: tow_operator
    type(c_ptr), private :: handle = c_null_ptr
  end type tow_operator

  interface tow_matmul
    module procedure matmul_operator
  end interface tow_matmul
  interface tow_solve
    module procedure solve_operator
  end interface tow_solve
  interface tow_factor
    module procedure factor_operator
  end interface tow_factor
  interface tow_copy
    module procedure copy_operator
  end interface tow_copy
  interface tow_release
    module procedure release_operator
  end interface tow_release

contains

  type(c_ptr) function operator_handle(a)
    type(tow_operator), intent(in) :: a
    operator_handle = a%handle
  end function operator_handle

  ! Fortran has a column for each point, and C a row. Passed on unallocated, `by_rows` is absent.
  subroutine describe_unknowns(self, extents, points, by_rows)
    type(request), intent(inout) :: self
    integer, intent(in) :: extents(:)
    real(c_double), target, optional, intent(in) :: points(:, :)
    type(tow_array), allocatable, intent(out) :: by_rows
    character(len=100) :: problem
    problem = ""
    if (size(extents) /= 2) then
      write (problem, "(a,i0,a)") "shape has size ", size(extents), ", but must be [rows, columns]"
    else if (present(points)) then
      if (size(points, 1) < 1 .or. size(points, 1) > 3 .or. size(points, 2) /= extents(2)) then
        write (problem, "(3(a,i0),a)") "points is ", size(points, 1), " x ", size(points, 2), &
          ", but must be (1 to 3) x ", extents(2)
      end if
      by_rows = stack_first(view(points), vectors)
    end if
    if (problem /= "") self%refusal = trim(problem)
  end subroutine describe_unknowns

  subroutine tow_operator_from_formula(formula, names, arguments, shape, a, stat, errmsg, points, &
      dtype, context, stream)
    character(len=*), intent(in) :: formula, names
    type(tow_argument), target, intent(in) :: arguments(:)
    integer, intent(in) :: shape(:)
    type(tow_operator), intent(out) :: a
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    real(c_double), target, optional, intent(in) :: points(:, :)
    integer(c_int32_t), optional, intent(in) :: dtype
    type(tow_context), optional, intent(in) :: context
    integer(c_intptr_t), optional, intent(in) :: stream
    type(request), target :: self
    type(c_tow_named_array), target :: table(size(arguments))
    character(len=len(names) + 1, kind=c_char), target :: list
    type(tow_array), target, allocatable :: by_rows
    integer(c_int32_t) :: wanted
    wanted = 0
    if (present(dtype)) wanted = dtype
    call prepare(self, context, stream=stream)
    call tabulate(self, names, arguments, list, table)
    call describe_unknowns(self, shape, points, by_rows)
    if (refused(self, "operator", stat, errmsg)) return
    call finish(c_tow_operator_from_formula(self%context, trim(formula) // c_null_char, &
      size(table, kind=c_int32_t), table, int(shape(1), c_int64_t), int(shape(2), c_int64_t), &
      wanted, by_rows, a%handle, self%options), stat, errmsg)
  end subroutine tow_operator_from_formula

  subroutine from_relay(relay, data, shape, dtype, a, stat, errmsg, points, context)
    type(c_funptr), intent(in) :: relay
    type(c_ptr), target, intent(in) :: data
    integer, intent(in) :: shape(:)
    integer(c_int32_t), intent(in) :: dtype
    type(tow_operator), intent(out) :: a
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    real(c_double), target, optional, intent(in) :: points(:, :)
    type(tow_context), optional, intent(in) :: context
    type(request), target :: self
    type(tow_array), target, allocatable :: by_rows
    call prepare(self, context)
    call describe_unknowns(self, shape, points, by_rows)
    if (refused(self, "operator", stat, errmsg)) return
    call finish(c_tow_operator_from_function(self%context, relay, data, int(shape(1), c_int64_t), &
      int(shape(2), c_int64_t), dtype, by_rows, a%handle, self%options), stat, errmsg)
  end subroutine from_relay

  subroutine tow_operator_describe(a, shape, dtype, stat, errmsg)
    type(tow_operator), intent(in) :: a
    integer, optional, intent(out) :: shape(2)
    integer(c_int32_t), optional, intent(out) :: dtype
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_array) :: array
    call finish(c_tow_operator_describe(a%handle, array), stat, errmsg)
    if (present(shape)) shape = int(array%shape(:2))
    if (present(dtype)) dtype = array%dtype
  end subroutine tow_operator_describe

  recursive subroutine matmul_operator(a, b, c, stat, errmsg, context, device, check, stream, &
      progress, trans_a)
    type(tow_operator), intent(in) :: a
    type(tow_array), target, intent(in) :: b, c
    include "towline_operation.inc"
    character(len=*), optional, intent(in) :: trans_a
    type(request), target :: self
    integer(c_int32_t) :: op
    call prepare(self, context, device, check=check, stream=stream, progress=progress)
    call choose(self, "trans_a", trans_a, ["N", "T", "C"], op)
    if (refused(self, "matmul", stat, errmsg)) return
    call finish(c_tow_operator_matmul(self%context, op, a%handle, b, c, self%options), stat, errmsg)
  end subroutine matmul_operator

  recursive subroutine solve_operator(a, b, x, stat, errmsg, context, device, precision, check, &
      stream, progress, assume_a, triangle, tolerance, method)
    type(tow_operator), intent(in) :: a
    type(tow_array), target, intent(in) :: b, x
    include "towline_options.inc"
    class(*), optional, intent(in) :: tolerance
    character(len=*), optional, intent(in) :: method
    type(request), target :: self
    call prepare(self, context, device, precision, check=check, stream=stream, progress=progress, &
      assume_a=assume_a, triangle=triangle)
    call set_tolerance(self, tolerance, method)
    if (refused(self, "solve", stat, errmsg)) return
    call finish(c_tow_operator_solve(self%context, a%handle, b, x, self%options), stat, errmsg)
  end subroutine solve_operator

  recursive subroutine factor_operator(a, lu, stat, errmsg, context, device, precision, check, &
      stream, progress, assume_a, triangle, tolerance, method)
    type(tow_operator), intent(in) :: a
    type(tow_factorization), intent(out) :: lu
    include "towline_options.inc"
    class(*), optional, intent(in) :: tolerance
    character(len=*), optional, intent(in) :: method
    type(request), target :: self
    type(c_ptr) :: handle
    call prepare(self, context, device, precision, check=check, stream=stream, progress=progress, &
      assume_a=assume_a, triangle=triangle)
    call set_tolerance(self, tolerance, method)
    if (refused(self, "factor", stat, errmsg)) return
    call finish(c_tow_operator_factor(self%context, a%handle, handle, self%options), stat, errmsg)
    lu = factorization_of(handle)
  end subroutine factor_operator

  recursive subroutine copy_operator(source, destination, stat, errmsg, context, device, check, &
      stream, progress, rows, columns)
    type(tow_operator), intent(in) :: source
    type(tow_array), target, intent(in) :: destination
    include "towline_operation.inc"
    integer, target, optional, intent(in) :: rows(:), columns(:)
    type(request), target :: self
    type(tow_array), target, allocatable :: down, across
    if (present(rows)) down = view(rows)
    if (present(columns)) across = view(columns)
    call prepare(self, context, device, check=check, stream=stream, progress=progress)
    if (refused(self, "copy", stat, errmsg)) return
    call finish(c_tow_operator_copy(self%context, source%handle, down, across, destination, &
      self%options), stat, errmsg)
  end subroutine copy_operator

  subroutine release_operator(a, stat, errmsg)
    type(tow_operator), intent(in) :: a
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_operator_release(a%handle), stat, errmsg)
  end subroutine release_operator
end module towline_operators

! The part for each element type, made as those in towline.f90 are.
module towline_float32_operators
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, wp => c_float
  use towline_core
  use towline_operators
  use towline_views
  implicit real(wp) (a-z)

  abstract interface
    subroutine filler(rows, columns, entries, failed)
      import :: wp
      implicit none
      integer, intent(in) :: rows(:), columns(:)
      real(wp), intent(out) :: entries(:, :)
      logical, intent(inout) :: failed
    end subroutine filler
  end interface

  include "towline_operator.inc"
end module towline_float32_operators

module towline_float64_operators
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, wp => c_double
  use towline_core
  use towline_operators
  use towline_views
  implicit real(wp) (a-z)

  abstract interface
    subroutine filler(rows, columns, entries, failed)
      import :: wp
      implicit none
      integer, intent(in) :: rows(:), columns(:)
      real(wp), intent(out) :: entries(:, :)
      logical, intent(inout) :: failed
    end subroutine filler
  end interface

  include "towline_operator.inc"
end module towline_float64_operators

module towline_complex64_operators
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, wp => c_float_complex
  use towline_core
  use towline_operators
  use towline_views
  implicit complex(wp) (a-z)

  abstract interface
    subroutine filler(rows, columns, entries, failed)
      import :: wp
      implicit none
      integer, intent(in) :: rows(:), columns(:)
      complex(wp), intent(out) :: entries(:, :)
      logical, intent(inout) :: failed
    end subroutine filler
  end interface

  include "towline_operator.inc"
end module towline_complex64_operators

module towline_complex128_operators
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, wp => c_double_complex
  use towline_core
  use towline_operators
  use towline_views
  implicit complex(wp) (a-z)

  abstract interface
    subroutine filler(rows, columns, entries, failed)
      import :: wp
      implicit none
      integer, intent(in) :: rows(:), columns(:)
      complex(wp), intent(out) :: entries(:, :)
      logical, intent(inout) :: failed
    end subroutine filler
  end interface

  include "towline_operator.inc"
end module towline_complex128_operators
