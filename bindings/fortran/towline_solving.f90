! Solving and factoring, for arrays of any type and rank. Private to the towline module.
!
! What may reach an operator's procedure is recursive, since that procedure may call Towline.
module towline_solving
  use, intrinsic :: iso_fortran_env, only: int8
  use towline_core
  implicit none
  private
  public :: tow_factorization, tow_solve, tow_factor, tow_rcond, tow_slogdet, tow_inv, tow_export, &
    tow_import, tow_save, tow_load, tow_factorization_describe, tow_release, factorization_of

  type :: tow_factorization
    type(c_ptr), private :: handle = c_null_ptr
    integer(c_int32_t), private :: rank = 2  ! of the array that was factored
  end type tow_factorization

  interface tow_solve
    module procedure solve_arrays, solve_lu_arrays
  end interface tow_solve
  interface tow_factor
    module procedure factor_array
  end interface tow_factor
  interface tow_rcond
    module procedure rcond_float32, rcond_float64, rcond_into, rconds_float32, rconds_float64
  end interface tow_rcond
  interface tow_slogdet
    module procedure slogdet_into
  end interface tow_slogdet
  interface tow_inv
    module procedure inv_lu
  end interface tow_inv
  interface tow_export
    module procedure export_arrays
  end interface tow_export
  interface tow_import
    module procedure import_arrays
  end interface tow_import
  interface tow_release
    module procedure release_factorization
  end interface tow_release

