// The tensor cores' product in double precision, as capability 9.0 and later have it.
#pragma once

#include "kernels/number.cuh"

namespace towline::kernels {

// These leave the floating-point unit to the tensor cores, which share it.
__device__ inline double negated(double x, bool wanted = true) {
  return __hiloint2double(__double2hiint(x) ^ (wanted ? INT32_MIN : 0), __double2loint(x));
}

__device__ inline double without_sign(double x) {
  return __hiloint2double(__double2hiint(x) & INT32_MAX, __double2loint(x));
}

// Lane 4 g + t holds a(g, t), a(g + 8, t) and b(t, g); and of the sums, columns 2 t and 2 t + 1 in
// row g and then in row g + 8.
__device__ inline void add_product(double (&sums)[4], const double (&a)[2], double b) {
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
}

}  // namespace towline::kernels
