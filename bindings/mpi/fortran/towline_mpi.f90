! Towline over MPI for Fortran 2018. Compile this file after towline.f90, with the same compiler and
! flags, and link with -ltowline_mpi -ltowline. Programs `use towline_mpi`.

! The part that does not depend on an element type. Private to the towline_mpi module.
module towline_mpi_core
  use, intrinsic :: iso_c_binding, only: c_funptr, c_int32_t, c_int64_t, c_ptr
  use towline_c, only: c_tow_options, tow_array
  use towline_core, only: finish, prepare, request, tow_context, tow_progress
  use towline_operators, only: operator_handle, tow_operator
  implicit none
  private
  public :: solve_operator, solve_views

  interface
    integer(c_int32_t) function c_tow_mpi_solve_fortran(context, comm, n, fill, data, b, x, &
        options) bind(c, name="tow_mpi_solve_fortran")
      import
      implicit none
      type(c_ptr), value :: context, data
      integer(c_int32_t), value :: comm
      integer(c_int64_t), value :: n
      type(c_funptr), value :: fill
      type(tow_array), target, intent(in) :: b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_mpi_solve_fortran

    integer(c_int32_t) function c_tow_mpi_operator_solve_fortran(context, comm, a, b, x, options) &
        bind(c, name="tow_mpi_operator_solve_fortran")
      import
      implicit none
      type(c_ptr), value :: context, a
      integer(c_int32_t), value :: comm
      type(tow_array), target, intent(in) :: b, x
      type(c_tow_options), target, intent(in) :: options
    end function c_tow_mpi_operator_solve_fortran
  end interface

contains

  subroutine begin(self, context, device, check, progress)
    type(request), target, intent(inout) :: self
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, check
    procedure(tow_progress), optional :: progress
    call prepare(self, context=context, device=device, check=check, progress=progress)
    ! Returning here would leave the other ranks waiting, so the library is left to refuse it.
    if (allocated(self%refusal)) self%options%check = -1
  end subroutine begin

  recursive subroutine solve_views(comm, n, fill, data, b, x, stat, errmsg, context, device, &
      check, progress)
    integer, intent(in) :: comm, n
    type(c_funptr), intent(in) :: fill
    type(c_ptr), target, intent(in) :: data
    type(tow_array), target, intent(in) :: b, x
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, check
    procedure(tow_progress), optional :: progress
    type(request), target :: self
    call begin(self, context, device, check, progress)
    call finish(c_tow_mpi_solve_fortran(self%context, int(comm, c_int32_t), int(n, c_int64_t), &
      fill, data, b, x, self%options), stat, errmsg)
  end subroutine solve_views

  recursive subroutine solve_operator(comm, a, b, x, stat, errmsg, context, device, check, progress)
    integer, intent(in) :: comm
    type(tow_operator), intent(in) :: a
    type(tow_array), target, intent(in) :: b, x
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, check
    procedure(tow_progress), optional :: progress
    type(request), target :: self
    call begin(self, context, device, check, progress)
    call finish(c_tow_mpi_operator_solve_fortran(self%context, int(comm, c_int32_t), &
      operator_handle(a), b, x, self%options), stat, errmsg)
  end subroutine solve_operator
end module towline_mpi_core

module towline_mpi_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use towline_core
  use towline_float32_operators, only: filler, relay_for
  use towline_mpi_core, only: solve_operator, solve_views
  use towline_operators, only: tow_operator
  use towline_views, only: view
  implicit real(wp) (a-z)
  include "towline_mpi_typed.inc"
end module towline_mpi_float32

module towline_mpi_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use towline_core
  use towline_float64_operators, only: filler, relay_for
  use towline_mpi_core, only: solve_operator, solve_views
  use towline_operators, only: tow_operator
  use towline_views, only: view
  implicit real(wp) (a-z)
  include "towline_mpi_typed.inc"
end module towline_mpi_float64

module towline_mpi_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float_complex
  use towline_core
  use towline_complex64_operators, only: filler, relay_for
  use towline_mpi_core, only: solve_operator, solve_views
  use towline_operators, only: tow_operator
  use towline_views, only: view
  implicit complex(wp) (a-z)
  include "towline_mpi_typed.inc"
end module towline_mpi_complex64

module towline_mpi_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double_complex
  use towline_core
  use towline_complex128_operators, only: filler, relay_for
  use towline_mpi_core, only: solve_operator, solve_views
  use towline_operators, only: tow_operator
  use towline_views, only: view
  implicit complex(wp) (a-z)
  include "towline_mpi_typed.inc"
end module towline_mpi_complex128

module towline_mpi
  use towline_mpi_float32, only: tow_mpi_solve
  use towline_mpi_float64, only: tow_mpi_solve
  use towline_mpi_complex64, only: tow_mpi_solve
  use towline_mpi_complex128, only: tow_mpi_solve
  implicit none
  public
end module towline_mpi
