/* Compiles a CUDA kernel and runs it on ordinary arrays. */
#include <stdio.h>
#include <towline.h>

static const char source[] =
    "__global__ void axpy(int n, double a, const double* x, double* y) {\n"
    "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  if (i < n) y[i] += a * x[i];\n"
    "}\n";

int main(void) {
  const int32_t n = 3;
  const double a = 2;
  const double x[] = {1, 2, 3};
  double y[] = {1, 1, 1};
  const tow_array arguments[] = {tow_scalar(&n, TOW_INT32), tow_scalar(&a, TOW_FLOAT64),
                                 tow_vector(x, TOW_FLOAT64, n), tow_vector(y, TOW_FLOAT64, n)};
  tow_launch launch = TOW_LAUNCH_INIT;
  launch.block[0] = 256;
  launch.grid[0] = (n + 255) / 256;

  tow_kernel axpy = NULL;
  tow_status status = tow_kernel_compile(NULL, source, "axpy", NULL, &axpy, NULL);
  if (status == TOW_OK) status = tow_kernel_launch(NULL, axpy, &launch, 4, arguments, NULL);
  tow_kernel_release(axpy);
  if (status != TOW_OK) {
    puts(tow_last_error());
    return status == TOW_ERROR_DEVICE && tow_device_count() == 0 ? 0 : 1;
  }
  printf("%g %g %g\n", y[0], y[1], y[2]);
  return 0;
}
