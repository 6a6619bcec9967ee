! Every kind of actual argument reaches the library as the caller meant it.
program arrays
  use, intrinsic :: iso_c_binding, only: c_loc
  use checks
  use towline
  implicit none (type, external)

  call on_each_device(tests)
  call summarize()

contains

  subroutine tests()
    call sections()
    call components_and_expressions()
    call shared_storage()
    call shapes()
    call adjoints()
  end subroutine tests

  subroutine expect_x(x, behaviour)
    real(dp), intent(inout) :: x(:)
    character(len=*), intent(in) :: behaviour
    call expect(tow_ok, behaviour)
    call check(all(near(x, m_x)), behaviour)
    x = -1
  end subroutine expect_x

  subroutine sections()
    real(dp) :: a(4, 4), before(4, 4), x(2), shifted(-3:-2, 7:8), n(3, 3), rows(3, 2)
    real(dp), target :: padded(3, 2), vectors(2, 2)
    a = -1
    a(1:4:2, 1:4:2) = m
    before = a
    call tow_solve(a(1:4:2, 1:4:2), m_b, a(4, 4:2:-2), stat, errmsg)
    call expect_x(a(4, 4:2:-2), "stepped sections of one parent")
    call check(all(near(a, before)), "the rest of the parent is untouched")
    call tow_solve(a(3:1:-2, 3:1:-2), m_b(2:1:-1), x(2:1:-1), stat, errmsg)
    call expect_x(x, "reversed sections")
    a(:2, :2) = transpose(m)
    call tow_solve(transpose(a(:2, :2)), m_b, x, stat, errmsg)
    call expect_x(x, "a transposed section")
    shifted = m
    call tow_solve(shifted, m_b, x, stat, errmsg)
    call expect_x(x, "lower bounds other than 1")
    n = nine
    call tow_solve(n(2:, 2:), [17.0_dp, 26.0_dp], x, stat, errmsg)
    call expect_x(x, "a trailing block")
    rows = 0
    call tow_solve(m, spread(m_b, 2, 2), rows(3:1:-2, :), stat, errmsg)
    call check(all(near(rows(3, :), m_x(1))) .and. all(near(rows(2, :), 0.0_dp)), "a stepped x")
    call expect_x(rows(3:1:-2, 2), "a stepped x")
    padded(:2, :) = m
    vectors(:, 1) = m_b
    call tow_solve(tow_matrix(c_loc(padded), tow_float64, 2, 2, leading=3), &
      tow_vector(c_loc(vectors), tow_float64, 2), &
      tow_vector(c_loc(vectors(1, 2)), tow_float64, 2), stat, errmsg)
    call expect_x(vectors(:, 2), "views of addresses, with a leading dimension")
  end subroutine sections

  subroutine components_and_expressions()
    type :: cell
      integer :: tag
      real(dp) :: y
    end type cell
    type(cell), target :: cells(2, 2), unknowns(2)
    real(dp), pointer :: p(:, :)
    complex(dp) :: z(2, 2)
    real(dp) :: x(2), a(2, 2)
    cells%y = m
    unknowns = cell(7, 0)
    call tow_solve(cells%y, m_b, unknowns%y, stat, errmsg)
    call expect_x(unknowns%y, "components of a derived type")
    call check(all(unknowns%tag == 7), "the other components are untouched")
    p => cells%y
    call tow_solve(p, m_b, x, stat, errmsg)
    call expect_x(x, "a pointer to components")
    z = cmplx(9, m, dp)
    call tow_solve(z%im, m_b, x, stat, errmsg)
    call expect_x(x, "imaginary parts")
    a = m
    call tow_solve(3 * a, matmul(a, 3 * m_x), x, stat, errmsg)
    call expect_x(x, "expressions")
    call tow_solve(a([2, 1], :), m_b([2, 1]), x, stat, errmsg)
    call expect_x(x, "vector subscripts")
  end subroutine components_and_expressions

  subroutine shared_storage()
    real(dp), target :: augmented(2, 3)
    real(dp), pointer :: b(:)
    augmented(:, :2) = m
    augmented(:, 3) = m_b
    b => augmented(:, 3)
    call tow_solve(augmented(:, :2), b, augmented(:, 3), stat, errmsg)
    call expect_x(b, "x is b")
    b = m_b
    call tow_solve(augmented(:, :2), b, augmented(1, 2:3), stat, errmsg)
    call expect_x(augmented(1, 2:3), "x overlaps both a and b")
  end subroutine shared_storage

  subroutine shapes()
    real(dp) :: none(0, 0), no_b(0, 3), no_x(0, 3), no_columns(2, 0), many(2, 1025)
    call tow_solve(none, no_b, no_x, stat, errmsg)
    call expect(tow_ok, "an empty system")
    call tow_solve(m, many(:, :0), no_columns, stat, errmsg)
    call expect(tow_ok, "no right-hand sides")
    call tow_solve(m, spread(m_b, 2, 1025), many, stat, errmsg)
    call expect(tow_ok, "1025 right-hand sides")
    call check(all(near(many, spread(m_x, 2, 1025))), "1025 right-hand sides")
  end subroutine shapes

  subroutine adjoints()
    complex(dp), parameter :: i = (0, 1), one = 1, b(2) = [one, 0 * one]
    type(tow_factorization) :: lu
    complex(dp) :: x(2)
    call tow_factor(reshape([one, 0 * one, i, 2 * one], [2, 2]), lu)
    call tow_solve(lu, b, x, trans="T")
    call check(all(abs(x - [one, -i / 2]) < 1e-15_dp), "T does not conjugate")
    call tow_solve(lu, b, x, trans="C")
    call check(all(abs(x - [one, i / 2]) < 1e-15_dp), "C conjugates")
    call tow_release(lu)
  end subroutine adjoints
end program arrays
