// What each operation does to one element. The CPU back end compiles this file and the CUDA back
// end hands its text to NVRTC, so it includes nothing there. Special values are NumPy's, which for
// the complex functions are those of C99's Annex G.
#ifndef TOWLINE_FORMULA_MATH_HPP
#define TOWLINE_FORMULA_MATH_HPP

#ifdef __CUDACC_RTC__
#define TOWLINE_ALIGNED(bytes) alignas(bytes)
#define TOWLINE_LONG_FUNCTION __noinline__ inline
#define TOWLINE_TABLE __constant__
#else
#include <math.h>  // the overloads for float, outside std as on the GPU
#include <string.h>
#define TOWLINE_TABLE constexpr
#define TOWLINE_ALIGNED(bytes)
#define TOWLINE_LONG_FUNCTION inline
#if defined(__MINGW32__) && defined(__STRICT_ANSI__)
extern "C" double j0(double), j1(double), y0(double), y1(double);  // which its header then hides
#endif
#endif

namespace towline::formula::math {

using Truth = unsigned char;
using Int32 = int;
using Int64 = long long;

template <class T>
struct TOWLINE_ALIGNED(2 * sizeof(T)) Complex {
  T re, im;
};
using Z = Complex<double>;

template <class T>
constexpr bool is_real = false;
template <>
inline constexpr bool is_real<float> = true;
template <>
inline constexpr bool is_real<double> = true;
template <class T>
constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<Complex<T>> = true;
template <class T>
concept Real = is_real<T>;
template <class T>
concept Whole = !is_real<T> && !is_complex<T>;

constexpr double ln2 = 0.693147180559945309417;
constexpr double half_pi = 1.570796326794896619231;
// Squares of numbers between these neither overflow nor underflow.
constexpr double huge = 1e150;
constexpr double tiny = 1e-150;

template <class To, class From>
inline To convert(From a) {
  if constexpr (sizeof(To) == sizeof(Truth)) {
    if constexpr (is_complex<From>) {
      return a.re != 0 || a.im != 0;
    } else {
      return a != 0;
    }
  } else if constexpr (is_complex<To> && is_complex<From>) {
    return {decltype(To::re)(a.re), decltype(To::re)(a.im)};
  } else if constexpr (is_complex<To>) {
    return {decltype(To::re)(a), 0};
  } else if constexpr (is_complex<From>) {
    return convert<To>(a.re);
  } else if constexpr (Whole<To> && is_real<From>) {
    return To(fabs(a) < From(0x1p63) ? Int64(a) : Int64(1ULL << 63));
  } else {
    return To(a);
  }
}

// ---- Integers, which wrap round ----

inline unsigned bits_of(Int32 a) { return a; }
inline unsigned long long bits_of(Int64 a) { return a; }

// clang-format off
template <Whole T> inline T op_add(T a, T b) { return T(bits_of(a) + bits_of(b)); }
template <Whole T> inline T op_subtract(T a, T b) { return T(bits_of(a) - bits_of(b)); }
template <Whole T> inline T op_multiply(T a, T b) { return T(bits_of(a) * bits_of(b)); }
template <Whole T> inline T op_negative(T a) { return T(0 - bits_of(a)); }
template <Whole T> inline T op_abs(T a) { return a < 0 ? op_negative(a) : a; }
template <Whole T> inline T op_sign(T a) { return T(a > 0) - T(a < 0); }
template <Whole T> inline T op_fmod(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }
template <Whole T> inline T op_bitwise_and(T a, T b) { return a & b; }
template <Whole T> inline T op_bitwise_or(T a, T b) { return a | b; }
template <Whole T> inline T op_invert(T a) { return sizeof(T) == sizeof(Truth) ? a ^ 1 : ~a; }
// clang-format on

template <Whole T>
inline T op_remainder(T a, T b) {
  const T rest = op_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <Whole T>
inline T op_floor_divide(T a, T b) {
  if (b == 0 || b == -1) return b == 0 ? 0 : op_negative(a);
  return a / b - T(a % b != 0 && (a < 0) != (b < 0));
}

template <Whole T>
inline T op_power(T a, T b) {
  if (b < 0) return a == 1 || a == -1 ? (b % 2 != 0 ? a : 1) : 0;
  T product = 1;
  for (; b != 0; b /= 2, a = op_multiply(a, a)) {
    if (b % 2 != 0) product = op_multiply(product, a);
  }
  return product;
}

// ---- Real numbers ----

// CUDA's hypot rounds the largest number up to infinity.
template <Real T>
inline T op_hypot(T a, T b) {
  const T size = hypot(a, b);
  if (!isinf(size)) return size;
  const T larger = fmax(fabs(a), fabs(b));
  return fmin(fabs(a), fabs(b)) < larger * T(1e-9) ? larger : size;
}

// clang-format off
template <Real T> inline T op_add(T a, T b) { return a + b; }
template <Real T> inline T op_subtract(T a, T b) { return a - b; }
template <Real T> inline T op_multiply(T a, T b) { return a * b; }
template <Real T> inline T op_divide(T a, T b) { return a / b; }
template <Real T> inline T op_reciprocal(T a) { return 1 / a; }
template <Real T> inline T op_negative(T a) { return -a; }
template <Real T> inline T op_abs(T a) { return fabs(a); }
template <Real T> inline T op_sign(T a) { return a > 0 ? T(1) : a < 0 ? T(-1) : a == 0 ? T(0) : a; }
template <Real T> inline T op_angle(T a) { return atan2(T(0), a); }
template <Real T> inline T op_power(T a, T b) { return pow(a, b); }
template <Real T> inline T op_fmod(T a, T b) { return fmod(a, b); }
template <Real T> inline T op_atan2(T a, T b) { return atan2(a, b); }
template <Real T> inline T op_copysign(T a, T b) { return copysign(a, b); }
template <Real T> inline Complex<T> op_complex(T a, T b) { return {a, b}; }
template <Real T> inline Truth op_isnan(T a) { return isnan(a); }
template <Real T> inline Truth op_isinf(T a) { return isinf(a) != 0; }
template <Real T> inline Truth op_isfinite(T a) { return isfinite(a); }

template <class T> inline Truth op_less(T a, T b) { return a < b; }
template <class T> inline Truth op_less_equal(T a, T b) { return a <= b; }
template <class T> inline Truth op_equal(T a, T b) { return a == b; }
template <class T> inline T op_minimum(T a, T b) { return a < b || a != a ? a : b; }  // NOLINT: NaN
template <class T> inline T op_maximum(T a, T b) { return a > b || a != a ? a : b; }  // NOLINT: NaN
template <class T> inline T op_where(Truth condition, T a, T b) { return condition != 0 ? a : b; }

#define TOWLINE_AS_IN_C(name) template <Real T> inline T op_##name(T a) { return T(name(a)); }
TOWLINE_AS_IN_C(sqrt) TOWLINE_AS_IN_C(cbrt) TOWLINE_AS_IN_C(exp) TOWLINE_AS_IN_C(exp2)
TOWLINE_AS_IN_C(expm1) TOWLINE_AS_IN_C(log) TOWLINE_AS_IN_C(log2) TOWLINE_AS_IN_C(log10)
TOWLINE_AS_IN_C(log1p) TOWLINE_AS_IN_C(sin) TOWLINE_AS_IN_C(cos) TOWLINE_AS_IN_C(tan)
TOWLINE_AS_IN_C(asin) TOWLINE_AS_IN_C(acos) TOWLINE_AS_IN_C(atan) TOWLINE_AS_IN_C(sinh)
TOWLINE_AS_IN_C(cosh) TOWLINE_AS_IN_C(tanh) TOWLINE_AS_IN_C(asinh) TOWLINE_AS_IN_C(acosh)
TOWLINE_AS_IN_C(atanh) TOWLINE_AS_IN_C(floor) TOWLINE_AS_IN_C(ceil) TOWLINE_AS_IN_C(trunc)
TOWLINE_AS_IN_C(rint) TOWLINE_AS_IN_C(erf) TOWLINE_AS_IN_C(erfc)

// CUDA's single-precision Bessel functions lose most of their digits above 8, and Windows's give
// NaN at infinity.
#define TOWLINE_BESSEL(name, defined) \
  template <Real T> inline T op_##name(T a) { return isinf(a) && (defined) ? T(0) : T(name(double(a))); }
TOWLINE_BESSEL(j0, true) TOWLINE_BESSEL(j1, true) TOWLINE_BESSEL(y0, a > 0) TOWLINE_BESSEL(y1, a > 0)

template <Real T> inline T op_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(T(0), b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}
// clang-format on

template <Real T>
inline T op_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return copysign(T(0), a / b);
  const T below = floor(quotient);
  return quotient - below > T(0.5) ? below + 1 : below;
}

// ---- Complex arithmetic ----

// clang-format off
#define TOWLINE_COMPLEX template <class T> inline Complex<T>
TOWLINE_COMPLEX op_add(Complex<T> a, Complex<T> b) { return {a.re + b.re, a.im + b.im}; }
TOWLINE_COMPLEX op_subtract(Complex<T> a, Complex<T> b) { return {a.re - b.re, a.im - b.im}; }
TOWLINE_COMPLEX op_negative(Complex<T> a) { return {-a.re, -a.im}; }
TOWLINE_COMPLEX op_conj(Complex<T> a) { return {a.re, -a.im}; }
TOWLINE_COMPLEX op_rint(Complex<T> a) { return {rint(a.re), rint(a.im)}; }
template <class T> inline T op_real(Complex<T> a) { return a.re; }
template <class T> inline T op_imag(Complex<T> a) { return a.im; }
template <class T> inline T op_abs(Complex<T> a) { return op_hypot(a.re, a.im); }
template <class T> inline T op_angle(Complex<T> a) { return atan2(a.im, a.re); }
template <class T> inline Truth op_isnan(Complex<T> a) { return isnan(a.re) || isnan(a.im); }
template <class T> inline Truth op_isinf(Complex<T> a) { return isinf(a.re) || isinf(a.im); }
template <class T> inline Truth op_isfinite(Complex<T> a) { return isfinite(a.re) && isfinite(a.im); }
template <class T> inline Truth op_equal(Complex<T> a, Complex<T> b) { return a.re == b.re && a.im == b.im; }
// clang-format on

TOWLINE_COMPLEX op_where(Truth condition, Complex<T> a, Complex<T> b) {
  return {condition != 0 ? a.re : b.re, condition != 0 ? a.im : b.im};
}

TOWLINE_COMPLEX op_multiply(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// a times a power of two that leaves room to add its parts and to invert them. Most numbers stay
// as they are. Choices of values stand in for branches, so that this and division run on vectors.
template <class T>
struct Tamed {
  explicit Tamed(Complex<T> a) {
    const T size = fabs(a.re) + fabs(a.im);
    const bool large = size > most;
    const bool small = size < least;
    factor = large ? T(0x1p-4) : small ? T(0x1p60) : T(1);
    inverse = large ? T(0x1p4) : small ? T(0x1p-60) : T(1);
    re = a.re * factor;
    im = a.im * factor;
  }

  static constexpr T least = T(sizeof(T) == sizeof(float) ? 0x1p-100 : 0x1p-960);
  static constexpr T most = T(sizeof(T) == sizeof(float) ? 0x1p124 : 0x1p1020);
  T re, im, factor, inverse;
};

// Smith's method, for numbers that need no taming.
TOWLINE_COMPLEX plain_quotient(Complex<T> a, Complex<T> b) {
  const bool wide = fabs(b.re) >= fabs(b.im);
  const T larger = wide ? b.re : b.im;
  const T smaller = wide ? b.im : b.re;
#ifdef __CUDACC_RTC__
  // CUDA takes a slow path to divide a zero, which every real divisor has.
  const T ratio = smaller == 0 ? smaller * copysign(T(1), larger) : smaller / larger;
#else
  const T ratio = smaller / larger;
#endif
  const T scale = 1 / (larger == 0 ? T(0) : larger + smaller * ratio);
  const T re = wide ? a.re + a.im * ratio : a.re * ratio + a.im;
  const T im = wide ? a.im - a.re * ratio : a.im * ratio - a.re;
  const bool by_zero = fabs(b.re) + fabs(b.im) == 0;
  return {(by_zero ? a.re : re) * scale, (by_zero ? a.im : im) * scale};
}

#ifdef __CUDACC_RTC__
// From 2^-959 to 2^1019, told without the units for doubles.
inline bool is_tame(Z a) {
  const int high = max(__double2hiint(a.re) & 0x7FFFFFFF, __double2hiint(a.im) & 0x7FFFFFFF);
  return high >= 64 << 20 && high < 2042 << 20;
}
#endif

TOWLINE_COMPLEX op_divide(Complex<T> dividend, Complex<T> divisor) {
#ifdef __CUDACC_RTC__
  if constexpr (sizeof(T) == sizeof(double)) {
    if (is_tame(dividend) && is_tame(divisor)) return plain_quotient(dividend, divisor);
  }
#endif
  const Tamed<T> a(dividend);
  const Tamed<T> b(divisor);
  const Complex<T> quotient = plain_quotient<T>({a.re, a.im}, {b.re, b.im});
  const T unit = a.inverse * b.factor;
  return {quotient.re * unit, quotient.im * unit};
}

TOWLINE_COMPLEX op_reciprocal(Complex<T> divisor) {
  const Tamed<T> a(divisor);
  const bool wide = fabs(a.re) >= fabs(a.im);
  const T ratio = wide ? a.im / a.re : a.re / a.im;
  const T size = wide ? a.re + a.im * ratio : a.re * ratio + a.im;
  return {(wide ? 1 : ratio) / size * a.factor, -(wide ? ratio : 1) / size * a.factor};
}

TOWLINE_COMPLEX op_sign(Complex<T> given) {
  const Tamed<T> a(given);
  const T size = op_hypot(a.re, a.im);
  if (size == 0) return {0, 0};
  if (isinf(a.re) && !isinf(a.im)) return {copysign(T(1), a.re), 0};
  if (isinf(a.im) && !isinf(a.re)) return {0, copysign(T(1), a.im)};
  return {a.re / size, a.im / size};
}

// ---- Complex functions ----

// Whether exp(a) is simply exp(a.re) times the cosine and sine of a.im.
template <class T>
inline bool has_plain_exp(Complex<T> a) {
  return fabs(a.re) < (sizeof(T) == sizeof(float) ? 88 : 709);
}

// factor * exp(x) * (cos(y) + i sin(y)), which may be finite where exp(x) is not.
inline Z large_exp(double x, double y, double factor) {
  const double third = exp(x / 3);
  const double rest = exp(isinf(x) ? x : x - 2 * (x / 3)) * factor;
  return {cos(y) * third * third * rest, sin(y) * third * third * rest};
}

TOWLINE_LONG_FUNCTION Z extreme_exp(Z a) {
  if (a.im == 0) return {exp(a.re), a.im};
  if (isinf(a.re) && !isfinite(a.im))
    return a.re > 0 ? Z{a.re, a.im * 0} : Z{0, copysign(0., a.im)};
  return large_exp(a.re, a.im, 1);
}

TOWLINE_COMPLEX op_exp(Complex<T> a) {
  if (!has_plain_exp(a)) return convert<Complex<T>>(extreme_exp(convert<Z>(a)));
  const T size = exp(a.re);
#ifdef __CUDACC_RTC__
  T sine, cosine;
  sincos(a.im, &sine, &cosine);
  return {size * cosine, size * sine};
#else
  return {size * cos(a.im), size * sin(a.im)};
#endif
}

inline Z swapped(Z a) { return {a.im, a.re}; }
inline Z scaled(Z a, double factor) { return {a.re * factor, a.im * factor}; }

TOWLINE_LONG_FUNCTION Z complex_sqrt(Z a) {
  if (isinf(a.im)) return {fabs(a.im), a.im};
  if (isinf(a.re)) return a.re > 0 ? Z{a.re, a.im * 0} : Z{fabs(a.im * 0), copysign(a.re, a.im)};
  if (a.re == 0 && a.im == 0) return {0, a.im};
  const double largest = fmax(fabs(a.re), fabs(a.im));
  const double scale = largest > 1e300 ? 0.5 : largest < 1e-300 ? 0x1p54 : 1;
  const Z b = scaled(a, scale * scale);
  const double root = sqrt((fabs(b.re) + hypot(b.re, b.im)) / 2) / scale;
  const double other = fabs(a.im) / (2 * root);
  return a.re >= 0 ? Z{root, copysign(other, a.im)} : Z{other, copysign(root, a.im)};
}

TOWLINE_LONG_FUNCTION Z complex_log(Z a) {
  const double angle = atan2(a.im, a.re);
  const double x = fmax(fabs(a.re), fabs(a.im));
  const double y = fmin(fabs(a.re), fabs(a.im));
  if (x > 1e300) return {log(hypot(a.re / 2, a.im / 2)) + ln2, angle};
  if (x < 1e-300) return {log(hypot(a.re * 0x1p54, a.im * 0x1p54)) - 54 * ln2, angle};
  const double size = hypot(a.re, a.im);
  return {size > 0.71 && size < 1.73 ? log1p(fma(y, y, (x - 1) * (x + 1))) / 2 : log(size), angle};
}

TOWLINE_LONG_FUNCTION Z complex_sinh(Z a) {
  if (a.im == 0) return {sinh(a.re), a.im};
  if (!isfinite(a.im) && a.re == 0) return {a.re, a.im * 0};
  if (!isfinite(a.im) && isinf(a.re)) return {fabs(a.re), a.im * 0};
  if (has_plain_exp(a)) return {sinh(a.re) * cos(a.im), cosh(a.re) * sin(a.im)};
  const Z half = large_exp(fabs(a.re), a.im, 0.5);
  return {copysign(1., a.re) * half.re, half.im};
}

TOWLINE_LONG_FUNCTION Z complex_cosh(Z a) {
  if (a.im == 0) return {cosh(a.re), copysign(0., a.re) * a.im};
  if (!isfinite(a.im) && a.re == 0) return {a.im * 0, 0};
  if (!isfinite(a.im) && isinf(a.re)) return {fabs(a.re), a.im * 0};
  if (has_plain_exp(a)) return {cosh(a.re) * cos(a.im), sinh(a.re) * sin(a.im)};
  const Z half = large_exp(fabs(a.re), a.im, 0.5);
  return {half.re, copysign(1., a.re) * half.im};
}

// This and the inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions".
TOWLINE_LONG_FUNCTION Z complex_tanh(Z a) {
  if (a.im == 0) return {tanh(a.re), a.im};
  if (!isfinite(a.im)) {
    if (isinf(a.re)) return {copysign(1., a.re), copysign(0., a.im)};
    return {a.re == 0 ? a.re : a.im * 0, a.im * 0};
  }
  if (fabs(a.re) > 22)
    return {copysign(1., a.re), 4 * sin(a.im) * cos(a.im) * exp(-2 * fabs(a.re))};
  const double t = tan(a.im);
  const double s = sinh(a.re);
  const double beta = 1 + t * t;
  return {beta * sqrt(1 + s * s) * s / (1 + beta * s * s), t / (1 + beta * s * s)};
}

inline bool is_huge(Z a) { return fabs(a.re) > huge || fabs(a.im) > huge; }

TOWLINE_LONG_FUNCTION Z complex_asin(Z a) {
  if (is_huge(a)) return {atan2(a.re, fabs(a.im)), copysign(complex_log(a).re + ln2, a.im)};
  if (a.re == 0) return {a.re, asinh(a.im)};
  const Z p = complex_sqrt({1 - a.re, -a.im});
  const Z q = complex_sqrt({1 + a.re, a.im});
  return {atan2(a.re, p.re * q.re - p.im * q.im), asinh(p.re * q.im - p.im * q.re)};
}

TOWLINE_LONG_FUNCTION Z complex_acos(Z a) {
  if (is_huge(a)) return {atan2(fabs(a.im), a.re), -copysign(complex_log(a).re + ln2, a.im)};
  if (a.re == 0) return {half_pi, -asinh(a.im)};
  const Z p = complex_sqrt({1 - a.re, -a.im});
  const Z q = complex_sqrt({1 + a.re, a.im});
  return {2 * atan2(p.re, q.re), asinh(q.re * p.im - q.im * p.re)};
}

TOWLINE_LONG_FUNCTION Z complex_atanh(Z a) {
  if (is_huge(a)) {
    const double size = hypot(a.re / 2, a.im / 2);
    return {isinf(size) ? copysign(0., a.re) : a.re / 4 / size / size,
            isnan(a.im) || (isnan(a.re) && !isinf(a.im)) ? a.re + a.im : copysign(half_pi, a.im)};
  }
  if (a.re == 0) return {a.re, atan(a.im)};
  const double x = fabs(a.re);
  const double re = x == 1 && fabs(a.im) < tiny
                        ? (ln2 - log(fabs(a.im))) / 2
                        : log1p(4 * x / ((1 - x) * (1 - x) + a.im * a.im)) / 4;
  return {copysign(re, a.re), atan2(2 * a.im, (1 - x) * (1 + x) - a.im * a.im) / 2};
}

inline Z complex_acosh(Z a) {
  const Z w = complex_acos(a);
  return {fabs(w.im), copysign(w.re, a.im)};
}

TOWLINE_COMPLEX op_expm1(Complex<T> a) {
  const T size = exp(a.re);
  if (isinf(size)) return op_exp(a);  // which may still be finite
  const T s = sin(a.im / 2);
  return {expm1(a.re) * cos(a.im) - 2 * s * s, size * sin(a.im)};
}

TOWLINE_LONG_FUNCTION Z complex_log1p(Z a) {
  if (!(fabs(a.re) < 0.5 && fabs(a.im) < 0.5)) return complex_log({1 + a.re, a.im});
  return {log1p(fma(a.re, a.re, fma(a.im, a.im, 2 * a.re))) / 2, atan2(a.im, 1 + a.re)};
}

inline Z complex_log2(Z a) { return scaled(complex_log(a), 1.442695040888963407360); }
inline Z complex_log10(Z a) { return scaled(complex_log(a), 0.434294481903251827651); }
inline Z complex_exp2(Z a) { return op_exp(scaled(a, ln2)); }
inline Z complex_sin(Z a) { return swapped(complex_sinh(swapped(a))); }
inline Z complex_cos(Z a) { return complex_cosh({-a.im, a.re}); }
inline Z complex_tan(Z a) { return swapped(complex_tanh(swapped(a))); }
inline Z complex_asinh(Z a) { return swapped(complex_asin(swapped(a))); }
inline Z complex_atan(Z a) { return swapped(complex_atanh(swapped(a))); }

// clang-format off
#define TOWLINE_IN_DOUBLE(name) \
  TOWLINE_COMPLEX op_##name(Complex<T> a) { return convert<Complex<T>>(complex_##name(convert<Z>(a))); }
TOWLINE_IN_DOUBLE(sqrt) TOWLINE_IN_DOUBLE(exp2) TOWLINE_IN_DOUBLE(log)
TOWLINE_IN_DOUBLE(log2) TOWLINE_IN_DOUBLE(log10) TOWLINE_IN_DOUBLE(log1p) TOWLINE_IN_DOUBLE(sin)
TOWLINE_IN_DOUBLE(cos) TOWLINE_IN_DOUBLE(tan) TOWLINE_IN_DOUBLE(asin) TOWLINE_IN_DOUBLE(acos)
TOWLINE_IN_DOUBLE(atan) TOWLINE_IN_DOUBLE(sinh) TOWLINE_IN_DOUBLE(cosh) TOWLINE_IN_DOUBLE(tanh)
TOWLINE_IN_DOUBLE(asinh) TOWLINE_IN_DOUBLE(acosh) TOWLINE_IN_DOUBLE(atanh)

// The direction of an infinite number, or a finite one without its NaN.
inline Z direction_of(Z a) {
  if (op_isinf(a) != 0) return {copysign(isinf(a.re) ? 1. : 0., a.re), copysign(isinf(a.im) ? 1. : 0., a.im)};
  return {isnan(a.re) ? 0 : a.re, isnan(a.im) ? 0 : a.im};
}
// clang-format on

// exp(b log(a)), with C's product, in which an infinite factor outweighs a NaN.
TOWLINE_LONG_FUNCTION Z general_power(Z a, Z b) {
  const Z logarithm = complex_log(a);
  Z product = op_multiply(b, logarithm);
  if (isnan(product.re) && isnan(product.im) && (op_isinf(b) != 0 || op_isinf(logarithm) != 0)) {
    product = scaled(op_multiply(direction_of(b), direction_of(logarithm)), -log(0.));
  }
  return op_exp(product);
}

TOWLINE_COMPLEX whole_power(Complex<T> a, int n) {
  Complex<T> product{1, 0};
  for (; n != 0; n /= 2, a = op_multiply(a, a)) {
    if (n % 2 != 0) product = op_multiply(product, a);
  }
  return product;
}

TOWLINE_COMPLEX op_power(Complex<T> a, Complex<T> b) {
  if (b.re == 0 && b.im == 0) return {1, 0};
  if (a.re == 0 && a.im == 0) return b.re > 0 ? Complex<T>{0, 0} : op_divide(a, a);
  if (b.im != 0 || b.re != rint(b.re) || fabs(b.re) >= 100) {
    return convert<Complex<T>>(general_power(convert<Z>(a), convert<Z>(b)));
  }
  if (b.re == 1) return a;
  if (b.re == 2) return op_multiply(a, a);
  if (b.re == 3) return op_multiply(a, op_multiply(a, a));
  const Complex<T> one{1, 0};
  const Complex<T> product = whole_power(a, int(fabs(b.re)));
  if (b.re > 0) return product;
  // The product may have left the range in which its inverse lies.
  if (op_isfinite(a) != 0 && (op_isfinite(product) == 0 || Tamed<T>(product).factor > 1)) {
    return whole_power(op_divide(one, a), int(-b.re));
  }
  return op_divide(one, product);
}

// NumPy's short cuts for an exponent that is one number, which differ from pow at the extremes.
template <class T>
inline T op_scalar_power(T a, T b) {
  if (op_equal(b, convert<T>(2.0)) != 0) return op_multiply(a, a);
  if (op_equal(b, convert<T>(0.5)) != 0) return op_sqrt(a);
  return op_power(a, b);
}

// ---- Steps that only a schedule has; findings.hpp explains the first three ----

// clang-format off
template <Whole T> inline T op_within(T a, T length) { return bits_of(a) < bits_of(length) ? a : 0; }
TOWLINE_COMPLEX op_worse(Complex<T> a, Complex<T> b) { return op_where(a.re >= b.re, a, b); }
// clang-format on

template <class To, class From>
inline To with_bits_of(From a) {
  To result;
  memcpy(&result, &a, sizeof result);
  return result;
}

inline Z op_stray(Int64 a, Int64 length, int site) {
  return {bits_of(a) < bits_of(length) ? 0. : double(site), with_bits_of<double>(a)};
}

inline bool has_plain_cis(double angle) { return fabs(angle) < 0x1p30; }

// Of (sin(x)/x - 1)/x^2 and (cos(x) - 1 + x^2/2)/x^4 in powers of x^2, from the highest. They
// interpolate at Chebyshev's points up to pi/4, and leave errors below 2e-17.
TOWLINE_TABLE double sine_terms[] = {1.5918095236696272e-10, -2.5051131372218632e-08,
                                     2.7557316100283695e-06, -0.000198412698367542,
                                     0.008333333333330946,   -0.16666666666666666};
TOWLINE_TABLE double cosine_terms[] = {-1.1382611119025631e-11, 2.087614597263508e-09,
                                       -2.755731727031051e-07,  2.480158729876295e-05,
                                       -0.0013888888888887395,  0.041666666666666664};
TOWLINE_TABLE double quarter_turn[] = {0.6366197723675814, -half_pi, -6.123233995736766e-17};

// The cosine and the sine in 19 operations, with no branch and no conversion.
inline Z plain_cis(double angle) {
  constexpr double shift = 0x1.8p52;  // leaves a whole number in the lowest bits
  const double shifted = fma(angle, quarter_turn[0], shift);
  const double quarters = shifted - shift;
  const double x = fma(quarters, quarter_turn[2], fma(quarters, quarter_turn[1], angle));
  const double square = x * x;
  double s = sine_terms[0];
  double c = cosine_terms[0];
  for (int k = 1; k < 6; ++k) {
    s = fma(s, square, sine_terms[k]);
    c = fma(c, square, cosine_terms[k]);
  }
  using Bits = unsigned long long;
  const Bits sine = with_bits_of<Bits>(fma(s * square, x, x));
  const Bits cosine = with_bits_of<Bits>(fma(fma(c, square, -0.5), square, 1.));
  const Bits quarter = with_bits_of<Bits>(shifted);
  const bool odd = (quarter & 1) != 0;
  return {with_bits_of<double>((odd ? sine : cosine) ^ ((quarter + 1) >> 1 << 63)),
          with_bits_of<double>((odd ? cosine : sine) ^ (quarter >> 1 << 63))};
}

#ifdef __CUDACC_RTC__
inline Complex<float> op_cis(float angle) {
  Complex<float> result;
  sincosf(angle, &result.im, &result.re);
  return result;
}
#else
template <Real T>
inline Complex<T> op_cis(T angle) {
  return {cos(angle), sin(angle)};
}
#endif

}  // namespace towline::formula::math

#endif
