"""Compiles a CUDA kernel and runs it on NumPy arrays."""

import numpy as np

import towline as tw

SOURCE = """
__global__ void axpy(int n, double a, const double* x, double* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
  if (i == 0) printf("%d blocks ran\\n", gridDim.x);
}
"""

n = 1000
x, y = np.arange(n, dtype=float), np.ones(n)
try:
    tw.Kernel(SOURCE, "axpy").launch(-(-n // 256), 256, n, 2.0, x, y)
    print(y[-1])
except tw.DeviceError as error:
    print("A kernel needs a GPU.", error)
