! Contexts, devices and the library as a whole. Private to the towline module.
module towline_devices
  use towline_core
  implicit none
  private
  public :: tow_context_info, tow_device_info, tow_context_create, tow_context_set_default, &
    tow_context_describe, tow_release, tow_device_count, tow_devices, tow_system_info, &
    tow_add_library_folder, tow_version

  type :: tow_context_info
    character(len=256) :: device = ""
    integer :: threads = 0
    integer(c_int64_t) :: memory_limit = 0, memory_in_use = 0, memory_kept = 0
  end type tow_context_info

  type :: tow_device_info
    character(len=64) :: device = ""
    character(len=256) :: name = ""
    integer :: multiprocessors = 0, capability_major = 0, capability_minor = 0
    integer(c_int64_t) :: memory = 0
  end type tow_device_info

  interface tow_release
    module procedure release_context
  end interface tow_release

contains

  subroutine tow_context_create(context, stat, errmsg, device, memory_limit, threads)
    type(tow_context), intent(out) :: context
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: device
    integer(c_int64_t), optional, intent(in) :: memory_limit
    integer, optional, intent(in) :: threads
    type(request), target :: self
    type(c_tow_context_options) :: options
    type(c_ptr) :: handle
    handle = c_null_ptr
    call prepare(self, device=device)
    options%size = int(c_sizeof(options), c_int32_t)
    options%device = self%options%device
    if (present(memory_limit)) options%memory_limit = memory_limit
    if (present(threads)) options%threads = int(threads, c_int32_t)
    call finish(c_tow_context_create(handle, options), stat, errmsg)
    context = context_of(handle)
  end subroutine tow_context_create

  subroutine tow_context_set_default(context, stat, errmsg, previous)
    type(tow_context), optional, intent(in) :: context
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(out) :: previous
    type(c_ptr) :: handle
    integer(c_int32_t) :: status
    status = c_tow_context_set_default(handle_of(context), handle)
    if (present(previous) .and. status == tow_ok) previous = context_of(handle)
    call finish(status, stat, errmsg)
  end subroutine tow_context_set_default

  subroutine tow_context_describe(context, info, stat, errmsg)
    type(tow_context), optional, intent(in) :: context
    type(tow_context_info), intent(out) :: info
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(c_tow_context_info) :: raw
    raw%size = int(c_sizeof(raw), c_int32_t)
    call finish(c_tow_context_describe(handle_of(context), raw), stat, errmsg)
    info = tow_context_info("", raw%threads, raw%memory_limit, raw%memory_in_use, raw%memory_kept)
    call unpack_text(raw%device, info%device)
  end subroutine tow_context_describe

  subroutine release_context(context, stat, errmsg)
    type(tow_context), intent(in) :: context
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_context_release(handle_of(context)), stat, errmsg)
  end subroutine release_context

  integer function tow_device_count()
    tow_device_count = c_tow_device_count()
  end function tow_device_count

  function tow_devices() result(devices)
    type(tow_device_info), allocatable :: devices(:)
    type(c_tow_device_info) :: raw
    integer :: i
    allocate (devices(tow_device_count()))
    do i = 1, size(devices)
      raw = c_tow_device_info(size=int(c_sizeof(raw), c_int32_t))
      ! A GPU that cannot be described keeps its place, with no name.
      if (c_tow_device_describe(int(i - 1, c_int32_t), raw) == tow_ok) then
        devices(i) = tow_device_info("", "", raw%multiprocessors, raw%capability_major, &
          raw%capability_minor, raw%memory)
        call unpack_text(raw%name, devices(i)%name)
      end if
      write (devices(i)%device, "(a,i0)") "cuda:", i - 1
    end do
  end function tow_devices

  function tow_system_info() result(text)
    character(len=:), allocatable :: text
    call read_text(c_tow_system_info(), text)
  end function tow_system_info

  subroutine tow_add_library_folder(folder, stat, errmsg)
    character(len=*), intent(in) :: folder
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_add_library_folder(trim(folder) // c_null_char), stat, errmsg)
  end subroutine tow_add_library_folder

  function tow_version() result(text)
    character(len=:), allocatable :: text
    call read_text(c_tow_version(), text)
  end function tow_version
end module towline_devices
