! Products, inverses and decompositions on each element type, judged by their residuals.
module operations_tests
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_loc
  use checks
  use towline
  implicit none (type, external)
  private
  public :: tests

contains

  subroutine tests()
    call float32("float32")
    call float64("float64")
    call complex64("complex64")
    call complex128("complex128")
    call options()
    call norms_and_chains()
    call stacks()
    if (device /= "cpu") call device_arrays()
  end subroutine tests

  subroutine agree(found, wanted, eps, behaviour)
    complex(dp), intent(in) :: found(:), wanted(:)
    real(dp), intent(in) :: eps
    character(len=*), intent(in) :: behaviour
    call check(sum(abs(found - wanted)) <= 200 * eps * sum(abs(wanted)), behaviour)
  end subroutine agree

  subroutine equal(found, wanted, behaviour)
    real(dp), intent(in) :: found(:)
    integer, intent(in) :: wanted(:)
    character(len=*), intent(in) :: behaviour
    call check(all(abs(found - wanted) < 1e-12_dp), behaviour)
  end subroutine equal

  function diagonal(values) result(matrix)
    complex(dp), intent(in) :: values(:)
    complex(dp) :: matrix(size(values), size(values))
    integer :: i
    matrix = 0
    do i = 1, size(values)
      matrix(i, i) = values(i)
    end do
  end function diagonal

  function upper(a) result(matrix)
    complex(dp), intent(in) :: a(:, :)
    complex(dp) :: matrix(size(a, 1), size(a, 2))
    integer :: j
    matrix = a
    do j = 1, size(a, 2)
      matrix(j + 1:, j) = 0
    end do
  end function upper

  subroutine float32(name)
    use, intrinsic :: iso_fortran_env, only: wp => real32
    implicit real(wp) (a-z)
    include "operations.inc"
  end subroutine float32

  subroutine float64(name)
    use, intrinsic :: iso_fortran_env, only: wp => real64
    implicit real(wp) (a-z)
    include "operations.inc"
  end subroutine float64

  subroutine complex64(name)
    use, intrinsic :: iso_fortran_env, only: wp => real32
    implicit complex(wp) (a-z)
    include "operations.inc"
  end subroutine complex64

  subroutine complex128(name)
    use, intrinsic :: iso_fortran_env, only: wp => real64
    implicit complex(wp) (a-z)
    include "operations.inc"
  end subroutine complex128

  subroutine norms_and_chains()
    real(dp), target :: a(2, 2), power(2, 2), x(2), b(2)
    real(dp) :: stack(2, 2, 2), powers(2, 2, 2), w(1, 2), y(3)
    integer :: ranks(2), count
    a = m
    stack = reshape([a, 2 * a], shape(stack))
    call tow_matrix_norm(a, y(1))
    call tow_matrix_norm(stack, y(2:), norm="inf")
    call equal([y(1)**2, y(2:)], [21, 4, 8], "a matrix has a norm, and so has each of a stack")
    call tow_vector_norm(a, x, p=1)
    call equal(x, [2, 5], "each column has a norm")
    call tow_matrix_rank(stack, ranks, absolute=3)
    call tow_matrix_rank(a, count, relative=3.0)
    call check(all([ranks, count] == [1, 2, 0]), "a rank takes either limit")

    call tow_matrix_power(stack, 2, powers)
    call equal([powers(:, :, 2)], [16, 0, 24, 64], "each of a stack has a power")
    call tow_matrix_power(a, -2, power)
    b = [4, 8]
    call tow_multi_dot([tow_arg(power), tow_arg(a), tow_arg(b)], tow_arg(x))
    call equal(x, [1, 2], "a chain may end in a vector")
    call tow_solve(a, b, x, assume_a="diagonal")
    call equal(x, [2, 2], "assume_a reads the diagonal alone")
    call tow_cholesky_solve(a, [8.0_dp, 36.0_dp], x, triangle="upper")
    call equal(x, [1, 2], "a Cholesky factor may be the upper triangle")

    call tow_eigh_subset(stack, w, b=stack, first=2, problem=2)
    call equal([w], [16, 64], "eigenvalues count from 1")
    call tow_eigh_subset(a, x, count=count, low=3)
    call equal([x(1), real(count, dp)], [4, 1], "a subset may have a limit")
    call tow_vector_norm(a, x, stat, errmsg, p=(1, 1))
    call expect(tow_error_argument, "a complex p is refused", "p must be real")
  end subroutine norms_and_chains

  subroutine options()
    real(dp), parameter :: half(2, 2) = reshape([4, 2, 77, 2], [2, 2])
    real(dp), parameter :: graded(2, 2) = reshape([4, 0, 0, 1], [2, 2])
    real(dp) :: x(2), a(2, 2), residual
    complex(dp) :: z(2)
    integer :: pivots(2), rank
    type(tow_factorization) :: lu
    type(tow_report) :: report
    call tow_solve(half, [8.0_dp, 6.0_dp], x, assume_a="positive definite", triangle="lower")
    call equal(x, [1, 2], "assume_a reads the triangle that is named")
    call tow_solve(transpose(half), [8.0_dp, 6.0_dp], x, assume_a="sym")
    call equal(x, [1, 2], "and otherwise the upper one")
    call tow_solve_triangular(half, [1.0_dp, 4.0_dp], x, triangle="lower", unit_diagonal=.true.)
    call equal(x, [1, 2], "a unit diagonal is not read")
    a = 9
    call tow_cholesky(half, a, keep_other_triangle=.true.)
    call equal([a], [2, 1, 9, 1], "the other triangle is kept")
    call tow_factor(half, lu, assume_a="pos", triangle="lower")
    call tow_export(lu, a)
    call tow_release(lu)
    call equal([a], [2, 1, 0, 1], "a Cholesky factor goes out without pivots")
    call tow_import(lu, a, triangle="lower")
    call tow_solve(lu, [8.0_dp, 6.0_dp], x)
    call tow_release(lu)
    call equal(x, [1, 2], "and comes back")

    x = 1
    call tow_matmul(m, m_x, x, alpha=2, beta=3.0, trans_a="T")
    call equal(x, [7, 21], "matmul accumulates")
    call tow_matmul(cmplx(m, kind=dp), cmplx(m_x, kind=dp), z, alpha=(0, 1))
    call equal([real(z), aimag(z)], [0, 0, 4, 8], "alpha may be complex")
    call tow_lstsq(graded, [8.0_dp, 3.0_dp], x, residual, rank, cutoff=0.5_dp)
    call equal([x, residual, real(rank, dp)], [2, 0, 9, 1], "lstsq takes a cutoff")
    call tow_pinv(graded, a, cutoff=0.5)
    call equal(4 * [a], [1, 0, 0, 0], "and so does pinv")
    call tow_cond(graded, x(1), norm="-2")
    call tow_cond(graded, x(2), norm="nuc")
    call equal(4 * x, [1, 25], "cond takes a norm")

    call tow_cond(graded, x(1), stat, errmsg, norm="3")
    call expect(tow_error_argument, "an unknown norm is refused", 'cond: norm is "3"')
    call tow_pinv(graded, a, stat, errmsg, cutoff="none")
    call expect(tow_error_argument, "so is a cutoff that is no number", "cutoff must be a number")
    call tow_cholesky(reshape([1, 1, 1, 1] * 1.0_dp, [2, 2]), a, stat, errmsg)
    call expect(tow_error_not_positive_definite, "cholesky fails")
    report = tow_last_report()
    call check(report%failed_pivot == 2 .and. report%device == device, "and reports where")
    call tow_lu_factor(0 * m, a, pivots, stat, errmsg)
    call expect(tow_warning_singular, "lu_factor warns of a zero pivot")
  end subroutine options

  ! Each axis has a length of its own where it can, so that a mixed-up one is refused.
  subroutine stacks()
    real(dp) :: a(2, 2, 3), b(2, 2, 3), c(2, 2, 3), w(2, 3), x(2, 3), each(3), logs(3)
    real(dp) :: sides(2, 4, 3), solved(2, 4, 3), residuals(4, 3)
    complex(dp) :: z(2, 3), v(2, 2, 3)
    integer :: pivots(2, 3), ranks(3)
    integer(c_int32_t) :: status(3)
    integer, parameter :: ones(*) = [1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1]
    type(tow_factorization) :: lu
    a = reshape([4, 0, 0, 1, 1, 0, 0, 16, 1, 0, 0, 1], shape(a))
    call tow_inv(a, b)
    call tow_matmul(a, b, c)
    call equal([c], ones, "a stack is inverted and multiplied")
    call tow_matmul(a, m, b)
    call tow_matmul(m, a, c)
    call equal([b(:, :, 1), c(:, :, 1)], [8, 0, 4, 4, 8, 0, 1, 4], "one matrix multiplies a stack")
    call tow_det(a, each)
    call equal(each, [4, 16, 1], "each matrix has its determinant")
    call tow_slogdet(a, each, logs)
    call equal(each * exp(logs), [4, 16, 1], "and its logarithm")
    call tow_cond(a, each)
    call equal(each, [4, 16, 1], "and its condition number")
    call tow_lu_factor(a(2:1:-1, :, :), b, pivots)
    call check(all(pivots == 2) .and. all(abs(b - a) <= 0), "and its pivots")
    call tow_import(lu, b, pivots)
    call tow_inv(lu, c)
    call tow_matmul(a, c(:, 2:1:-1, :), b)
    call equal([b], ones, "a stack's factors come back")
    call tow_export(lu, b, pivots)
    call tow_release(lu)
    call equal([b], [nint(a)], "and go out")

    call tow_eigh(a, w, b)
    call equal([w, abs(b(:, :, 1))], [1, 4, 1, 16, 1, 1, 0, 1, 1, 0], "eigh takes a stack")
    call tow_eigvalsh(a, x, b=a)
    call equal([x], [1, 1, 1, 1, 1, 1], "eigvalsh takes two")
    call tow_eig(a, z, v)
    call equal([real(product(z, 1)), sum(abs(v))], [4, 16, 1, 6], "eig takes a stack")
    call tow_eigvals(a, z)
    call equal(real(sum(z, 1)), [5, 17, 2], "so does eigvals")
    call tow_svd(a, s=x)
    call equal([x], [4, 1, 16, 1, 1, 1], "and svd")
    call tow_qr(a, r=b)
    call tow_qr_reflectors(a, c, x)
    call equal(abs([b, c]), nint([a, a]), "and qr")
    call tow_pinv(a, b)
    call tow_matmul(a, b, c)
    call equal([c], ones, "and pinv")
    call tow_lstsq(a, w, x, each, ranks)
    call equal([4 * x, real(ranks, dp)], [1, 16, 4, 4, 4, 4, 2, 2, 2], "lstsq takes vectors")
    call tow_solve_triangular(a, w, x)
    call equal([4 * x], [1, 16, 4, 4, 4, 4], "so does solve_triangular")
    sides = 16
    call tow_lstsq(a, sides, solved, residuals, s=x)
    call equal([solved(:, 4, :), residuals(4, :)], [4, 16, 16, 1, 16, 16, 0, 0, 0], "and matrices")
    solved = 0
    call tow_solve_triangular(a, sides, solved)
    call equal([solved(:, 4, :)], [4, 16, 16, 1, 16, 16], "and so does solve_triangular")

    a(2, 2, 2) = -1
    call tow_cholesky(a, b, status=status)
    call check(all(status == [tow_ok, tow_error_not_positive_definite, tow_ok]), "each has a code")
    call equal([b(:, :, 1)], [2, 0, 0, 1], "and the others are factored")
  end subroutine stacks

  subroutine device_arrays()
    real(dp) :: a(2, 2, 3)
    real(dp), target :: w(2, 3)
    type(tow_array) :: first, second
    a = reshape([4, 0, 0, 1, 1, 0, 0, 16, 1, 0, 0, 1], shape(a))
    call tow_allocate(first, shape(a), tow_float64)
    call tow_allocate(second, shape(a), tow_float64)
    call tow_copy(a, first)
    call tow_matmul(first, first, second)
    call tow_eigvalsh(second, tow_matrix(c_loc(w), tow_float64, 2, 3))
    call equal([w], [1, 16, 1, 256, 1, 1], "a stack on the GPU gives eigenvalues on the host")
    call tow_inv(first, second)
    call tow_copy(second, a)
    call equal(16 * [a], [4, 0, 0, 16, 16, 0, 0, 1, 16, 0, 0, 16], "and is inverted there")
    call tow_free(first)
    call tow_free(second)
  end subroutine device_arrays
end module operations_tests

program operations
  use checks, only: on_each_device, summarize
  use operations_tests, only: tests
  implicit none (type, external)
  call on_each_device(tests)
  call summarize()
end program operations
