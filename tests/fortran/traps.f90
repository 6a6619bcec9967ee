! Built with -ffpe-trap=invalid,zero,overflow.
program traps
  use, intrinsic :: ieee_arithmetic, only: ieee_get_halting_mode, ieee_positive_inf, &
    ieee_set_halting_mode, ieee_usual, ieee_value
  use checks
  use towline
  implicit none (type, external)

  call on_each_device(tests)
  call summarize()

contains

  ! One procedure: returning from one that uses the IEEE modules may restore the traps by itself.
  subroutine tests()
    integer, parameter :: n = 600
    complex(dp), allocatable :: a(:, :), b(:, :), x(:, :)
    real(dp), allocatable :: parts(:, :)
    real(dp) :: y(2), bad(2, 2), rcond
    type(tow_factorization) :: lu
    logical :: halting(size(ieee_usual))
    call ieee_set_halting_mode(ieee_usual, .true.)  ! flang has no such option
    allocate (parts(n, n), x(n, 1))
    call random_number(parts)
    a = cmplx(parts, transpose(parts)**2, dp) * 1e100_dp
    b = a(:, 5:5) - a(:, 9:9)

    call tow_solve(a, b, x, precision="full")
    call check(backward_ratio(a, b, x, epsilon(rcond)) < 30, "full precision under traps")
    call tow_solve(a, b, x, precision="mixed")
    call check(backward_ratio(a, b, x, epsilon(rcond)) < 30, "mixed precision under traps")
    call tow_factor(a, lu)
    call tow_rcond(lu, rcond)
    call tow_release(lu)
    call check(rcond > 1e-10_dp .and. rcond < 1, "rcond under traps")

    call tow_solve(0 * m, m_b, y, stat, errmsg)
    call expect(tow_error_singular, "a zero pivot is a status, not a signal")
    call tow_solve(m * 1e-200_dp, m_b * 1e200_dp, y, stat, errmsg)
    call expect(tow_error_overflow, "overflow is a status, not a signal")
    bad = m
    bad(1, 2) = ieee_value(rcond, ieee_positive_inf)
    call tow_solve(bad, m_b, y, stat, errmsg)
    call expect(tow_error_not_finite, "an infinity is a status, not a signal")

    call ieee_get_halting_mode(ieee_usual, halting)
    call check(all(halting), "the traps are still on")
  end subroutine tests
end program traps