contains

  type(tow_factorization) function factorization_of(handle) result(lu)
    type(c_ptr), intent(in) :: handle
    lu%handle = handle
  end function factorization_of

  subroutine solve_arrays(a, b, x, stat, errmsg, context, device, precision, overwrite_a, check, &
      stream, progress, status, assume_a, triangle)
    type(tow_array), target, intent(in) :: a, b, x
    include "towline_options.inc"
    logical, optional, intent(in) :: overwrite_a
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call prepare(self, context, device, precision, overwrite_a, check, stream, progress, status, &
      assume_a, triangle)
    if (refused(self, "solve", stat, errmsg)) return
    call finish(c_tow_solve(self%context, stack_first(a, matrices), sides(b, b, a%rank), &
      sides(x, b, a%rank), self%options), stat, errmsg)
  end subroutine solve_arrays

  subroutine factor_array(a, lu, stat, errmsg, context, device, precision, overwrite_a, check, &
      stream, progress, status, assume_a, triangle)
    type(tow_array), target, intent(in) :: a
    type(tow_factorization), intent(out) :: lu
    include "towline_options.inc"
    logical, optional, intent(in) :: overwrite_a
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call prepare(self, context, device, precision, overwrite_a, check, stream, progress, status, &
      assume_a, triangle)
    if (refused(self, "factor", stat, errmsg)) return
    lu%rank = a%rank
    call finish(c_tow_factor(self%context, stack_first(a, matrices), lu%handle, self%options), &
      stat, errmsg)
  end subroutine factor_array

  recursive subroutine solve_lu_arrays(lu, b, x, stat, errmsg, trans, check, stream, progress, &
      status, tolerance)
    type(tow_factorization), intent(in) :: lu
    type(tow_array), target, intent(in) :: b, x
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: trans, check
    integer(c_intptr_t), optional, intent(in) :: stream
    procedure(tow_progress), optional :: progress
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    class(*), optional, intent(in) :: tolerance
    type(request), target :: self
    integer(c_int32_t) :: op
    call prepare(self, check=check, stream=stream, progress=progress, status=status)
    call choose(self, "trans", trans, ["N", "T", "C"], op)
    call set_tolerance(self, tolerance)
    if (refused(self, "solve", stat, errmsg)) return
    call finish(c_tow_factorization_solve(lu%handle, op, sides(b, b, lu%rank), &
      sides(x, b, lu%rank), self%options), stat, errmsg)
  end subroutine solve_lu_arrays

  recursive subroutine rcond_into(lu, rcond, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    type(tow_array), target, intent(in) :: rcond
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_factorization_rcond(lu%handle, stack_first(rcond, numbers), defaults()), &
      stat, errmsg)
  end subroutine rcond_into

  recursive subroutine rcond_float64(lu, rcond, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    real(c_double), target, intent(inout) :: rcond
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call rcond_into(lu, scalar(c_loc(rcond), tow_float64), stat, errmsg)
  end subroutine rcond_float64

  recursive subroutine rcond_float32(lu, rcond, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    real(c_float), target, intent(inout) :: rcond
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call rcond_into(lu, scalar(c_loc(rcond), tow_float32), stat, errmsg)
  end subroutine rcond_float32

  subroutine rconds_float32(lu, rcond, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    real(c_float), target, contiguous, intent(inout) :: rcond(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call rcond_into(lu, c_tow_vector(c_loc(rcond), tow_float32, size(rcond, kind=c_int64_t)), &
      stat, errmsg)
  end subroutine rconds_float32

  subroutine rconds_float64(lu, rcond, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    real(c_double), target, contiguous, intent(inout) :: rcond(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call rcond_into(lu, c_tow_vector(c_loc(rcond), tow_float64, size(rcond, kind=c_int64_t)), &
      stat, errmsg)
  end subroutine rconds_float64

  subroutine slogdet_into(lu, sign, logabsdet, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    type(tow_array), target, intent(in) :: sign, logabsdet
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_factorization_slogdet(lu%handle, stack_first(sign, numbers), &
      stack_first(logabsdet, numbers), defaults()), stat, errmsg)
  end subroutine slogdet_into

  subroutine inv_lu(lu, inverse, stat, errmsg, check, stream, progress, status)
    type(tow_factorization), intent(in) :: lu
    type(tow_array), target, intent(in) :: inverse
    include "towline_call.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    type(request), target :: self
    call prepare(self, check=check, stream=stream, progress=progress, status=status)
    if (refused(self, "inv", stat, errmsg)) return
    call finish(c_tow_factorization_inv(lu%handle, stack_first(inverse, matrices), self%options), &
      stat, errmsg)
  end subroutine inv_lu

  subroutine export_arrays(lu, factors, pivots, stat, errmsg, check, stream, progress, status, &
      keep_other_triangle)
    type(tow_factorization), intent(in) :: lu
    type(tow_array), target, intent(in) :: factors
    type(tow_array), target, optional, intent(in) :: pivots
    include "towline_call.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    logical, optional, intent(in) :: keep_other_triangle
    type(request), target :: self
    type(tow_array), target, allocatable :: moved
    call prepare(self, check=check, stream=stream, progress=progress, status=status)
    call set_flag(self, tow_keep_other_triangle, keep_other_triangle)
    if (refused(self, "export", stat, errmsg)) return
    call move_stack(pivots, vectors, moved)
    call finish(c_tow_factorization_export(lu%handle, stack_first(factors, matrices), moved, &
      self%options), stat, errmsg)
  end subroutine export_arrays

  subroutine import_arrays(lu, factors, pivots, stat, errmsg, context, device, check, stream, &
      progress, status, triangle)
    type(tow_factorization), intent(out) :: lu
    type(tow_array), target, intent(in) :: factors
    type(tow_array), target, optional, intent(in) :: pivots
    include "towline_operation.inc"
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    character(len=*), optional, intent(in) :: triangle
    type(request), target :: self
    type(tow_array), target, allocatable :: moved
    call prepare(self, context, device, check=check, stream=stream, progress=progress, &
      status=status, triangle=triangle)
    if (refused(self, "import", stat, errmsg)) return
    call move_stack(pivots, vectors, moved)
    lu%rank = factors%rank
    call finish(c_tow_factorization_import(self%context, stack_first(factors, matrices), moved, &
      lu%handle, self%options), stat, errmsg)
  end subroutine import_arrays

  subroutine tow_factorization_describe(lu, order, dtype, method, nbytes, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    integer, optional, intent(out) :: order
    integer(c_int32_t), optional, intent(out) :: dtype
    character(len=*), optional, intent(out) :: method
    integer(c_int64_t), optional, intent(out) :: nbytes
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(c_tow_factorization_info) :: raw
    raw%size = int(c_sizeof(raw), c_int32_t)
    call finish(c_tow_factorization_describe(lu%handle, raw), stat, errmsg)
    if (present(order)) order = int(raw%order)
    if (present(dtype)) dtype = raw%dtype
    if (present(method)) method = methods(raw%method)
    if (present(nbytes)) nbytes = raw%bytes
  end subroutine tow_factorization_describe

  ! Leaves `saved` unallocated after an error.
  subroutine tow_save(lu, saved, stat, errmsg, progress)
    type(tow_factorization), intent(in) :: lu
    integer(int8), allocatable, target, intent(out) :: saved(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    procedure(tow_progress), optional :: progress
    type(request), target :: self
    integer(c_int64_t) :: capacity, bytes
    integer(c_int32_t) :: status
    integer :: failed
    status = c_tow_factorization_save(lu%handle, c_null_ptr, 0_c_int64_t, capacity, defaults())
    if (status >= 0) then
      allocate (saved(capacity), stat=failed)
      if (failed /= 0) then
        call finish(tow_error_out_of_memory, stat, errmsg, "save: the host is out of memory")
        return
      end if
      call prepare(self, progress=progress)
      status = c_tow_factorization_save(lu%handle, c_loc(saved), capacity, bytes, self%options)
      if (status < 0) deallocate (saved)
    end if
    call finish(status, stat, errmsg)
  end subroutine tow_save

  subroutine tow_load(lu, saved, stat, errmsg, context, device, progress)
    type(tow_factorization), intent(out) :: lu
    integer(int8), target, contiguous, intent(in) :: saved(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device
    procedure(tow_progress), optional :: progress
    type(request), target :: self
    type(c_ptr) :: data
    call prepare(self, context, device, progress=progress)
    data = c_null_ptr
    if (size(saved, kind=c_int64_t) > 0) data = c_loc(saved)
    call finish(c_tow_factorization_load(self%context, data, size(saved, kind=c_int64_t), &
      lu%handle, self%options), stat, errmsg)
  end subroutine tow_load

  subroutine release_factorization(lu, stat, errmsg)
    type(tow_factorization), intent(in) :: lu
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_factorization_release(lu%handle), stat, errmsg)
  end subroutine release_factorization
end module towline_solving
