#pragma once

#include <__compiler.h>
#include <stdlib.h>

#include <type_traits>

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_PIf 3.14159265358979323846f

#ifndef __GPU_OFFLOAD_HOST__
#define INFINITY __GPU_OFFLOAD_INFINITY
#define NAN __GPU_OFFLOAD_NAN
#define HUGE_VAL ((double)__GPU_OFFLOAD_INFINITY)
#define HUGE_VALF __GPU_OFFLOAD_INFINITY
#endif
#define MAXFLOAT 3.40282346638528859812e+38F

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

typedef float float_t;
typedef double double_t;

// The compiler has each function for float and for double. C++ computes in double for any other mix of
// numbers.
#if __cplusplus >= 201103L
namespace __gpu_offload {
template <class _X, class _Y = _X, class _Z = _X>
using __if_numbers = typename std::enable_if<std::is_arithmetic<_X>::value && std::is_arithmetic<_Y>::value &&
                                                 std::is_arithmetic<_Z>::value,
                                             int>::type;
}  // namespace __gpu_offload

#define __GPU_OFFLOAD_PROMOTED_1(name)                     \
  template <class _X, __gpu_offload::__if_numbers<_X> = 0> \
  auto name(_X __x)->decltype(name(0.0)) {                 \
    return name(double(__x));                              \
  }
#define __GPU_OFFLOAD_PROMOTED_2(name)                                   \
  template <class _X, class _Y, __gpu_offload::__if_numbers<_X, _Y> = 0> \
  double name(_X __x, _Y __y) {                                          \
    return name(double(__x), double(__y));                               \
  }

// The host device has these built in.
#ifndef __GPU_OFFLOAD_HOST__
__GPU_OFFLOAD_PROMOTED_1(acos)
__GPU_OFFLOAD_PROMOTED_1(acosh)
__GPU_OFFLOAD_PROMOTED_1(asin)
__GPU_OFFLOAD_PROMOTED_1(asinh)
__GPU_OFFLOAD_PROMOTED_1(atan)
__GPU_OFFLOAD_PROMOTED_1(atanh)
__GPU_OFFLOAD_PROMOTED_1(cbrt)
__GPU_OFFLOAD_PROMOTED_1(ceil)
__GPU_OFFLOAD_PROMOTED_1(cos)
__GPU_OFFLOAD_PROMOTED_1(cosh)
__GPU_OFFLOAD_PROMOTED_1(erf)
__GPU_OFFLOAD_PROMOTED_1(erfc)
__GPU_OFFLOAD_PROMOTED_1(exp)
__GPU_OFFLOAD_PROMOTED_1(exp2)
__GPU_OFFLOAD_PROMOTED_1(expm1)
__GPU_OFFLOAD_PROMOTED_1(fabs)
__GPU_OFFLOAD_PROMOTED_1(floor)
__GPU_OFFLOAD_PROMOTED_1(lgamma)
__GPU_OFFLOAD_PROMOTED_1(log)
__GPU_OFFLOAD_PROMOTED_1(log10)
__GPU_OFFLOAD_PROMOTED_1(log1p)
__GPU_OFFLOAD_PROMOTED_1(log2)
__GPU_OFFLOAD_PROMOTED_1(logb)
__GPU_OFFLOAD_PROMOTED_1(nearbyint)
__GPU_OFFLOAD_PROMOTED_1(rint)
__GPU_OFFLOAD_PROMOTED_1(round)
__GPU_OFFLOAD_PROMOTED_1(sin)
__GPU_OFFLOAD_PROMOTED_1(sinh)
__GPU_OFFLOAD_PROMOTED_1(sqrt)
__GPU_OFFLOAD_PROMOTED_1(tan)
__GPU_OFFLOAD_PROMOTED_1(tanh)
__GPU_OFFLOAD_PROMOTED_1(tgamma)
__GPU_OFFLOAD_PROMOTED_1(trunc)
__GPU_OFFLOAD_PROMOTED_1(ilogb)
__GPU_OFFLOAD_PROMOTED_1(llrint)
__GPU_OFFLOAD_PROMOTED_1(llround)
__GPU_OFFLOAD_PROMOTED_1(lrint)
__GPU_OFFLOAD_PROMOTED_1(lround)
__GPU_OFFLOAD_PROMOTED_2(atan2)
__GPU_OFFLOAD_PROMOTED_2(copysign)
__GPU_OFFLOAD_PROMOTED_2(fdim)
__GPU_OFFLOAD_PROMOTED_2(fmax)
__GPU_OFFLOAD_PROMOTED_2(fmin)
__GPU_OFFLOAD_PROMOTED_2(fmod)
__GPU_OFFLOAD_PROMOTED_2(hypot)
__GPU_OFFLOAD_PROMOTED_2(nextafter)
#ifndef pow
__GPU_OFFLOAD_PROMOTED_2(pow)
#endif
__GPU_OFFLOAD_PROMOTED_2(remainder)
#endif
__GPU_OFFLOAD_PROMOTED_1(isfinite)
__GPU_OFFLOAD_PROMOTED_1(isinf)
__GPU_OFFLOAD_PROMOTED_1(isnan)
__GPU_OFFLOAD_PROMOTED_1(signbit)

