! Compiles a CUDA kernel and runs it on ordinary arrays.
program kernel
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use towline, only: tow_arg, tow_device_count, tow_kernel, tow_kernel_compile, tow_kernel_launch, &
    tow_release
  implicit none (type, external)

  character(len=*), parameter :: source = &
    "__global__ void axpy(int n, double a, const double* x, double* y) {" // &
    "  const int i = blockIdx.x * blockDim.x + threadIdx.x;" // &
    "  if (i < n) y[i] += a * x[i];" // &
    "}"
  integer, parameter :: n = 3
  integer :: threads
  real(dp), target :: x(n), y(n)
  type(tow_kernel) :: axpy

  if (tow_device_count() == 0) then
    print "(a)", "A kernel needs a GPU, and there is none."
  else
    x = [1, 2, 3]
    y = 1
    threads = 256
    call tow_kernel_compile(source, "axpy", axpy)
    call tow_kernel_launch(axpy, [(size(x) + threads - 1) / threads], [threads], &
      [tow_arg(n), tow_arg(2.0_dp), tow_arg(x), tow_arg(y)])
    call tow_release(axpy)
    print "(3f5.1)", y
  end if
end program kernel
