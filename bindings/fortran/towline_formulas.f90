! Formulas and kernels. Private to the towline module.
module towline_formulas
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int32_t, c_int64_t, c_intptr_t, &
    c_loc, c_null_char, c_null_ptr, c_ptr, c_sizeof
  use, intrinsic :: iso_fortran_env, only: output_unit
  use towline_c
  use towline_core, only: finish, prepare, read_text, refused, request, tow_context, tow_progress
  implicit none
  private
  public :: tow_argument, tow_arg, tow_evaluate, tow_kernel, tow_kernel_compile, tow_kernel_load, &
    tow_kernel_launch, tow_release, tow_last_compiler_log, array_argument, scalar_argument, &
    default_int, tabulate, view_of

  ! The default integer's kind, in a form that bind(c) accepts.
  integer, parameter :: default_int = merge(c_int32_t, c_int64_t, kind(0) == c_int32_t)

  ! A borrowed array, or a copy of a scalar.
  type, bind(c) :: tow_argument
    private
    type(tow_array) :: array = tow_array()
    real(c_double) :: scalar(2) = 0
    integer(c_int32_t) :: holds_scalar = 0, axis = 1
  end type tow_argument

  type :: tow_kernel
    type(c_ptr), private :: handle = c_null_ptr
  end type tow_kernel

  interface tow_arg
    module procedure array_argument
  end interface tow_arg
  interface tow_release
    module procedure release_kernel
  end interface tow_release

