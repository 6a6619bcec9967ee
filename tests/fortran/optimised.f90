! An optimiser must see that a call writes its outputs, although only views of them reach C.
! Each output is a local variable whose earlier value the compiler knows.
module optimised_tests
  use, intrinsic :: iso_c_binding, only: c_loc
  use checks
  use towline
  implicit none (type, external)
  private
  public :: tests

contains

  subroutine tests()
    call arrays()
    call views()
    call factors()
  end subroutine tests

  subroutine arrays()
    real(dp) :: x(2), columns(2, 1)
    x = 0
    call tow_solve(m, m_b, x)
    call check(near(x(2), m_x(2)), "a vector is written")
    columns = 0
    call tow_solve(m, reshape(m_b, [2, 1]), columns)
    call check(near(columns(2, 1), m_x(2)), "a matrix is written")
  end subroutine arrays

  subroutine views()
    real(dp), target :: a(2, 2), b(2), x(2), copy(2)
    real(dp) :: back(2)
    a = m
    b = m_b
    x = 0
    call tow_solve(tow_matrix(c_loc(a), tow_float64, 2, 2), tow_vector(c_loc(b), tow_float64, 2), &
      tow_vector(c_loc(x), tow_float64, 2))
    call check(near(x(2), m_x(2)), "a view is written by a solve")
    copy = 0
    call tow_copy(m_b, tow_vector(c_loc(copy), tow_float64, 2))
    call check(near(copy(2), m_b(2)), "a view is written by a copy")
    back = 0
    call tow_copy(tow_vector(c_loc(b), tow_float64, 2), back)
    call check(near(back(2), m_b(2)), "an array is written by a copy")
  end subroutine views

  subroutine factors()
    type(tow_factorization) :: lu
    real(dp) :: x(2), rcond, sign, logabsdet
    call tow_factor(m, lu)
    x = 0
    call tow_solve(lu, m_b, x)
    call check(near(x(2), m_x(2)), "a solution from factors is written")
    rcond = 0
    call tow_rcond(lu, rcond)
    call check(rcond > 0.39_dp, "rcond is written")
    sign = 0
    logabsdet = 0
    call tow_slogdet(lu, sign, logabsdet)
    call check(near(sign * exp(logabsdet), 8.0_dp), "the determinant is written")
    call tow_release(lu)
  end subroutine factors
end module optimised_tests

program optimised
  use checks, only: on_each_device, summarize
  use optimised_tests, only: tests
  implicit none (type, external)
  call on_each_device(tests)
  call summarize()
end program optimised
