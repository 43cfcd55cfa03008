// The math library: the C library's functions with C++'s overloads, and the simplest of CUDA's additions.
#pragma once

#include "../runtime/state.h"

#ifndef __GPU_OFFLOAD_PROGRAM__
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()
#endif

namespace __gpu_offload {
// Keeps the overloads below away from the user's own types.
template <class T>
using IfNumber = char[__is_class(T) || __is_union(T) ? -1 : 1];

template <class T>
constexpr bool kIsReal = __is_same(T, float) || __is_same(T, double);

template <class T>
T Decayed(T);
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

__GPU_OFFLOAD_UNARY(exp10)
__GPU_OFFLOAD_UNARY(j0)
__GPU_OFFLOAD_UNARY(j1)
__GPU_OFFLOAD_UNARY(y0)
__GPU_OFFLOAD_UNARY(y1)

extern "C" {
float jnf(int, float) noexcept;
double jn(int, double) noexcept;
float ynf(int, float) noexcept;
double yn(int, double) noexcept;
}
inline float jn(int order, float x) { return jnf(order, x); }
inline float yn(int order, float x) { return ynf(order, x); }

// A whole program has these from the system's headers.
#ifndef __GPU_OFFLOAD_PROGRAM__
__GPU_OFFLOAD_UNARY(sqrt)
__GPU_OFFLOAD_UNARY(cbrt)
__GPU_OFFLOAD_UNARY(exp)
__GPU_OFFLOAD_UNARY(exp2)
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
__GPU_OFFLOAD_WITH(scalbln, long)
__GPU_OFFLOAD_WITH(frexp, int*)

extern "C" {
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
float modff(float, float*) noexcept;
double modf(double, double*) noexcept;
float remquof(float, float, int*) noexcept;
double remquo(double, double, int*) noexcept;
}
inline float remquo(float x, float y, int* quotient) { return remquof(x, y, quotient); }
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float modf(float x, float* whole) { return modff(x, whole); }
inline float nanf(const char*) { return NAN; }
inline double nan(const char*) { return NAN; }

// The builtin for signbit crashes GCC 12's vectoriser.
#define __GPU_OFFLOAD_CLASSES(T, Bits)                        \
  inline T abs(T x) { return fabs(x); }                       \
  inline bool isnan(T x) { return __builtin_isnan(x); }       \
  inline bool isinf(T x) { return __builtin_isinf(x); }       \
  inline bool isfinite(T x) { return __builtin_isfinite(x); } \
  inline bool signbit(T x) { return __gpu_offload::BitCast<Bits>(x) < 0; }

__GPU_OFFLOAD_CLASSES(float, int)
__GPU_OFFLOAD_CLASSES(double, long long)
#endif

// fmin and fmax are spelled out because a call into the C library would stop vectorisation.
#define __GPU_OFFLOAD_REAL(T, f)                                                                    \
  inline T fmin##f(T a, T b) noexcept { return b < a || a != a || (a == b && signbit(b)) ? b : a; } \
  inline T fmax##f(T a, T b) noexcept { return b > a || a != a || (a == b && signbit(a)) ? b : a; } \
  inline T min(T a, T b) { return fmin##f(a, b); }                                                  \
  inline T max(T a, T b) { return fmax##f(a, b); }                                                  \
  extern "C" void sincos##f(T x, T* sine, T* cosine) noexcept;

__GPU_OFFLOAD_REAL(float, f)
__GPU_OFFLOAD_REAL(double, )

#ifndef __GPU_OFFLOAD_PROGRAM__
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
#endif
inline double min(float a, double b) { return fmin(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

#define __GPU_OFFLOAD_TESTS(T, f)                                         \
  extern "C" inline int __isnan##f(T x) noexcept { return isnan(x); }     \
  extern "C" inline int __isinf##f(T x) noexcept { return isinf(x); }     \
  extern "C" inline int __finite##f(T x) noexcept { return isfinite(x); } \
  extern "C" inline int __signbit##f(T x) noexcept { return signbit(x); }

__GPU_OFFLOAD_TESTS(float, f)
__GPU_OFFLOAD_TESTS(double, )
