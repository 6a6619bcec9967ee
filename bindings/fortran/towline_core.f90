! Statuses, options, views, memory and contexts. Private to the towline module.
!
! No procedure here calls a function of deferred length: gfortran keeps that length in a static
! variable, which threads would share.
module towline_core
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_double, c_f_pointer, c_float, &
    c_funloc, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_sizeof
  use, intrinsic :: iso_fortran_env, only: error_unit
  use towline_c
  implicit none (type, external)
  public

  ! What a stack holds, as the number of axes that each member has.
  integer(c_int32_t), parameter :: numbers = 0, vectors = 1, matrices = 2

  type :: tow_context
    type(c_ptr), private :: handle = c_null_ptr
  end type tow_context

  type :: tow_report
    integer :: status = 0, refinement_steps = 0
    real(c_double) :: seconds = 0, rcond = 0
    character(len=64) :: device = "", method = ""
    character(len=512) :: reason = ""
    integer :: failed_pivot = 0
  end type tow_report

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

  abstract interface
    subroutine tow_progress(fraction, cancel)
      import :: c_double
      implicit none (type, external)
      real(c_double), intent(in) :: fraction
      logical, intent(inout) :: cancel
    end subroutine tow_progress
  end interface

  ! One call's arguments for C, with the storage that they point at.
  type :: request
    type(c_ptr) :: context = c_null_ptr
    type(c_tow_options) :: options = c_tow_options()
    character(len=:, kind=c_char), allocatable :: device
    procedure(tow_progress), pointer, nopass :: progress => null()
    type(tow_array) :: status = tow_array()
    character(len=:), allocatable :: refusal  ! allocated if the call must not be made
  end type request

  interface tow_release
    module procedure release_context
  end interface tow_release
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

  ! ---- Statuses and options ----

  subroutine read_text(address, text)
    type(c_ptr), target, intent(in) :: address
    character(len=:), allocatable, intent(out) :: text
    character(len=1, kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(len=size(letters)) :: text)
    call unpack_text(letters, text)
  end subroutine read_text

  subroutine unpack_text(letters, text)
    character(len=1, kind=c_char), intent(in) :: letters(:)
    character(len=*), intent(out) :: text
    integer :: i
    text = ""
    do i = 1, min(size(letters), len(text))
      if (letters(i) == c_null_char) exit
      text(i:i) = letters(i)
    end do
  end subroutine unpack_text

  ! As with Fortran's own statements, errmsg changes only if there is something to say, and only
  ! stat keeps the program running after an error.
  subroutine finish(status, stat, errmsg, own_message)
    integer(c_int32_t), intent(in) :: status
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: own_message
    character(len=:), allocatable :: message
    if (present(stat)) stat = status
    if (status == tow_ok) return
    if (present(own_message)) then
      message = own_message
    else
      call read_text(c_tow_last_error(), message)
    end if
    if (present(errmsg)) errmsg = message
    if (present(stat)) return
    if (status < 0) error stop "towline: " // message
    write (error_unit, "(2a)") "towline: warning: ", message
  end subroutine finish

  ! The index from 0 of a word among those allowed, whose order is that of the C enumerators.
  subroutine choose(self, argument, word, allowed, choice)
    type(request), intent(inout) :: self
    character(len=*), intent(in) :: argument, allowed(0:)
    character(len=*), optional, intent(in) :: word
    integer(c_int32_t), intent(out) :: choice
    character(len=:), allocatable :: list
    integer :: i
    choice = 0
    if (.not. present(word)) return
    list = ""
    do i = 0, ubound(allowed, 1)
      choice = int(i, c_int32_t)
      if (word == allowed(i)) return
      list = list // ', "' // trim(allowed(i)) // '"'
    end do
    self%refusal = argument // ' is "' // trim(word) // '", but must be one of' // list(2:)
  end subroutine choose

  type(c_tow_options) function defaults() result(options)
    options = c_tow_options(size=int(c_sizeof(options), c_int32_t))
  end function defaults

  subroutine prepare(self, context, device, precision, overwrite_a, check, stream, progress, &
      status, assume_a, triangle)
    type(request), target, intent(inout) :: self
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device, precision, check, assume_a, triangle
    logical, optional, intent(in) :: overwrite_a
    integer(c_intptr_t), optional, intent(in) :: stream
    procedure(tow_progress), optional :: progress
    integer(c_int32_t), target, optional, intent(inout) :: status(:)
    integer(c_int32_t) :: choice
    self%options = defaults()
    if (present(status)) then
      self%status = shaped(tow_int32, shape(status, c_int64_t))
      if (self%status%shape(1) > 0) self%status%data = c_loc(status(1))
      if (self%status%shape(1) > 1) self%status%strides(1) = offset(self%status, c_loc(status(2)))
      self%options%status = c_loc(self%status)
    end if
    self%context = handle_of(context)
    if (present(device)) then
      self%device = trim(device) // c_null_char
      self%options%device = c_loc(self%device(1:1))
    end if
    call choose(self, "precision", precision, ["auto ", "full ", "mixed"], choice)
    self%options%precision = choice
    call choose(self, "check", check, ["full", "none"], choice)
    self%options%check = choice
    call choose(self, "assume_a", assume_a, [character(len=17) :: "general", "positive definite", &
      "symmetric", "hermitian", "gen", "pos", "sym", "her"], choice)
    self%options%assume_a = mod(choice, 4_c_int32_t)
    call choose(self, "triangle", triangle, ["lower", "upper"], choice)
    if (present(triangle)) self%options%triangle = choice + tow_triangle_lower
    call set_flag(self, tow_overwrite_a, overwrite_a)
    if (present(stream)) self%options%stream = transfer(stream, c_null_ptr)
    if (present(progress)) then
      self%progress => progress
      self%options%progress = c_funloc(relay_progress)
      self%options%progress_data = c_loc(self)
    end if
  end subroutine prepare

  subroutine set_flag(self, flag, wanted)
    type(request), intent(inout) :: self
    integer(c_int32_t), intent(in) :: flag
    logical, optional, intent(in) :: wanted
    if (.not. present(wanted)) return
    if (wanted) self%options%flags = ior(self%options%flags, flag)
  end subroutine set_flag

  logical function refused(self, operation, stat, errmsg)
    type(request), intent(in) :: self
    character(len=*), intent(in) :: operation
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    refused = allocated(self%refusal)
    if (refused) call finish(tow_error_argument, stat, errmsg, operation // ": " // self%refusal)
  end function refused

  integer(c_int32_t) function relay_progress(fraction, data) bind(c, name="") result(answer)
    real(c_double), value, intent(in) :: fraction
    type(c_ptr), value, intent(in) :: data
    type(request), pointer :: self
    logical :: cancel
    call c_f_pointer(data, self)
    cancel = .false.
    call self%progress(fraction, cancel)
    answer = merge(1_c_int32_t, 0_c_int32_t, cancel)
  end function relay_progress

  type(tow_report) function tow_last_report() result(report)
    type(c_tow_report) :: raw
    raw%size = int(c_sizeof(raw), c_int32_t)
    call finish(c_tow_last_report(raw))
    report = tow_report(raw%status, int(raw%refinement_steps), raw%seconds, raw%rcond)
    report%failed_pivot = int(raw%failed_pivot)
    call unpack_text(raw%device, report%device)
    call unpack_text(raw%method, report%method)
    call unpack_text(raw%reason, report%reason)
  end function tow_last_report

  ! ---- Views ----

  type(tow_array) function shaped(dtype, extents) result(array)
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)
    array = tow_array(dtype=dtype, rank=size(extents, kind=c_int32_t))
    array%shape(:size(extents)) = extents
  end function shaped

  integer(c_int64_t) function offset(array, element)
    type(tow_array), target, intent(in) :: array
    type(c_ptr), target, intent(in) :: element
    offset = transfer(element, 0_c_intptr_t) - transfer(array%data, 0_c_intptr_t)
  end function offset

  type(tow_array) function scalar(data, dtype)
    type(c_ptr), target, intent(in) :: data
    integer(c_int32_t), intent(in) :: dtype
    scalar = tow_array(data, dtype)
  end function scalar

  type(tow_array) function tow_vector(data, dtype, length) result(array)
    type(c_ptr), target, intent(in) :: data
    integer(c_int32_t), intent(in) :: dtype
    integer, intent(in) :: length
    array = c_tow_vector(data, dtype, int(length, c_int64_t))
  end function tow_vector

  type(tow_array) function tow_matrix(data, dtype, rows, columns, leading) result(array)
    type(c_ptr), target, intent(in) :: data
    integer(c_int32_t), intent(in) :: dtype
    integer, intent(in) :: rows, columns
    integer, optional, intent(in) :: leading
    array = tow_vector(data, dtype, rows)
    array%rank = 2
    array%shape(2) = columns
    array%strides(2) = array%strides(1) * rows
    if (present(leading)) array%strides(2) = array%strides(1) * leading
  end function tow_matrix

  ! Fortran has a stack's axes last, and C has them before the `core` axes of each system.
  type(tow_array) function stack_first(array, core) result(moved)
    type(tow_array), intent(in) :: array
    integer(c_int32_t), intent(in) :: core
    integer(c_int32_t) :: i
    moved = array
    if (array%rank <= core .or. array%rank > tow_max_rank) return
    associate (order => [(i, i=array%rank, core + 1_c_int32_t, -1_c_int32_t), &
        (i, i=1_c_int32_t, core)])
      moved%shape(:array%rank) = array%shape(order)
      moved%strides(:array%rank) = array%strides(order)
    end associate
  end function stack_first

  ! For an array that may be left out. Passed on unallocated, `moved` is absent too.
  subroutine move_stack(array, core, moved)
    type(tow_array), target, optional, intent(in) :: array
    integer(c_int32_t), intent(in) :: core
    type(tow_array), allocatable, intent(out) :: moved
    if (present(array)) moved = stack_first(array, core)
  end subroutine move_stack

  integer(c_int32_t) function axes_of_sides(b, rank)
    type(tow_array), intent(in) :: b
    integer(c_int32_t), intent(in) :: rank
    axes_of_sides = merge(vectors, matrices, b%rank == 1 .or. b%rank == rank - 1)
  end function axes_of_sides

  ! For b or x, beside an a of this rank.
  type(tow_array) function sides(array, b, rank)
    type(tow_array), intent(in) :: array, b
    integer(c_int32_t), intent(in) :: rank
    sides = stack_first(array, axes_of_sides(b, rank))
  end function sides

  ! ---- Memory ----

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

  ! ---- Contexts and devices ----

  type(c_ptr) function handle_of(context) result(handle)
    type(tow_context), optional, intent(in) :: context
    handle = c_null_ptr
    if (present(context)) handle = context%handle
  end function handle_of

  subroutine tow_context_create(context, stat, errmsg, device, memory_limit, threads)
    type(tow_context), intent(out) :: context
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: device
    integer(c_int64_t), optional, intent(in) :: memory_limit
    integer, optional, intent(in) :: threads
    type(request), target :: self
    type(c_tow_context_options) :: options
    call prepare(self, device=device)
    options%size = int(c_sizeof(options), c_int32_t)
    options%device = self%options%device
    if (present(memory_limit)) options%memory_limit = memory_limit
    if (present(threads)) options%threads = int(threads, c_int32_t)
    call finish(c_tow_context_create(context%handle, options), stat, errmsg)
  end subroutine tow_context_create

  subroutine tow_context_set_default(context, stat, errmsg, previous)
    type(tow_context), optional, intent(in) :: context
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(out) :: previous
    type(c_ptr) :: handle
    integer(c_int32_t) :: status
    status = c_tow_context_set_default(handle_of(context), handle)
    if (present(previous) .and. status == tow_ok) previous%handle = handle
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
    call finish(c_tow_context_release(context%handle), stat, errmsg)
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
end module towline_core
