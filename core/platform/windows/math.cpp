// GCC turns a sine and a cosine into one of these, which Windows's C library lacks.
#include <cmath>

extern "C" void sincos(double angle, double* sine, double* cosine) {
  *sine = sin(angle);
  *cosine = cos(angle);
}

extern "C" void sincosf(float angle, float* sine, float* cosine) {
  *sine = sinf(angle);
  *cosine = cosf(angle);
}
