// The math library: the C library's functions with C++'s overloads, and CUDA's additions and intrinsics.
#pragma once

#include "../runtime/state.h"

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()

namespace __gpu_offload {
// Keeps the overloads below away from the user's own types.
template <class T>
using IfNumber = char[__is_class(T) || __is_union(T) ? -1 : 1];
}  // namespace __gpu_offload

#define __GPU_OFFLOAD_UNARY_TO(Float, Double, name)                                 \
  extern "C" Float name##f(float) noexcept;                                         \
  extern "C" Double name(double) noexcept;                                          \
  inline Float name(float x) { return name##f(x); }                                 \
  template <class T, class = decltype(T() % 1), class = __gpu_offload::IfNumber<T>> \
  Double name(T x) {                                                                \
    return name(double(x));                                                         \
  }
#define __GPU_OFFLOAD_UNARY(name) __GPU_OFFLOAD_UNARY_TO(float, double, name)
#define __GPU_OFFLOAD_BINARY(name)                                                                    \
  extern "C" float name##f(float, float) noexcept;                                                    \
  extern "C" double name(double, double) noexcept;                                                    \
  inline float name(float x, float y) { return name##f(x, y); }                                       \
  template <class X, class Y, class = __gpu_offload::IfNumber<X>, class = __gpu_offload::IfNumber<Y>> \
  double name(X x, Y y) {                                                                             \
    return name(double(x), double(y));                                                                \
  }
#define __GPU_OFFLOAD_WITH(name, Second)            \
  extern "C" float name##f(float, Second) noexcept; \
  extern "C" double name(double, Second) noexcept;  \
  inline float name(float x, Second y) { return name##f(x, y); }

__GPU_OFFLOAD_UNARY(sqrt)
__GPU_OFFLOAD_UNARY(cbrt)
__GPU_OFFLOAD_UNARY(exp)
__GPU_OFFLOAD_UNARY(exp2)
__GPU_OFFLOAD_UNARY(exp10)
__GPU_OFFLOAD_UNARY(expm1)
__GPU_OFFLOAD_UNARY(log)
__GPU_OFFLOAD_UNARY(log2)
__GPU_OFFLOAD_UNARY(log10)
__GPU_OFFLOAD_UNARY(log1p)
__GPU_OFFLOAD_UNARY(logb)
__GPU_OFFLOAD_UNARY(sin)
__GPU_OFFLOAD_UNARY(cos)
__GPU_OFFLOAD_UNARY(tan)
__GPU_OFFLOAD_UNARY(asin)
__GPU_OFFLOAD_UNARY(acos)
__GPU_OFFLOAD_UNARY(atan)
__GPU_OFFLOAD_UNARY(sinh)
__GPU_OFFLOAD_UNARY(cosh)
__GPU_OFFLOAD_UNARY(tanh)
__GPU_OFFLOAD_UNARY(asinh)
__GPU_OFFLOAD_UNARY(acosh)
__GPU_OFFLOAD_UNARY(atanh)
__GPU_OFFLOAD_UNARY(erf)
__GPU_OFFLOAD_UNARY(erfc)
__GPU_OFFLOAD_UNARY(tgamma)
__GPU_OFFLOAD_UNARY(lgamma)
__GPU_OFFLOAD_UNARY(fabs)
__GPU_OFFLOAD_UNARY(floor)
__GPU_OFFLOAD_UNARY(ceil)
__GPU_OFFLOAD_UNARY(trunc)
__GPU_OFFLOAD_UNARY(round)
__GPU_OFFLOAD_UNARY(rint)
__GPU_OFFLOAD_UNARY(nearbyint)
__GPU_OFFLOAD_UNARY_TO(long, long, lrint)
__GPU_OFFLOAD_UNARY_TO(long long, long long, llrint)
__GPU_OFFLOAD_UNARY_TO(long, long, lround)
__GPU_OFFLOAD_UNARY_TO(long long, long long, llround)
__GPU_OFFLOAD_UNARY_TO(int, int, ilogb)
__GPU_OFFLOAD_BINARY(pow)
__GPU_OFFLOAD_BINARY(atan2)
__GPU_OFFLOAD_BINARY(hypot)
__GPU_OFFLOAD_BINARY(fmod)
__GPU_OFFLOAD_BINARY(remainder)
__GPU_OFFLOAD_BINARY(fdim)
__GPU_OFFLOAD_BINARY(copysign)
__GPU_OFFLOAD_BINARY(nextafter)
__GPU_OFFLOAD_WITH(ldexp, int)
__GPU_OFFLOAD_WITH(scalbn, int)
__GPU_OFFLOAD_WITH(frexp, int*)

extern "C" {
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
float modff(float, float*) noexcept;
double modf(double, double*) noexcept;
float remquof(float, float, int*) noexcept;
double remquo(double, double, int*) noexcept;
}
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float modf(float x, float* whole) { return modff(x, whole); }
inline float pow(float x, int y) { return powf(x, y); }
inline float nanf(const char*) { return NAN; }
inline double nan(const char*) { return NAN; }

namespace __gpu_offload {

constexpr double kPi = 3.14159265358979323846;

// The argument is reduced before it is scaled, so whole and half turns are exact.
inline double SinPi(double x) {
  const double turn = remainder(x, 2.0);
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

// Conversions to integers saturate on a GPU. NaN gives 0, or the top bit alone in 64 bits.
template <class Integer>
Integer Saturate(double whole) {
  constexpr Integer kTopBit = Integer(1ull << (8 * sizeof(Integer) - 1));
  constexpr Integer kLeast = kTopBit < 0 ? kTopBit : 0, kMost = Integer(~kLeast);
  if (whole != whole) return sizeof(Integer) == 8 ? kTopBit : 0;
  return whole <= double(kLeast) ? kLeast : whole >= double(kMost) ? kMost : Integer(whole);
}

// Keeps a result from being fused into a multiply-add.
template <class T>
T Rounded(T value) {
  volatile T stored = value;
  return stored;
}

// Turns the nearest value to `exact` into its neighbour on the side of `toward`, if it is on the other.
template <class Real>
Real RoundToward(long double exact, Real toward) {
  const Real nearest = Real(exact);
  const bool is_beyond = toward < exact ? nearest > exact : nearest < exact;
  return is_beyond ? nextafter(nearest, toward) : nearest;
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
__GPU_OFFLOAD_DERIVED(normcdfinv, -sqrt(2.0) * __gpu_offload::InverseErfc(2.0 * x))

// fmin and fmax are spelled out because a call into the C library would stop vectorisation.
#define __GPU_OFFLOAD_REAL(T, f)                                                             \
  inline T fmin##f(T a, T b) { return b < a || a != a ? b : a; }                             \
  inline T fmax##f(T a, T b) { return b > a || a != a ? b : a; }                             \
  inline T min(T a, T b) { return fmin##f(a, b); }                                           \
  inline T max(T a, T b) { return fmax##f(a, b); }                                           \
  inline T abs(T x) { return fabs(x); }                                                      \
  inline bool isnan(T x) { return __builtin_isnan(x); }                                      \
  inline bool isinf(T x) { return __builtin_isinf(x); }                                      \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }                                \
  inline bool signbit(T x) { return __builtin_signbit(x); }                                  \
  extern "C" void sincos##f(T x, T* sine, T* cosine) noexcept;                               \
  inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  inline T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                   \
  inline T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                        \
  inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                      \
  inline T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }         \
  inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }

__GPU_OFFLOAD_REAL(float, f)
__GPU_OFFLOAD_REAL(double, )

template <class X, class Y, class = __gpu_offload::IfNumber<X>, class = __gpu_offload::IfNumber<Y>>
double fmin(X x, Y y) {
  return fmin(double(x), double(y));
}
template <class X, class Y, class = __gpu_offload::IfNumber<X>, class = __gpu_offload::IfNumber<Y>>
double fmax(X x, Y y) {
  return fmax(double(x), double(y));
}
inline float fmin(float a, float b) { return fminf(a, b); }
inline float fmax(float a, float b) { return fmaxf(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

// The fast intrinsics are the accurate functions here.
inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
inline float __frsqrt_rn(float x) { return rsqrt(double(x)); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define __GPU_OFFLOAD_NEAREST(T, prefix)                                                              \
  inline T prefix##add_rn(T x, T y) { return __gpu_offload::Rounded(x) + __gpu_offload::Rounded(y); } \
  inline T prefix##sub_rn(T x, T y) { return prefix##add_rn(x, -y); }                                 \
  inline T prefix##mul_rn(T x, T y) { return __gpu_offload::Rounded(x * y); }                         \
  inline T prefix##div_rn(T x, T y) { return x / y; }                                                 \
  inline T prefix##rcp_rn(T x) { return 1 / x; }                                                      \
  inline T prefix##sqrt_rn(T x) { return sqrt(x); }

__GPU_OFFLOAD_NEAREST(float, __f)
__GPU_OFFLOAD_NEAREST(double, __d)

#define __GPU_OFFLOAD_TO_INTEGER(name, From, To)                                        \
  inline To name##_rn(From x) { return __gpu_offload::Saturate<To>(rint(double(x))); }  \
  inline To name##_rz(From x) { return __gpu_offload::Saturate<To>(trunc(double(x))); } \
  inline To name##_rd(From x) { return __gpu_offload::Saturate<To>(floor(double(x))); } \
  inline To name##_ru(From x) { return __gpu_offload::Saturate<To>(ceil(double(x))); }
#define __GPU_OFFLOAD_TO_REAL(name, From, To)                                          \
  inline To name##_rn(From x) { return x; }                                            \
  inline To name##_rz(From x) { return __gpu_offload::RoundToward<To>(x, 0); }         \
  inline To name##_rd(From x) { return __gpu_offload::RoundToward<To>(x, -INFINITY); } \
  inline To name##_ru(From x) { return __gpu_offload::RoundToward<To>(x, INFINITY); }
#define __GPU_OFFLOAD_CONVERSIONS(name, Integer)             \
  __GPU_OFFLOAD_TO_INTEGER(__float2##name, float, Integer)   \
  __GPU_OFFLOAD_TO_INTEGER(__double2##name, double, Integer) \
  __GPU_OFFLOAD_TO_REAL(__##name##2float, Integer, float)    \
  __GPU_OFFLOAD_TO_REAL(__##name##2double, Integer, double)

__GPU_OFFLOAD_CONVERSIONS(int, int)
__GPU_OFFLOAD_CONVERSIONS(uint, unsigned)
__GPU_OFFLOAD_CONVERSIONS(ll, long long)
__GPU_OFFLOAD_CONVERSIONS(ull, unsigned long long)
__GPU_OFFLOAD_TO_REAL(__double2float, double, float)

inline int __float_as_int(float x) { return __gpu_offload::BitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return __gpu_offload::BitCast<unsigned>(x); }
inline float __int_as_float(int x) { return __gpu_offload::BitCast<float>(x); }
inline float __uint_as_float(unsigned x) { return __gpu_offload::BitCast<float>(x); }
inline long long __double_as_longlong(double x) { return __gpu_offload::BitCast<long long>(x); }
inline double __longlong_as_double(long long x) { return __gpu_offload::BitCast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __gpu_offload::BitCast<double>(int2{low, high}); }
