! Offsets past 32 bits, and large pinned allocations.
program large
  use, intrinsic :: iso_fortran_env, only: sp => real32
  use checks
  use towline
  implicit none (type, external)

  call on_each_device(tests)
  call summarize()

contains

  subroutine tests()
    call pinned_memory_is_returned()
    call offsets()
  end subroutine tests

  integer function resident_mib()
    character(len=80) :: line
    integer :: unit, kib
    open (newunit=unit, file="/proc/self/status", action="read")
    line = ""
    do while (line(:6) /= "VmRSS:")
      read (unit, "(a)") line
    end do
    close (unit)
    read (line(8:), *) kib
    resident_mib = kib / 1024
  end function resident_mib

  subroutine pinned_memory_is_returned()
    real(dp), pointer :: a(:, :)
    integer :: before
    call expect_m_solves("starting the device")
    call tow_allocate(a, [1, 1])
    call tow_free(a)
    before = resident_mib()
    call tow_allocate(a, [2**17, 600])
    a = 1
    call check(abs(resident_mib() - before - 600) < 60, "600 MiB of pinned memory takes 600 MiB")
    call tow_free(a)
    call check(resident_mib() - before < 60, "freed pinned memory goes back to the system")
  end subroutine pinned_memory_is_returned

  subroutine offsets()
    integer, parameter :: n = 46400
    real(sp), allocatable :: a(:, :), b(:), x(:), wanted(:)
    integer :: i
    allocate (a(n, n), x(n))
    a(::n - 1, ::n - 1) = real(m, sp)
    call tow_solve(a(::n - 1, ::n - 1), real(m_b, sp), x(:2))
    call check(all(abs(x(:2) - m_x) < 1e-6), "a section whose corners are 8 GB apart")
    ! The whole matrix would take a small machine's CPU a quarter of an hour.
    if (device == "cpu") return

    !$omp parallel do
    do i = 1, n
      a(:, i) = 0
      if (i < n - 1) a(i, i) = 2
    end do
    a(n - 1:, n - 1:) = real(m(2:1:-1, :), sp)
    a(1, n) = 1
    wanted = [(real(1 + mod(i, 7), sp), i = 1, n)]
    b = 2 * wanted
    b(1) = b(1) + wanted(n)
    b(n - 1:) = matmul(a(n - 1:, n - 1:), wanted(n - 1:))
    call tow_solve(a, b, x, stat, errmsg)
    call expect(tow_ok, "order 46400, with pivoting in the last columns")
    call check(all(abs(x - wanted) < 1e-4), "order 46400 recovers a known x")
  end subroutine offsets
end program large
