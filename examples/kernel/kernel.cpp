// Compiles a CUDA kernel and runs it on ordinary arrays.
#include <iostream>
#include <towline.hpp>
#include <vector>

constexpr const char* source = R"(
__global__ void axpy(int n, double a, const double* x, double* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

int main() try {
  const std::vector<double> x{1, 2, 3};
  std::vector<double> y{1, 1, 1};
  const towline::Kernel axpy(source, "axpy");
  axpy.launch((x.size() + 255) / 256, 256, x.size(), 2.0, x, y);
  std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << '\n';
} catch (const towline::DeviceError& error) {
  std::cout << "A kernel needs a GPU. " << error.what() << '\n';
  return tow_device_count() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