template <class _X, class _Y, class _Z, __gpu_offload::__if_numbers<_X, _Y, _Z> = 0>
double fma(_X __x, _Y __y, _Z __z) {
  return fma(double(__x), double(__y), double(__z));
}
template <class _X, __gpu_offload::__if_numbers<_X> = 0>
double ldexp(_X __x, int __exponent) {
  return ldexp(double(__x), __exponent);
}
#endif

#define __GPU_OFFLOAD_IN_STD(name) \
  using ::name;                    \
  using ::name##f;

namespace std {
using ::double_t;
using ::float_t;
using ::isfinite;
using ::isinf;
using ::isnan;
using ::signbit;
__GPU_OFFLOAD_IN_STD(acos)
__GPU_OFFLOAD_IN_STD(acosh)
__GPU_OFFLOAD_IN_STD(asin)
__GPU_OFFLOAD_IN_STD(asinh)
__GPU_OFFLOAD_IN_STD(atan)
__GPU_OFFLOAD_IN_STD(atan2)
__GPU_OFFLOAD_IN_STD(atanh)
__GPU_OFFLOAD_IN_STD(cbrt)
__GPU_OFFLOAD_IN_STD(ceil)
__GPU_OFFLOAD_IN_STD(copysign)
__GPU_OFFLOAD_IN_STD(cos)
__GPU_OFFLOAD_IN_STD(cosh)
__GPU_OFFLOAD_IN_STD(erf)
__GPU_OFFLOAD_IN_STD(erfc)
__GPU_OFFLOAD_IN_STD(exp)
__GPU_OFFLOAD_IN_STD(exp2)
__GPU_OFFLOAD_IN_STD(expm1)
__GPU_OFFLOAD_IN_STD(fabs)
__GPU_OFFLOAD_IN_STD(fdim)
__GPU_OFFLOAD_IN_STD(floor)
__GPU_OFFLOAD_IN_STD(fma)
__GPU_OFFLOAD_IN_STD(fmax)
__GPU_OFFLOAD_IN_STD(fmin)
__GPU_OFFLOAD_IN_STD(fmod)
__GPU_OFFLOAD_IN_STD(frexp)
__GPU_OFFLOAD_IN_STD(hypot)
__GPU_OFFLOAD_IN_STD(ilogb)
__GPU_OFFLOAD_IN_STD(ldexp)
__GPU_OFFLOAD_IN_STD(lgamma)
__GPU_OFFLOAD_IN_STD(llrint)
__GPU_OFFLOAD_IN_STD(llround)
__GPU_OFFLOAD_IN_STD(log)
__GPU_OFFLOAD_IN_STD(log10)
__GPU_OFFLOAD_IN_STD(log1p)
__GPU_OFFLOAD_IN_STD(log2)
__GPU_OFFLOAD_IN_STD(logb)
__GPU_OFFLOAD_IN_STD(lrint)
__GPU_OFFLOAD_IN_STD(lround)
__GPU_OFFLOAD_IN_STD(modf)
__GPU_OFFLOAD_IN_STD(nan)
__GPU_OFFLOAD_IN_STD(nearbyint)
__GPU_OFFLOAD_IN_STD(nextafter)
__GPU_OFFLOAD_IN_STD(remainder)
__GPU_OFFLOAD_IN_STD(remquo)
__GPU_OFFLOAD_IN_STD(rint)
__GPU_OFFLOAD_IN_STD(round)
__GPU_OFFLOAD_IN_STD(scalbn)
__GPU_OFFLOAD_IN_STD(sin)
__GPU_OFFLOAD_IN_STD(sinh)
__GPU_OFFLOAD_IN_STD(sqrt)
__GPU_OFFLOAD_IN_STD(tan)
__GPU_OFFLOAD_IN_STD(tanh)
__GPU_OFFLOAD_IN_STD(tgamma)
__GPU_OFFLOAD_IN_STD(trunc)

// NVRTC's own pow(float, int) gives a float, as before C++11. A pack makes this the last choice where
// both are visible, so that no call is ambiguous.
using ::powf;
#ifdef pow
using ::__gpu_offload_pow;
using ::pow;
#elif __cplusplus >= 201103L
template <class... _X>
auto __pow(_X... __x) -> decltype(::pow(__x...)) {
  return ::pow(__x...);
}
inline double __pow(float __x, int __y) { return ::pow(double(__x), double(__y)); }
template <class... _X>
auto pow(_X... __x) -> decltype(std::__pow(__x...)) {
  return std::__pow(__x...);
}
#else
using ::pow;
#endif
}  // namespace std
