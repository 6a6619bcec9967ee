! Threads, small stacks, fork, file mappings and a program with a LAPACK of its own.
module guest_tests
  use, intrinsic :: iso_c_binding
  use checks
  use towline
  implicit none (type, external)
  private
  public :: tests

  integer :: calls_to_own_lapack = 0

  interface
    integer(c_int) function pthread_attr_init(attributes) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: attributes
    end function pthread_attr_init

    integer(c_int) function pthread_attr_setstacksize(attributes, bytes) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: attributes
      integer(c_size_t), value :: bytes
    end function pthread_attr_setstacksize

    integer(c_int) function pthread_create(thread, attributes, start, argument) bind(c)
      import
      implicit none (type, external)
      integer(c_long), intent(out) :: thread
      type(c_ptr), value :: attributes, argument
      type(c_funptr), value :: start
    end function pthread_create

    integer(c_int) function pthread_join(thread, result) bind(c)
      import
      implicit none (type, external)
      integer(c_long), value :: thread
      type(c_ptr), value :: result
    end function pthread_join

    integer(c_int) function fork() bind(c)
      import
      implicit none (type, external)
    end function fork

    integer(c_int) function waitpid(child, status, options) bind(c)
      import
      implicit none (type, external)
      integer(c_int), value :: child, options
      integer(c_int), intent(out) :: status
    end function waitpid

    subroutine leave(status) bind(c, name="_exit")
      import
      implicit none (type, external)
      integer(c_int), value :: status
    end subroutine leave

    integer(c_int) function set_alarm(seconds) bind(c, name="alarm")
      import
      implicit none (type, external)
      integer(c_int), value :: seconds
    end function set_alarm

    type(c_ptr) function tmpfile() bind(c)
      import
      implicit none (type, external)
    end function tmpfile

    integer(c_int) function fileno(file) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: file
    end function fileno

    integer(c_int) function ftruncate(file, bytes) bind(c)
      import
      implicit none (type, external)
      integer(c_int), value :: file
      integer(c_long), value :: bytes
    end function ftruncate

    type(c_ptr) function mmap(address, bytes, protection, flags, file, offset) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: address
      integer(c_long), value :: bytes, offset
      integer(c_int), value :: protection, flags, file
    end function mmap
  end interface

contains

  subroutine tests()
    call many_threads()
    call small_stack()
    call file_mapping()
    call forked_child()
    call check(calls_to_own_lapack == 0, "the program's own zgetrf_ is never called")
  end subroutine tests

  subroutine own_zgetrf() bind(c, name="zgetrf_")
    calls_to_own_lapack = calls_to_own_lapack + 1
  end subroutine own_zgetrf

  ! The factorizations are never released, so the program also exits with live handles.
  subroutine many_threads()
    type(tow_context) :: context
    type(tow_factorization) :: lu
    character(len=200) :: message
    character(len=12) :: wanted
    real(dp) :: x(2)
    integer :: i, wrong, status
    call tow_context_create(context, device=device)
    wrong = 0
    !$omp parallel do num_threads(8) private(lu, x, status, message, wanted) reduction(+:wrong)
    do i = 1, 800
      call tow_factor(i * m, lu, context=context)
      call tow_solve(lu, i * m_b, x)
      if (.not. all(near(x, m_x))) wrong = wrong + 1
      call tow_solve(lu, spread(1.0_dp, 1, i + 2), x, status, message)
      write (wanted, "(a,i0)") "has ", i + 2
      if (index(message, trim(wanted) // " rows") == 0) wrong = wrong + 1
    end do
    call check(wrong == 0, "8 threads on one context each get their own answers and messages")
    call tow_release(context)
  end subroutine many_threads

  type(c_ptr) function solve_order_1000(argument) bind(c, name="") result(nothing)
    type(c_ptr), value, intent(in) :: argument
    complex(dp), pointer :: system(:, :)
    call c_f_pointer(argument, system, [1000, 1002])
    call tow_solve(system(:, :1000), system(:, 1001), system(:, 1002), stat, errmsg, device=device)
    nothing = c_null_ptr
  end function solve_order_1000

  subroutine small_stack()
    integer(c_long), target :: attributes(32)
    integer(c_long) :: thread
    complex(dp), allocatable, target :: system(:, :)
    real(dp), allocatable :: parts(:, :, :)
    integer(c_int) :: failure
    allocate (parts(1000, 1002, 2))
    call random_number(parts)
    system = cmplx(parts(:, :, 1), parts(:, :, 2), dp)
    failure = pthread_attr_init(c_loc(attributes))
    if (failure == 0) failure = pthread_attr_setstacksize(c_loc(attributes), 256 * 1024_c_size_t)
    if (failure == 0) then
      failure = pthread_create(thread, c_loc(attributes), c_funloc(solve_order_1000), c_loc(system))
    end if
    if (failure == 0) failure = pthread_join(thread, c_null_ptr)
    call expect(tow_ok, "order 1000 on a stack of 256 KiB")
    call check(failure == 0 .and. backward_ratio(system(:, :1000), system(:, 1001:1001), &
      system(:, 1002:), epsilon(1.0_dp)) < 30, "order 1000 on a stack of 256 KiB")
  end subroutine small_stack

  subroutine file_mapping()
    integer(c_int), parameter :: read_and_write = 3, shared = 1
    real(dp), pointer :: a(:, :)
    real(dp) :: x(2)
    integer(c_int) :: file
    integer :: i
    file = fileno(tmpfile())
    if (ftruncate(file, 4096_c_long) /= 0) error stop "no temporary file"
    call c_f_pointer(mmap(c_null_ptr, 4096_c_long, read_and_write, shared, file, 0_c_long), a, &
      [2, 2])
    a = m
    do i = 1, 2
      call tow_pin(a, stat)
      call check(any(stat == [tow_ok, tow_warning_not_pinned]), "pinning a file mapping twice")
    end do
    call tow_solve(a, m_b, x)
    call check(all(near(x, m_x)), "solving from a file mapping")
    do i = 1, 2
      call tow_unpin(a, stat, errmsg)
      call expect(tow_ok, "unpinning a file mapping")
    end do
  end subroutine file_mapping

  subroutine forked_child()
    real(dp), pointer :: a(:, :)
    real(dp) :: x(2)
    integer(c_int) :: child, status
    call tow_allocate(a, [2, 2])
    a = m
    call expect_m_solves("solving before a fork")
    child = fork()
    if (child == 0) then
      status = set_alarm(30)
      call tow_solve(a, m_b, x, stat, device="auto")
      if (stat /= tow_ok .or. .not. all(near(x, m_x))) call leave(1)
      call tow_solve(a, m_b, x, stat, device="cuda")
      call leave(merge(0, 2, stat == tow_error_device))
    end if
    status = -1
    if (child > 0) child = waitpid(child, status, 0)
    call check(status == 0, "a forked child solves on the CPU, and is refused the GPU")
    call expect_m_solves("solving after a fork")
    call tow_free(a)
  end subroutine forked_child
end module guest_tests

program guest
  use checks, only: on_each_device, summarize
  use guest_tests, only: tests
  implicit none (type, external)
  call on_each_device(tests)
  call summarize()
end program guest
