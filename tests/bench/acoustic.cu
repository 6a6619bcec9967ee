// The acoustic matrices of tests/python/equations.py times a vector, by hand, to check a residual.
extern "C" __global__ void product(const double* points, int n, double k, double weight,
                                   double layer, double own_re, double own_im, const double2* x,
                                   double2* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const double3 here{points[3 * i], points[3 * i + 1], points[3 * i + 2]};
  double2 sum{0, 0};
#pragma unroll 4
  for (int j = 0; j < n; ++j) {
    const double3 there{points[3 * j], points[3 * j + 1], points[3 * j + 2]};
    const double3 d{here.x - there.x, here.y - there.y, here.z - there.z};
    const double square = d.x * d.x + d.y * d.y + d.z * d.z, inverse = rsqrt(square);
    const double r = square * inverse;
    double sine, cosine;
    sincospi(k * 0.31830988618379067154 * r, &sine, &cosine);
    const double u = layer * (d.x * there.x + d.y * there.y + d.z * there.z) * inverse * inverse;
    const double v = -k * (r * u + 1), size = weight * inverse;
    const double re = i == j ? own_re : size * (cosine * u - sine * v);
    const double im = i == j ? own_im : size * (cosine * v + sine * u);
    sum = {sum.x + re * x[j].x - im * x[j].y, sum.y + re * x[j].y + im * x[j].x};
  }
  y[i] = sum;
}
