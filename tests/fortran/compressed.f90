! Tolerances and compressed factors.
module compressed_tests
  use, intrinsic :: iso_fortran_env, only: int8, int64, sp => real32
  use checks
  use towline
  implicit none (type, external)
  private
  public :: tests

  ! A kernel that is not symmetric, between points on a line that are numbered out of order.
  integer, parameter :: n = 901
  character(len=*), parameter :: text = "i = index(1); j = index(2); d = abs(t[i] - t[j]);" // &
    "where(i == j, 4, 0) + exp(9j*d)*(1 + t[i])/(n*(d + 0.01))"
  real(dp), target :: t(n)
  complex(dp), allocatable :: exact(:, :)
  complex(dp) :: b(n, 2)
  logical :: broken = .false.

contains

  subroutine tests()
    type(tow_operator) :: written, called
    real(dp) :: parts(n, 2, 2), d(n)
    integer :: j
    t = [(mod(389 * j, n), j=1, n)] / real(n, dp)
    if (.not. allocated(exact)) allocate (exact(n, n))
    do j = 1, n
      d = abs(t - t(j))
      exact(:, j) = exp(cmplx(0, 9 * d, dp)) * (1 + t) / (n * (d + 0.01_dp))
      exact(j, j) = exact(j, j) + 4
    end do
    call random_number(parts)
    b = cmplx(parts(:, :, 1), parts(:, :, 2), dp) - (0.5_dp, 0.5_dp)
    call tow_operator_from_formula(text, "t, n", [tow_arg(t), tow_arg(n)], [n, n], written, &
      points=reshape(t, [1, n]))
    call tow_operator_from_function(fill, b(1, 1), [n, n], called, points=reshape(t, [1, n]))

    call a_solve_meets_its_tolerance(written, "formula: ")
    call a_solve_meets_its_tolerance(called, "procedure: ")
    call factors_are_saved_and_loaded(written)
    call a_procedure_can_fail_in_a_later_solve(called)
    call mistakes_are_named(written)
    call factors_outlive_their_operator(written, "formula: ")
    call factors_outlive_their_operator(called, "procedure: ")
    call single_precision_is_compressed()
  end subroutine tests

  subroutine fill(rows, columns, entries, failed)
    integer, intent(in) :: rows(:), columns(:)
    complex(dp), intent(out) :: entries(:, :)
    logical, intent(inout) :: failed
    entries = exact(rows, columns)
    failed = broken
  end subroutine fill

  subroutine fill_single(rows, columns, entries, failed)
    integer, intent(in) :: rows(:), columns(:)
    real(sp), intent(out) :: entries(:, :)
    logical, intent(inout) :: failed
    entries = real(exact(rows, columns), sp)
    failed = broken
  end subroutine fill_single

  ! That of the worst of b's first columns.
  real(dp) function residual(a, x)
    complex(dp), intent(in) :: a(:, :), x(:, :)
    associate (sides => b(:, :size(x, 2)))
      residual = maxval(norm2(abs(sides - matmul(a, x)), dim=1) / norm2(abs(sides), dim=1))
    end associate
    ! maxval passes over a NaN.
    if (.not. all(abs(x) <= huge(residual))) residual = huge(residual)
  end function residual

  subroutine a_solve_meets_its_tolerance(a, label)
    type(tow_operator), intent(in) :: a
    character(len=*), intent(in) :: label
    complex(dp) :: x(n, 2)
    type(tow_report) :: report
    x = 0
    call tow_solve(a, b, x, stat, errmsg, tolerance=1e-8_dp, method="compressed")
    call expect(tow_ok, label // "it solves")
    report = tow_last_report()
    call check(report%method == "compressed lu" .and. report%device == device, label // "method")
    call check(report%residual <= 1e-8_dp, label // "the report is within the tolerance")
    call check(residual(exact, x) <= 1.01_dp * report%residual + 1e-14_dp, label // "and is true")

    x = 0
    call tow_solve(a, b(:, 1), x(:, 1), tolerance=1e-4, method="compressed", check="sampled")
    report = tow_last_report()
    call check(residual(exact, x(:, :1)) <= 3e-4_dp, label // "a sampled solve")
    if (device /= "cpu" .and. index(label, "formula") > 0) then
      call check(index(report%reason, "not sampled") > 0, label // "a GPU sees every entry")
    else
      call check(index(report%reason, "estimated") > 0, label // "its residual is estimated")
    end if

    call tow_solve(a, b, x, tolerance=1e-8, method="dense")
    report = tow_last_report()
    call check(residual(exact, x) <= 1e-8_dp .and. report%method /= "compressed lu", &
      label // "a dense solve")
  end subroutine a_solve_meets_its_tolerance

  subroutine factors_outlive_their_operator(a, label)
    type(tow_operator), intent(in) :: a
    character(len=*), intent(in) :: label
    type(tow_factorization) :: lu
    complex(dp) :: x(n, 2), sign
    real(dp) :: logabsdet
    character(len=10) :: method
    integer(int64) :: nbytes
    integer(kind(tow_ok)) :: dtype
    integer :: order
    call tow_factor(a, lu, tolerance=1e-4, method="compressed")
    call tow_release(a)
    call tow_factorization_describe(lu, order, dtype, method, nbytes)
    call check(order == n .and. dtype == tow_complex128 .and. method == "compressed", &
      label // "the factors are described")
    call check(nbytes > 0 .and. nbytes < 16 * n**2, label // "they are smaller than the matrix")
    x = 0
    call tow_solve(lu, b, x)
    call check(residual(exact, x) <= 1e-4_dp, label // "they keep their tolerance")
    call tow_solve(lu, b, x, trans="T", tolerance=1e-12)
    call check(residual(transpose(exact), x) <= 1e-12_dp, label // "a matrix takes another")
    call tow_solve(lu, b(:, 1), x(:, 1), tolerance=1e-12_dp)
    call check(residual(exact, x(:, :1)) <= 1e-12_dp, label // "so does a vector")
    call tow_slogdet(lu, sign, logabsdet, stat, errmsg)
    call expect(tow_error_unsupported, label // "they have no determinant", "compressed")
    call tow_release(lu)
  end subroutine factors_outlive_their_operator

  subroutine a_procedure_can_fail_in_a_later_solve(a)
    type(tow_operator), intent(in) :: a
    type(tow_factorization) :: lu
    complex(dp) :: x(n, 2)
    call tow_factor(a, lu, tolerance=1e-3, method="compressed")
    x = 7
    broken = .true.
    call tow_solve(lu, b, x, stat, errmsg, tolerance=1e-13)
    broken = .false.
    call expect(tow_error_cancelled, "a failing procedure ends a solve with its factors")
    call check(all(x == 7), "and x is unchanged")
    call tow_release(lu)
  end subroutine a_procedure_can_fail_in_a_later_solve

  subroutine factors_are_saved_and_loaded(a)
    type(tow_operator), intent(in) :: a
    type(tow_factorization) :: lu
    integer(int8), allocatable :: saved(:)
    complex(dp) :: x(n, 2)
    call tow_factor(a, lu, tolerance=1e-8_dp, method="compressed")
    call tow_save(lu, saved)
    call tow_release(lu)
    call tow_load(lu, saved)
    x = 0
    call tow_solve(lu, b, x, stat, errmsg)
    call expect(tow_ok, "loaded factors solve")
    call check(residual(exact, x) <= 1e-8_dp, "within their tolerance")
    call tow_release(lu)

    saved(size(saved) / 2) = not(saved(size(saved) / 2))
    call tow_load(lu, saved, stat, errmsg)
    call expect(tow_error_argument, "damaged factors are refused")
    call tow_load(lu, saved(:0), stat, errmsg)
    call expect(tow_error_argument, "so is an empty array")
    call tow_factor(m, lu)
    call tow_save(lu, saved, stat, errmsg)
    call expect(tow_error_unsupported, "dense factors are not saved")
    call check(.not. allocated(saved), "and nothing is left to be taken for them")
    call tow_release(lu)
  end subroutine factors_are_saved_and_loaded

  subroutine single_precision_is_compressed()
    type(tow_operator) :: a
    real(sp) :: x(n), side(n)
    real(dp) :: left(n)
    integer :: i
    side = real(b(:, 1), sp)
    call tow_operator_from_function(fill_single, 0.0_sp, [n, n], a, points=reshape(t, [1, n]))
    x = 0
    call tow_solve(a, side, x, tolerance=1e-4, method="compressed")
    call tow_release(a)
    left = side - [(sum(real(exact(i, :)) * x), i=1, n)]
    call check(norm2(left) <= 1e-4_dp * norm2(side), "single precision meets its tolerance")
  end subroutine single_precision_is_compressed

  subroutine mistakes_are_named(a)
    type(tow_operator), intent(in) :: a
    type(tow_factorization) :: lu
    type(tow_report) :: report
    complex(dp) :: x(n, 2)
    real(dp) :: small(2)
    call tow_solve(a, b, x, stat, errmsg, tolerance=0.0)
    call expect(tow_error_argument, "a tolerance of zero", "solve: tolerance must be")
    call tow_solve(a, b, x, stat, errmsg, tolerance="1e-6")
    call expect(tow_error_argument, "one that is not a real", "solve: tolerance must be a real")
    call tow_solve(a, b, x, stat, errmsg, tolerance=1.0)
    call expect(tow_error_argument, "one that is too large", "tolerance")
    call tow_factor(a, lu, stat, errmsg, method="compressed")
    call expect(tow_error_argument, "compression without one", "tolerance")
    call tow_factor(a, lu, stat, errmsg, tolerance=1e-6, method="fast")
    call expect(tow_error_argument, "an unknown method", '"auto", "dense", "compressed"')
    call tow_solve(m, m_b, small, check="sampled")
    report = tow_last_report()
    call check(all(near(small, m_x)) .and. .not. report%residual >= 0, "an array has no residual")
  end subroutine mistakes_are_named
end module compressed_tests

program compressed
  use checks, only: on_each_device, summarize
  use compressed_tests, only: tests
  implicit none (type, external)
  call on_each_device(tests)
  call summarize()
end program compressed
