// The RWG matrix of tests/python/surfaces.py by hand, as a peer for its formula. A thread keeps one
// row's points in registers and goes along some columns, whose data its block shares.
constexpr double pi = 3.14159265358979323846;
constexpr int threads = 128;
constexpr int columns_each = 32;

struct Point {
  double x, y, z;
};
__device__ Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Point operator*(double k, Point a) { return {k * a.x, k * a.y, k * a.z}; }
__device__ double dot(Point a, Point b, double c = 0) {
  return fma(a.x, b.x, fma(a.y, b.y, fma(a.z, b.z, c)));
}

struct Mesh {
  const long long* tri;
  const Point *free, *y, *mid, *normal, *v, *t, *u;
  const double *side, *area;
};

// The singular part of a near triangle j, seen from x.
__device__ __noinline__ double along_edges(const Mesh mesh, int j, Point x, Point fm, Point free,
                                           double charge) {
  const Point normal = mesh.normal[j];
  const double h = dot(x - mesh.mid[j], normal);
  const double foot = dot(fm, x - h * normal - free, charge);
  double sum = 0;
#pragma unroll 1
  for (int e = 3 * j; e < 3 * j + 3; ++e) {
    const Point d = mesh.v[e] - x;
    const double s = dot(d, mesh.u[e]), la = dot(d, mesh.t[e]), lb = la + mesh.side[e];
    const double r0 = fmax(hypot(s, h), 1e-30), ra = hypot(la, r0), rb = hypot(lb, r0);
    const double f = asinh(lb / r0) - asinh(la / r0);
    const double s0 = s * f - fabs(h) * (atan2(s * lb, r0 * r0 + fabs(h) * rb) -
                                         atan2(s * la, r0 * r0 + fabs(h) * ra));
    sum += dot(fm, mesh.u[e]) * (r0 * r0 * f + lb * rb - la * ra) / 2 + foot * s0;
  }
  return sum / mesh.area[j];
}

struct Source {
  Point mid, free, y[3], fn[3];  // fn has the weight in it
  int j;
};

// The quadrature over a triangle, seen from x. A near one's lacks the singular part.
template <bool near>
__device__ double2 smooth(const Source& it, Point x, Point fm, double k, double charge,
                          const double* weights) {
  double2 sum{0, 0};
#pragma unroll
  for (int q = 0; q < 3; ++q) {
    const Point d = x - it.y[q];
    const double square = dot(d, d, 1e-60), inverse = rsqrt(square);
    double sine, cosine;
    sincospi(k * (near ? 0.5 / pi : 1 / pi) * square * inverse, &sine, &cosine);
    const double size = dot(fm, it.fn[q], charge * weights[q]) * inverse;
    sum.x += size * (near ? -2 * sine * sine : cosine);
    sum.y -= size * (near ? 2 * sine * cosine : sine);
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(threads, 4)
    fill(double2* z, int n, int left, double k, double reach, const long long* tri,
         const double* free, const double* y, const double* mid, const double* normal,
         const double* v, const double* t, const double* u, const double* side, const double* area,
         const double* l, const double* w) {
  const auto points = [](const double* table) { return reinterpret_cast<const Point*>(table); };
  const Mesh mesh{tri,       points(free), points(y), points(mid), points(normal),
                  points(v), points(t),    points(u), side,        area};
  __shared__ Source sources[2 * columns_each];
  const int first = left + blockIdx.y * columns_each, count = min(columns_each, n - first);
  if (count <= 0) return;
  if (threadIdx.x < 2 * count) {
    Source& it = sources[threadIdx.x];
    it.j = tri[2 * first + threadIdx.x];
    it.mid = mesh.mid[it.j];
    it.free = mesh.free[2 * first + threadIdx.x];
    for (int q = 0; q < 3; ++q) {
      it.y[q] = mesh.y[3 * it.j + q];
      it.fn[q] = w[q] * (it.y[q] - it.free);
    }
  }
  __syncthreads();
  const int m = blockIdx.x * threads + threadIdx.x;
  if (m >= n) return;
  const double charge = -1 / (k * k);
  const double weights[] = {w[0], w[1], w[2]};
#pragma unroll 1
  for (int a = 0; a < 2; ++a) {
    const int i = tri[2 * m + a];
    const Point centre = mesh.mid[i], own = mesh.free[2 * m + a];
    const Point xs[] = {mesh.y[3 * i], mesh.y[3 * i + 1], mesh.y[3 * i + 2]};
#pragma unroll 1
    for (int column = 0; column < count; ++column) {
      double2 total{0, 0};
#pragma unroll 1
      for (int b = 0; b < 2; ++b) {
        const Source& it = sources[2 * column + b];
        const bool near = dot(centre - it.mid, centre - it.mid) < reach * reach;
        const double sign = a == b ? 1 : -1;
        if (near) {
#pragma unroll 1
          for (int p = 0; p < 3; ++p) {
            const Point x = mesh.y[3 * i + p], fm = 0.25 * (x - own);
            double2 sum = smooth<true>(it, x, fm, k, charge, weights);
            sum.x += along_edges(mesh, it.j, x, fm, it.free, charge);
            total = {total.x + sign * w[p] * sum.x, total.y + sign * w[p] * sum.y};
          }
          continue;
        }
#pragma unroll
        for (int p = 0; p < 3; ++p) {
          const double2 sum = smooth<false>(it, xs[p], 0.25 * (xs[p] - own), k, charge, weights);
          total = {total.x + sign * weights[p] * sum.x, total.y + sign * weights[p] * sum.y};
        }
      }
      double2& entry = z[static_cast<long long>(first - left + column) * n + m];
      const double2 before = a == 0 ? double2{0, 0} : entry;
      const double scale = k / (4 * pi) * l[m] * l[first + column];
      entry = {before.x - scale * total.y, before.y + scale * total.x};
    }
  }
}
