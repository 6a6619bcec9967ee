! One OpenMP thread for each GPU, sharing out a sweep of systems. With one GPU or none, four threads
! share it, each with a context of its own. The systems are small so that a profile is quick:
!   ncu example_every_gpu
program every_gpu
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use omp_lib, only: omp_get_thread_num
  use towline, only: tow_context, tow_context_create, tow_context_set_default, tow_device_info, &
    tow_devices, tow_last_report, tow_release, tow_report, tow_solve
  implicit none (type, external)

  integer, parameter :: n = 128
  type(tow_device_info), allocatable :: gpus(:)
  type(tow_context) :: context
  integer :: threads, system

  allocate (gpus, source=tow_devices())
  if (size(gpus) == 0) gpus = [tow_device_info(device="cpu")]
  threads = merge(size(gpus), 4, size(gpus) > 1)

  !$omp parallel num_threads(threads) private(context)
  call tow_context_create(context, device=gpus(1 + mod(omp_get_thread_num(), size(gpus)))%device)
  call tow_context_set_default(context)
  !$omp do schedule(static, 1)
  do system = 1, threads
    call solve_system(system)
  end do
  !$omp end do
  call tow_release(context)
  !$omp end parallel

contains

  ! Knows nothing of threads or devices: each call goes to its thread's default context.
  subroutine solve_system(system)
    integer, intent(in) :: system
    real(dp), allocatable :: a(:, :), x(:)
    type(tow_report) :: report
    integer :: i, j

    allocate (a(n, n), x(n))
    do concurrent (i = 1:n, j = 1:n)
      a(i, j) = sin(system * real(i + n * j, dp)**2)
    end do
    call tow_solve(a, system * sum(a, dim=2), x)
    report = tow_last_report()
    print "(a,i0,a,i0,3a,es7.1)", "thread ", omp_get_thread_num(), " solved system ", system, &
      " on ", trim(report%device), ", error ", maxval(abs(x / system - 1))
    if (.not. all(abs(x / system - 1) < 1e-8_dp)) error stop "wrong answer"
  end subroutine solve_system
end program every_gpu
