// CUDA's functions that the C library lacks, and its fast intrinsics.
#pragma once

#include "math.h"

namespace __gpu_offload {

constexpr double kPi = 3.14159265358979323846;

// The argument is reduced before it is scaled, so whole and half turns are exact.
inline double SinPi(double x) {
  const double turn = remainder(x, 2.0);
  if (turn == trunc(turn)) return copysign(0.0, x);
  return sin(kPi * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}
inline double CosPi(double x) { return SinPi(0.5 - fabs(remainder(x, 2.0))); }

// Newton's method on log(erfc), which is concave, so that it converges from this start for every y.
inline double InverseErfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? HUGE_VAL : y == 2 ? -HUGE_VAL : NAN;
  const double tail = y > 1 ? 2 - y : y;
  double x = sqrt(-log(tail));
  for (int step = 0; step < 8 && erfc(x) > 0; ++step)
    x += log(erfc(x) / tail) * erfc(x) / exp(-x * x) * (sqrt(kPi) / 2);
  return y > 1 ? -x : x;
}

// Near zero, 1 - y has lost the low digits of y; a step on erf itself restores them.
inline double InverseErf(double y) {
  const double x = copysign(InverseErfc(1 - fabs(y)), y);
  return fabs(y) < 0.5 ? x - (erf(x) - y) * exp(x * x) * (sqrt(kPi) / 2) : x;
}

// exp(x * x) * erfc(x). Beyond the range of those, its asymptotic series has converged.
inline double ScaledErfc(double x) {
  if (!(x > 25)) return x < -27 ? HUGE_VAL : exp(x * x) * (1 + fma(x, x, -(x * x))) * erfc(x);
  double sum = 1;
  for (int k = 15; k > 0; k -= 2) sum = 1 - sum * k / (2 * x * x);
  return sum / sqrt(kPi) / x;
}

// The modified Bessel function of order 0 or 1, by its power series or, for a large x, its asymptotic one.
inline double BesselI(int order, double x) {
  const double size = fabs(x), sign = order == 1 ? copysign(1.0, x) : 1;
  if (isinf(x)) return sign * size;
  double sum = 1;
  if (size < 30) {
    for (int k = 60; k > 0; --k) sum = 1 + sum * x * x / (4 * k * (k + order));
    return order == 1 ? sum * x / 2 : sum;
  }
  for (int k = 20; k > 0; --k) sum = 1 + sum * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
  return sign * sum / sqrt(2 * kPi) / sqrt(size) * exp(size / 2) * exp(size / 2);
}

// The fast sine and cosine first make their argument a float of turns, and so lose what little phase a large
// one has.
inline float FastAngle(float x) {
  if (fabsf(x) < 256) return fabsf(x) < 0x1p-126f ? 0 * x : x;
  const double turns = BitCast<double>(BitCast<long long>(double(x) * float(0.5 / kPi)) & -(1ll << 29));
  return 2 * kPi * remainder(turns, 1.0);
}

template <class T>
double Norm(int count, const T* values) {
  double norm = 0;
  for (int i = 0; i < count; ++i) norm = hypot(norm, double(values[i]));
  return norm;
}

}  // namespace __gpu_offload

#define __GPU_OFFLOAD_DERIVED(name, result)        \
  inline double name(double x) { return result; }  \
  inline float name##f(float x) { return result; } \
  inline float name(float x) { return result; }

__GPU_OFFLOAD_DERIVED(rsqrt, 1 / sqrt(x))
__GPU_OFFLOAD_DERIVED(rcbrt, 1 / cbrt(x))
__GPU_OFFLOAD_DERIVED(sinpi, __gpu_offload::SinPi(x))
__GPU_OFFLOAD_DERIVED(cospi, __gpu_offload::CosPi(x))
__GPU_OFFLOAD_DERIVED(erfinv, __gpu_offload::InverseErf(x))
__GPU_OFFLOAD_DERIVED(erfcinv, __gpu_offload::InverseErfc(x))
__GPU_OFFLOAD_DERIVED(normcdf, erfc(-x / sqrt(2.0)) / 2)
__GPU_OFFLOAD_DERIVED(normcdfinv, 0 - sqrt(2.0) * __gpu_offload::InverseErfc(2.0 * x))
__GPU_OFFLOAD_DERIVED(erfcx, __gpu_offload::ScaledErfc(x))
__GPU_OFFLOAD_DERIVED(cyl_bessel_i0, __gpu_offload::BesselI(0, x))
__GPU_OFFLOAD_DERIVED(cyl_bessel_i1, __gpu_offload::BesselI(1, x))

// Those for floats work in double, whose range they do not leave.
#define __GPU_OFFLOAD_NORMS(T, f)                                                             \
  inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }  \
  inline T rhypot##f(T x, T y) { return 1 / hypot(double(x), double(y)); }                    \
  inline T norm3d##f(T x, T y, T z) { return hypot(hypot(double(x), double(y)), double(z)); } \
  inline T norm4d##f(T x, T y, T z, T w) { return hypot(norm3d(x, y, z), double(w)); }        \
  inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d(x, y, z); }                          \
  inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d(x, y, z, w); }                  \
  inline T norm##f(int count, const T* values) { return __gpu_offload::Norm(count, values); } \
  inline T rnorm##f(int count, const T* values) { return 1 / __gpu_offload::Norm(count, values); }

__GPU_OFFLOAD_NORMS(double, )
__GPU_OFFLOAD_NORMS(float, f)

inline void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }

// The fast intrinsics are more accurate here, but go wrong where a GPU's do.
inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(__gpu_offload::FastAngle(x)); }
inline float __cosf(float x) { return cosf(__gpu_offload::FastAngle(x)); }
inline float __tanf(float x) { return tanf(__gpu_offload::FastAngle(x)); }
inline float __tanhf(float x) { return tanhf(x); }
inline float __powf(float x, float y) { return exp2(y * log2(double(x))); }
inline void __sincosf(float x, float* sine, float* cosine) {
  sincosf(__gpu_offload::FastAngle(x), sine, cosine);
}
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * copysignf(0, y) : x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
inline float __frsqrt_rn(float x) { return rsqrt(double(x)); }
inline double fdivide(double x, double y) { return x / y; }

#ifdef __GPU_OFFLOAD_FAST_MATH__
extern "C" inline float powf(float x, float y) noexcept { return __powf(x, y); }
#endif
