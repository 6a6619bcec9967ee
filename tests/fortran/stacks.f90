! Stacks of systems, whose last axis counts them.
program stacks
  use, intrinsic :: iso_fortran_env, only: int32
  use checks
  use towline
  implicit none (type, external)

  call on_each_device(tests)
  call summarize()

contains

  subroutine tests()
    real(dp) :: a(2, 2, 3), b(2, 3), x(2, 3), sides(2, 1, 3), solved(2, 1, 3)
    real(dp) :: rcond(3), sign(3), logabsdet(3)
    integer(int32) :: status(6)
    type(tow_factorization) :: lu
    a = reshape([m, 0 * m, 2 * m], shape(a))
    b = spread(m_b, 2, 3)
    sides = reshape(b, shape(sides))
    status = 99

    call tow_solve(a, b, x, stat, errmsg, status=status(::2))
    call expect(tow_ok, "with a status, a singular system is no error")
    call check(all(status == [0, 99, int(tow_error_singular), 99, 0, 99]), "each has its code")
    call check(all(x(:, 1) == m_x .and. x(:, 2) /= x(:, 2) .and. x(:, 3) == m_x / 2), &
      "the others are solved, and the singular one is NaN")
    call tow_solve(a, sides, solved, stat, errmsg)
    call expect(tow_error_singular, "without, the error counts from 1", "system 2: a is singular")
    call check(all(solved(:, 1, 3) == m_x / 2), "a stack of matrices is solved")
    call tow_solve(m, sides, solved)
    call check(all(solved(:, 1, :) == spread(m_x, 2, 3)), "one matrix serves a stack")

    call tow_factor(a, lu, status=status(:3))
    call tow_solve(lu, b, x, trans="T", status=status(:3))
    call check(all(x(:, 1) == [2.0_dp, 1.5_dp]) .and. status(2) == tow_error_singular, &
      "a stack's factors solve a stack of vectors")
    call tow_solve(lu, sides, solved, status=status(:3))
    call check(all(solved(:, 1, 3) == m_x / 2), "and one of matrices")
    call tow_rcond(lu, rcond)
    call tow_slogdet(lu, sign, logabsdet)
    call check(rcond(1) > 0.3_dp .and. rcond(2) == 0 .and. all(sign == [1, 0, 1]) .and. &
      abs(logabsdet(3) - log(32.0_dp)) < 1e-14_dp, "each matrix has its rcond and determinant")
    call tow_release(lu)
  end subroutine tests

end program stacks