contains

  type(tow_argument) function array_argument(array, axis) result(argument)
    type(tow_array), target, intent(in) :: array
    integer, optional, intent(in) :: axis
    argument%array = array
    if (present(axis)) argument%axis = int(max(0, min(axis, 100)), c_int32_t)
  end function array_argument

  ! As in Fortran's own arithmetic, an integer takes the kind of the real that it meets.
  type(tow_argument) function scalar_argument(bits, dtype) result(argument)
    real(c_double), intent(in) :: bits(2)
    integer(c_int32_t), intent(in) :: dtype
    argument%array = tow_array(dtype=dtype, memory=tow_memory_host, flags=tow_array_read_only)
    if (dtype == tow_int32 .or. dtype == tow_int64) argument%array%flags = tow_array_weak
    argument%scalar = bits
    argument%holds_scalar = 1
  end function scalar_argument

  type(tow_array) function view_of(argument) result(array)
    type(tow_argument), target, intent(in) :: argument
    array = argument%array
    if (argument%holds_scalar /= 0) array%data = c_loc(argument%scalar)
  end function view_of

  ! Arrays line up at their first axes, or start at the axis that was given.
  type(tow_array) function lined_up(argument) result(array)
    type(tow_argument), target, intent(in) :: argument
    array = view_of(argument)
    if (array%rank <= 0) return
    associate (own => argument%array, first => argument%axis, &
        last => argument%axis + array%rank - 1)
      array%shape = 1
      array%shape(first:last) = own%shape(:own%rank)
      array%strides(first:last) = own%strides(:own%rank)
      array%rank = last
    end associate
    array%flags = ior(array%flags, int(tow_array_first_axes, kind(array%flags)))
  end function lined_up

  ! Ends each name of a list such as "x, y" with a null, and gives the places where they start.
  subroutine split(list, starts)
    character(len=*, kind=c_char), intent(inout) :: list
    integer, allocatable, intent(out) :: starts(:)
    integer :: i
    allocate (starts(0))
    do i = 1, len(list)
      if (scan(list(i:i), ", " // c_null_char) > 0) then
        list(i:i) = c_null_char
      else if (list(max(i - 1, 1):max(i - 1, 1)) == c_null_char .or. i == 1) then
        starts = [starts, i]
      end if
    end do
  end subroutine split

  ! Makes C's table of names, which points into list and arguments. list is longer than names.
  subroutine tabulate(self, names, arguments, list, table)
    type(request), intent(inout) :: self
    character(len=*), intent(in) :: names
    type(tow_argument), target, intent(in) :: arguments(:)
    character(len=*, kind=c_char), target, intent(out) :: list
    type(c_tow_named_array), intent(out) :: table(:)
    character(len=100) :: problem
    integer, allocatable :: starts(:)
    integer :: i
    list = names
    call split(list, starts)
    if (size(starts) /= size(arguments)) then
      write (problem, "(2(a,i0))") "the number of names is ", size(starts), &
        ", but that of arguments is ", size(arguments)
      self%refusal = trim(problem)
    else if (any(arguments%axis < 1) .or. &
        any(arguments%axis + arguments%array%rank - 1 > tow_max_rank)) then
      self%refusal = "axis must be at least 1, and leave the array within 8 axes"
    else
      do i = 1, size(arguments)
        table(i) = c_tow_named_array(c_loc(list(starts(i):starts(i))), lined_up(arguments(i)))
      end do
    end if
  end subroutine tabulate

  subroutine tow_evaluate(formula, names, arguments, stat, errmsg, context, device, stream, &
      progress, result)
    character(len=*), intent(in) :: formula, names
    type(tow_argument), target, intent(in) :: arguments(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device
    integer(c_intptr_t), optional, intent(in) :: stream
    procedure(tow_progress), optional :: progress
    type(tow_argument), target, optional, intent(in) :: result
    type(request), target :: self
    type(tow_array), allocatable :: output
    type(c_tow_named_array), target :: raw(size(arguments))
    character(len=len(names) + 1, kind=c_char), target :: list
    call prepare(self, context, device, stream=stream, progress=progress)
    call tabulate(self, names, arguments, list, raw)
    if (refused(self, "evaluate", stat, errmsg)) return
    if (present(result)) output = result%array
    call finish(c_tow_evaluate(self%context, trim(formula) // c_null_char, &
      size(raw, kind=c_int32_t), raw, output, self%options), stat, errmsg)
  end subroutine tow_evaluate

  subroutine tow_kernel_compile(source, name, kernel, stat, errmsg, flags, context, device)
    character(len=*), intent(in) :: source, name
    type(tow_kernel), intent(out) :: kernel
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: flags, device
    type(tow_context), optional, intent(in) :: context
    type(request), target :: self
    character(len=:), allocatable :: words, log
    integer(c_int32_t) :: status
    words = ""
    if (present(flags)) words = flags
    call prepare(self, context, device)
    status = c_tow_kernel_compile(self%context, source // c_null_char, trim(name) // c_null_char, &
      words // c_null_char, kernel%handle, self%options)
    call read_text(c_tow_last_compiler_log(), log)
    if (status == tow_error_compile .and. len(log) > 0) then
      call finish(status, stat, errmsg, &
        "kernel_compile: " // trim(name) // " did not compile:" // new_line("a") // log)
    else
      call finish(status, stat, errmsg)
    end if
  end subroutine tow_kernel_compile

  subroutine tow_kernel_load(image, name, kernel, stat, errmsg, parameters, context)
    character(len=*), target, intent(in) :: image
    character(len=*), intent(in) :: name
    type(tow_kernel), intent(out) :: kernel
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    character(len=*), optional, intent(in) :: parameters
    type(tow_context), optional, intent(in) :: context
    type(request), target :: self
    character(len=:, kind=c_char), allocatable, target :: bytes, list
    type(c_ptr) :: declared
    declared = c_null_ptr
    if (present(parameters)) then
      list = parameters // c_null_char
      declared = c_loc(list(1:1))
    end if
    bytes = image // c_null_char
    call prepare(self, context)
    call finish(c_tow_kernel_load(self%context, c_loc(bytes(1:1)), len(image, c_int64_t), &
      trim(name) // c_null_char, declared, kernel%handle, self%options), stat, errmsg)
  end subroutine tow_kernel_load

  function tow_last_compiler_log() result(text)
    character(len=:), allocatable :: text
    call read_text(c_tow_last_compiler_log(), text)
  end function tow_last_compiler_log

  subroutine tow_kernel_launch(kernel, grid, block, arguments, stat, errmsg, shared_bytes, &
      context, device, stream)
    type(tow_kernel), intent(in) :: kernel
    integer, intent(in) :: grid(:), block(:)
    type(tow_argument), target, optional, intent(in) :: arguments(:)
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    integer, optional, intent(in) :: shared_bytes
    type(tow_context), optional, intent(in) :: context
    character(len=*), optional, intent(in) :: device
    integer(c_intptr_t), optional, intent(in) :: stream
    type(request), target :: self
    type(c_tow_launch) :: launch
    type(tow_array), allocatable, target :: raw(:)
    integer :: i
    logical :: is_open
    if (min(size(grid), size(block)) < 1 .or. max(size(grid), size(block)) > 3) then
      call finish(tow_error_argument, stat, errmsg, &
        "kernel_launch: grid and block each have one to three numbers")
      return
    end if
    launch%size = int(c_sizeof(launch), c_int32_t)
    launch%grid(:size(grid)) = grid
    launch%block(:size(block)) = block
    if (present(shared_bytes)) then
      launch%shared_bytes = int(max(-1, min(shared_bytes, 2**30)), c_int32_t)
    end if
    allocate (raw(0))
    if (present(arguments)) raw = [(view_of(arguments(i)), i = 1, size(arguments))]
    call prepare(self, context, device, stream=stream)
    ! What the program has printed comes before what the kernel prints.
    inquire (output_unit, opened=is_open)
    if (is_open) flush (output_unit)
    call finish(c_tow_kernel_launch(self%context, kernel%handle, launch, &
      size(raw, kind=c_int32_t), raw, self%options), stat, errmsg)
  end subroutine tow_kernel_launch

  subroutine release_kernel(kernel, stat, errmsg)
    type(tow_kernel), intent(in) :: kernel
    integer, optional, intent(out) :: stat
    character(len=*), optional, intent(inout) :: errmsg
    call finish(c_tow_kernel_release(kernel%handle), stat, errmsg)
  end subroutine release_kernel
end module towline_formulas
