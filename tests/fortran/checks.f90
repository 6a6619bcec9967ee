! What the Fortran tests share: counting, the devices to test, and small systems.
module checks
  use, intrinsic :: iso_fortran_env, only: dp => real64, output_unit
  use towline, only: tow_context, tow_context_create, tow_context_set_default, tow_device_count, &
    tow_last_report, tow_ok, tow_release, tow_report, tow_solve
  implicit none (type, external)
  private
  public :: dp, m, m_b, m_x, nine, device, stat, errmsg
  public :: check, expect, expect_m_solves, near, backward_ratio, on_each_device, summarize

  real(dp), parameter :: m(2, 2) = reshape([2, 0, 1, 4], [2, 2]), m_b(2) = [4, 8], m_x(2) = [1, 2]
  real(dp), parameter :: nine(3, 3) = reshape([1, 4, 7, 2, 5, 8, 3, 6, 9], [3, 3])

  character(len=16), protected :: device = ""
  integer :: stat = 0
  character(len=1024) :: errmsg = ""
  integer :: passed = 0, failed = 0

contains

  subroutine check(holds, behaviour)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: behaviour
    if (holds) then
      passed = passed + 1
    else
      failed = failed + 1
      print "(4a)", "FAILED on ", trim(device), ": ", behaviour
      flush (output_unit)
    end if
  end subroutine check

  ! Checks the stat and errmsg of this module, and clears them.
  subroutine expect(status, behaviour, words)
    integer(selected_int_kind(9)), intent(in) :: status
    character(len=*), intent(in) :: behaviour
    character(len=*), optional, intent(in) :: words
    character(len=12) :: number
    logical :: holds
    holds = stat == status
    if (present(words)) holds = holds .and. index(errmsg, words) > 0
    write (number, "(i0)") stat
    call check(holds, behaviour // " (stat " // trim(number) // ": " // trim(errmsg) // ")")
    stat = huge(stat)
    errmsg = ""
  end subroutine expect

  subroutine expect_m_solves(behaviour)
    character(len=*), intent(in) :: behaviour
    real(dp) :: x(2)
    type(tow_report) :: report
    x = 0
    call tow_solve(m, m_b, x, stat, errmsg)
    call expect(tow_ok, behaviour)
    report = tow_last_report()
    call check(all(near(x, m_x)) .and. report%device == device, behaviour)
  end subroutine expect_m_solves

  elemental logical function near(actual, wanted)
    real(dp), intent(in) :: actual, wanted
    near = abs(actual - wanted) <= 1e-13_dp * abs(wanted)
  end function near

  ! The worst column's |b - a x| / (|a| |x| sqrt(n) eps), which Towline keeps below 30.
  real(dp) function backward_ratio(a, b, x, eps) result(ratio)
    complex(dp), intent(in) :: a(:, :), b(:, :), x(:, :)
    real(dp), intent(in) :: eps
    ratio = maxval(sum(abs(b - matmul(a, x)), dim=1) / sum(abs(x), dim=1)) &
      / (maxval(sum(abs(a), dim=1)) * sqrt(real(size(a, 1), dp)) * eps)
    ! maxval passes over a NaN.
    if (.not. all(abs(x) <= huge(eps))) ratio = huge(eps)
  end function backward_ratio

  ! Runs the tests with each device in turn as the default.
  subroutine on_each_device(tests)
    interface
      subroutine tests()
        implicit none (type, external)
      end subroutine tests
    end interface
    type(tow_context) :: context
    character(len=1) :: required
    integer :: gpu, seeds
    do gpu = -1, tow_device_count() - 1
      device = "cpu"
      if (gpu >= 0) write (device, "(a,i0)") "cuda:", gpu
      call random_seed(size=seeds)
      call random_seed(put=spread(2718281, 1, seeds))
      call tow_context_create(context, device=device)
      call tow_context_set_default(context)
      call tests()
      call tow_release(context)
    end do
    if (tow_device_count() > 0) return
    call get_environment_variable("TOWLINE_TEST_REQUIRE_GPU", required)
    if (required == "1") call check(.false., "TOWLINE_TEST_REQUIRE_GPU is 1, but there is no GPU")
    print "(a)", "skipped on the GPU: there is none"
  end subroutine on_each_device

  subroutine summarize()
    print "(i0,a,i0,a)", passed, " passed, ", failed, " failed"
    if (failed > 0) stop 1, quiet=.true.
    stop 0, quiet=.true.
  end subroutine summarize
end module checks
