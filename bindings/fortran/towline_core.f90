! What every call shares: statuses, options and views. Private to the towline module.
!
! No procedure here calls a function of deferred length: gfortran keeps that length in a static
! variable, which threads would share.
module towline_core
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_double, c_f_pointer, c_float, &
    c_funloc, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_sizeof
  use, intrinsic :: iso_fortran_env, only: error_unit
  use towline_c
  implicit none
  public

  ! What a stack holds, as the number of axes that each member has.
  integer(c_int32_t), parameter :: numbers = 0, vectors = 1, matrices = 2

  character(len=10), parameter :: methods(0:2) = ["auto      ", "dense     ", "compressed"]

  type :: tow_context
    type(c_ptr), private :: handle = c_null_ptr
  end type tow_context

  type :: tow_report
    integer :: status = 0, refinement_steps = 0
    real(c_double) :: seconds = 0, rcond = 0
    character(len=64) :: device = "", method = ""
    character(len=512) :: reason = ""
    integer :: failed_pivot = 0
    real(c_double) :: residual = 0
  end type tow_report

  abstract interface
    subroutine tow_progress(fraction, cancel)
      import :: c_double
      implicit none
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
    call choose(self, "check", check, ["full   ", "none   ", "sampled"], choice)
    self%options%check = choice
    call choose(self, "assume_a", assume_a, [character(len=17) :: "general", "positive definite", &
      "symmetric", "hermitian", "triangular", "diagonal", "tridiagonal", "gen", "pos", "sym", &
      "her"], choice)
    self%options%assume_a = mod(choice, 7_c_int32_t)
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

  ! The tolerance may be of either precision, so that 1e-6 serves as well as 1d-6.
  subroutine set_tolerance(self, tolerance, method)
    type(request), intent(inout) :: self
    class(*), optional, intent(in) :: tolerance
    character(len=*), optional, intent(in) :: method
    integer(c_int32_t) :: choice
    call choose(self, "method", method, methods, choice)
    self%options%method = choice
    if (.not. present(tolerance)) return
    select type (tolerance)
    type is (real(c_float))
      self%options%tolerance = tolerance
    type is (real(c_double))
      self%options%tolerance = tolerance
    end select
    ! C would take a zero for none.
    if (self%options%tolerance == 0) then
      self%refusal = "tolerance must be a real of single or double precision, above 0 and below 1"
    end if
  end subroutine set_tolerance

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
    report%residual = raw%residual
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

  ! ---- Contexts ----

  type(c_ptr) function handle_of(context) result(handle)
    type(tow_context), optional, intent(in) :: context
    handle = c_null_ptr
    if (present(context)) handle = context%handle
  end function handle_of

  type(tow_context) function context_of(handle) result(context)
    type(c_ptr), intent(in) :: handle
    context%handle = handle
  end function context_of
end module towline_core
