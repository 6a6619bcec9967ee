! Allocating, pinning and copying. Private to the towline module.
module towline_memory
  use towline_core
  implicit none
  private
  public :: tow_allocate, tow_free, tow_copy, tow_memory_kind, tow_release_memory, host_memory, &
    freed, pin

  interface tow_allocate
    module procedure allocate_array
  end interface tow_allocate
  interface tow_free
    module procedure free_array
  end interface tow_free
  interface tow_copy
    module procedure copy_arrays
  end interface tow_copy

contains

  ! Leaves the array's address null after an error.
  subroutine allocate_in(self, memory, dtype, shape, array, stat, errmsg)
    type(request), target, intent(in) :: self
    integer(c_int32_t), intent(in) :: memory, dtype
    integer, intent(in) :: shape(:)
    type(tow_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(c_ptr) :: buffer
    integer(c_int32_t) :: status
    if (refused(self, "allocate", stat, errmsg)) return
    status = c_tow_allocate(self%context, dtype, size(shape, kind=c_int32_t), &
      int(shape, c_int64_t), tow_column_major, memory, buffer, self%options)
    call finish(status, stat, errmsg)
    if (status < 0) return
    status = c_tow_buffer_view(buffer, array)
    if (status < 0) call finish(status, stat, errmsg)
  end subroutine allocate_in

  subroutine allocate_array(array, shape, dtype, stat, errmsg, context, device)
    type(tow_array), intent(out) :: array
    integer, intent(in) :: shape(:)
    integer(c_int32_t), intent(in) :: dtype
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device
    type(request), target :: self
    call prepare(self, context, device)
    call allocate_in(self, tow_memory_device, dtype, shape, array, stat, errmsg)
  end subroutine allocate_array

  type(c_ptr) function host_memory(dtype, rank, shape, stat, errmsg, context, device, memory)
    integer(c_int32_t), intent(in) :: dtype
    integer, intent(in) :: rank, shape(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, memory
    integer(c_int32_t), parameter :: kinds(0:1) = [tow_memory_pinned, tow_memory_host]
    type(request), target :: self
    type(tow_array) :: array
    integer(c_int32_t) :: choice
    character(len=80) :: message
    host_memory = c_null_ptr
    if (size(shape) /= rank) then
      write (message, "(2(a,i0))") "allocate: shape has size ", size(shape), &
        ", but the array has rank ", rank
      call finish(tow_error_shape, stat, errmsg, trim(message))
      return
    end if
    call prepare(self, context, device)
    call choose(self, "memory", memory, ["pinned", "host  "], choice)
    call allocate_in(self, kinds(choice), dtype, shape, array, stat, errmsg)
    host_memory = array%data
  end function host_memory

  logical function freed(data, stat, errmsg)
    type(c_ptr), target, intent(in) :: data
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(c_ptr) :: buffer
    integer(c_int32_t) :: status
    status = tow_ok
    if (c_associated(data)) then
      status = c_tow_buffer_find(data, buffer)
      if (status == tow_ok) status = c_tow_free(buffer)
    end if
    call finish(status, stat, errmsg)
    freed = status == tow_ok
  end function freed

  subroutine free_array(array, stat, errmsg)
    type(tow_array), intent(inout) :: array
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    if (freed(array%data, stat, errmsg)) array = tow_array()
  end subroutine free_array

  subroutine pin(array, stat, errmsg, context)
    type(tow_array), target, intent(in) :: array
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    call finish(c_tow_pin(handle_of(context), array, defaults()), stat, errmsg)
  end subroutine pin

  character(len=6) function tow_memory_kind(address) result(word)
    type(c_ptr), target, intent(in) :: address
    integer(c_int32_t) :: memory, gpu
    call finish(c_tow_memory_kind(address, memory, gpu))
    word = "host"
    if (memory == tow_memory_pinned) word = "pinned"
    if (memory == tow_memory_device) word = "device"
  end function tow_memory_kind

  subroutine copy_arrays(source, destination, stat, errmsg, context, stream)
    type(tow_array), target, intent(in) :: source, destination
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    integer(c_intptr_t), optional, intent(in) :: stream
    type(request), target :: self
    call prepare(self, context, stream=stream)
    call finish(c_tow_copy(self%context, source, destination, self%options), stat, errmsg)
  end subroutine copy_arrays

  subroutine tow_release_memory(stat, errmsg, context)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    call finish(c_tow_release_memory(handle_of(context)), stat, errmsg)
  end subroutine tow_release_memory
end module towline_memory
