! The product of any number of matrices. Private to the towline module.
module towline_chains
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_intptr_t
  use towline_c, only: c_tow_multi_dot, tow_array
  use towline_core, only: finish, prepare, refused, request, tow_context, tow_progress
  use towline_formulas, only: tow_argument, view_of
  implicit none
  private
  public :: tow_multi_dot

contains

  subroutine tow_multi_dot(arrays, product, stat, errmsg, context, device, check, stream, progress)
    type(tow_argument), target, intent(in) :: arrays(:), product
    include "towline_operation.inc"
    type(request), target :: self
    type(tow_array), target :: chain(size(arrays))
    integer :: i
    call prepare(self, context, device, check=check, stream=stream, progress=progress)
    if (refused(self, "multi_dot", stat, errmsg)) return
    do i = 1, size(arrays)
      chain(i) = view_of(arrays(i))
    end do
    call finish(c_tow_multi_dot(self%context, size(arrays, kind=c_int32_t), chain, &
      view_of(product), self%options), stat, errmsg)
  end subroutine tow_multi_dot
end module towline_chains
