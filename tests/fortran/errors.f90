! Statuses, messages, options, reports and progress.
module watcher
  use checks, only: dp
  implicit none (type, external)
  public
  real(dp), allocatable :: fractions(:)
  logical :: cancelling = .false.

contains

  subroutine watch(fraction, cancel)
    real(dp), intent(in) :: fraction
    logical, intent(inout) :: cancel
    fractions = [fractions, fraction]
    if (cancelling) cancel = .true.
  end subroutine watch
end module watcher

program errors
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use checks
  use towline
  use watcher
  implicit none (type, external)

  call on_each_device(tests)
  call choice_of_device()
  call summarize()

contains

  subroutine tests()
    call bad_systems()
    call bad_options()
    call stale_handles()
    call reports()
    call progress()
  end subroutine tests

  subroutine bad_systems()
    real(dp), parameter :: singular(2, 2) = reshape([1, 2, 2, 4], [2, 2])
    real(dp), target :: x(3), a(3, 3)
    real(dp), pointer :: b(:)
    type(tow_factorization) :: lu
    character(len=5) :: short
    x = 5
    b => x(:2)
    call tow_solve(singular, b, x(:2), stat, errmsg)
    call expect(tow_error_singular, "a singular matrix names its column from 1", "column 2")
    call check(all(near(x, 5.0_dp)), "b survives an error where it is also x")
    call tow_factor(singular, lu, stat, errmsg)
    call expect(tow_error_singular, "factoring a singular matrix", "column 2")
    call tow_solve(singular, m_b, x(:2), stat, short)
    call check(short == "solve", "a short errmsg takes the start of the message")
    call tow_solve(nine, nine(:, 1), x, stat, errmsg)
    call check(any(stat == [tow_error_singular, tow_warning_ill_conditioned]) .and. errmsg /= "", &
      "a nearly singular matrix warns or fails")
    a = nine
    a(2, 3) = ieee_value(1.0_dp, ieee_quiet_nan)
    call tow_solve(a, nine(:, 1), x, stat, errmsg)
    call expect(tow_error_not_finite, "a NaN is placed from 1", "row 2, column 3")
    call tow_solve(m, nine(:, 1), x, stat, errmsg)
    call expect(tow_error_shape, "b of the wrong length", "b has 3 rows")
    call tow_solve(m, m_b, x, stat, errmsg)
    call expect(tow_error_shape, "x of the wrong length", "x ")
    call tow_solve(nine(:, :2), nine(:, 1), x, stat, errmsg)
    call expect(tow_error_shape, "a that is not square", "3 x 2")
    errmsg = "as it was"
    call tow_solve(m, m_b, x(:2), stat, errmsg)
    call expect(tow_ok, "success leaves errmsg alone", "as it was")
  end subroutine bad_systems

  subroutine bad_options()
    real(dp), parameter :: near_singular(2, 2) = &
      reshape([1.0_dp, 1.0_dp, 1.0_dp, 1 + epsilon(1.0_dp)], [2, 2])
    type(tow_factorization) :: lu
    real(dp) :: x(2)
    call tow_solve(m, m_b, x, stat, errmsg, precision="half")
    call expect(tow_error_argument, "an unknown precision", &
      'solve: precision is "half", but must be one of "auto", "full", "mixed"')
    call tow_solve(m, m_b, x, stat, errmsg, device="abacus")
    call expect(tow_error_argument, "an unknown device", "abacus")
    call tow_factor(m, lu, stat, errmsg, check="some")
    call expect(tow_error_argument, "an unknown check", "factor: check")
    call tow_factor(m, lu)
    call tow_solve(lu, m_b, x, stat, errmsg, trans="H")
    call expect(tow_error_argument, "an unknown trans", "trans")
    call tow_release(lu)
    call tow_solve(near_singular, m_b, x, stat, errmsg)
    call expect(tow_warning_ill_conditioned, "a warning comes through stat", "solve")
    call tow_solve(near_singular, m_b, x, stat, errmsg, check="none")
    call expect(tow_ok, "check none turns the warning off")
  end subroutine bad_options

  subroutine stale_handles()
    type(tow_factorization) :: lu, never_made
    type(tow_context) :: context
    type(tow_array) :: never_allocated
    real(dp) :: x(2)
    real(kind(1.0)) :: single(2)
    call tow_factor(m, lu)
    call tow_solve(lu, [4.0, 8.0], single, stat, errmsg)
    call expect(tow_error_type, "b of another type than the factors")
    call tow_release(lu)
    call tow_solve(lu, m_b, x, stat, errmsg)
    call expect(tow_error_handle, "a released factorization")
    call tow_release(lu, stat, errmsg)
    call expect(tow_error_handle, "releasing twice")
    call tow_rcond(never_made, x(1), stat, errmsg)
    call expect(tow_error_handle, "a factorization that was never made")
    call tow_release(never_made, stat, errmsg)
    call expect(tow_ok, "releasing what was never made")
    call tow_context_create(context)
    call tow_release(context)
    call tow_solve(m, m_b, x, stat, errmsg, context=context)
    call expect(tow_error_handle, "a released context")
    call tow_solve(never_allocated, m_b, x, stat, errmsg)
    call check(stat < 0, "an array that was never allocated")
    call expect_m_solves("solving after errors")
  end subroutine stale_handles

  subroutine reports()
    type(tow_report) :: report
    real(dp) :: x(2)
    ! Single precision cannot hold thirds, so this answer needs refining.
    call tow_solve(m, m_b / 3, x, precision="mixed")
    call check(all(near(x, m_x / 3)), "mixed precision gives a double-precision answer")
    report = tow_last_report()
    call check(report%method == "mixed lu" .and. report%refinement_steps > 0, "mixed is reported")
    call tow_solve(m, m_b, x, precision="full")
    report = tow_last_report()
    call check(report%status == tow_ok .and. report%device == device .and. report%method == "lu" &
      .and. report%reason /= "" .and. report%seconds > 0, "the report describes the call")
    call check(report%rcond > 0.04 .and. report%rcond <= 1, "the report estimates rcond")
    call tow_solve(0 * m, m_b, x, stat)
    report = tow_last_report()
    call check(report%status == tow_error_singular, "a failed call has a report")
  end subroutine reports

  subroutine progress()
    real(dp) :: x(2)
    integer :: calls
    fractions = [real(dp) ::]
    cancelling = .false.
    call tow_solve(m, m_b, x, progress=watch)
    calls = size(fractions)
    call check(calls >= 2 .and. all(near(x, m_x)), "progress is reported")
    if (calls < 2) return
    call check(all(near(fractions([1, calls]), [0.0_dp, 1.0_dp])), "progress goes from 0 to 1")
    cancelling = .true.
    x = 5
    call tow_solve(m, m_b, x, stat, errmsg, progress=watch)
    call expect(tow_error_cancelled, "progress can cancel")
    call check(all(near(x, 5.0_dp)), "a cancelled call leaves x")
    call expect_m_solves("solving after a cancelled call")
  end subroutine progress

  subroutine choice_of_device()
    type(tow_device_info), allocatable :: gpus(:)
    type(tow_report) :: report
    real(dp) :: x(2)
    call tow_solve(m, m_b, x, device="auto")
    report = tow_last_report()
    call check(report%device == "cpu", "auto keeps a small system on the CPU")
    allocate (gpus, source=tow_devices())
    call check(size(gpus) == tow_device_count(), "every GPU is listed")
    call tow_solve(m, m_b, x, stat, errmsg, device="cuda")
    if (size(gpus) == 0) then
      call expect(tow_error_device, "cuda never falls back")
    else
      call expect(tow_ok, "cuda solves")
      call check(gpus(1)%device == "cuda:0" .and. gpus(1)%name /= "" .and. gpus(1)%memory > 2**30 &
        .and. gpus(1)%capability_major >= 7 .and. gpus(1)%multiprocessors > 0, "a GPU's facts")
    end if
    call check(verify(tow_version(), "0123456789.") == 0 .and. tow_version() /= "", "the version")
    call check(index(tow_system_info(), new_line("")) > 0, "the system is described in lines")
    call tow_add_library_folder("   ", stat, errmsg)
    call expect(tow_error_argument, "a blank folder is refused", "empty")
    call tow_add_library_folder("/no/such/folder  ", stat, errmsg)
    call expect(tow_ok, "a folder is added")
  end subroutine choice_of_device
end program errors
