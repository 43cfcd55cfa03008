// Arithmetic and conversions that name their rounding, and a float's bits.
#pragma once

#include "math.h"

namespace __gpu_offload {

// Conversions to integers saturate on a GPU. NaN gives 0, or the top bit alone if either type has 64 bits.
template <class Integer, class From = float>
Integer Saturate(double whole) {
  constexpr Integer kTopBit = Integer(1ull << (8 * sizeof(Integer) - 1));
  constexpr Integer kLeast = kTopBit < 0 ? kTopBit : 0, kMost = Integer(~kLeast);
  if (whole != whole) return sizeof(Integer) == 8 || sizeof(From) == 8 ? kTopBit : 0;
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

// The C library's FE_ constants.
#ifdef __x86_64__
enum Direction { k_rd = 0x400, k_ru = 0x800, k_rz = 0xc00 };
#else
enum Direction { k_rd = 0x800000, k_ru = 0x400000, k_rz = 0xc00000 };
#endif

int SetRounding(int direction) __asm__("fesetround");

}  // namespace __gpu_offload

// The operands and the result pass through volatile memory, which keeps the operation between the two calls.
#define __GPU_OFFLOAD_DIRECTED(T, name, direction, result, ...) \
  template <class = void>                                       \
  T name##direction(__VA_ARGS__) {                              \
    using __gpu_offload::Rounded;                               \
    __gpu_offload::SetRounding(__gpu_offload::k##direction);    \
    x = Rounded(x);                                             \
    x = Rounded(result);                                        \
    __gpu_offload::SetRounding(0);                              \
    return x;                                                   \
  }
#define __GPU_OFFLOAD_ROUNDINGS(T, name, nearest, result, ...) \
  inline T name##_rn(__VA_ARGS__) { return nearest; }          \
  __GPU_OFFLOAD_DIRECTED(T, name, _rz, result, __VA_ARGS__)    \
  __GPU_OFFLOAD_DIRECTED(T, name, _rd, result, __VA_ARGS__)    \
  __GPU_OFFLOAD_DIRECTED(T, name, _ru, result, __VA_ARGS__)
#define __GPU_OFFLOAD_ARITHMETIC(T, prefix)                                                      \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##add, __gpu_offload::Rounded(x) + __gpu_offload::Rounded(y), \
                          x + Rounded(y), T x, T y)                                              \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##sub, prefix##add_rn(x, -y), x - Rounded(y), T x, T y)       \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##mul, __gpu_offload::Rounded(x* y), x* Rounded(y), T x, T y) \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##div, x / y, x / Rounded(y), T x, T y)                       \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##rcp, 1 / x, 1 / x, T x)                                     \
  __GPU_OFFLOAD_ROUNDINGS(T, prefix##sqrt, sqrt(x), sqrt(x), T x)

__GPU_OFFLOAD_ARITHMETIC(float, __f)
__GPU_OFFLOAD_ARITHMETIC(double, __d)
__GPU_OFFLOAD_ROUNDINGS(float, __fmaf, fma(x, y, z), fma(x, Rounded(y), Rounded(z)), float x, float y,
                        float z)
__GPU_OFFLOAD_ROUNDINGS(float, __fmaf_ieee, fma(x, y, z), fma(x, Rounded(y), Rounded(z)), float x, float y,
                        float z)
__GPU_OFFLOAD_ROUNDINGS(double, __fma, fma(x, y, z), fma(x, Rounded(y), Rounded(z)), double x, double y,
                        double z)

#define __GPU_OFFLOAD_TO_INTEGER(name, From, To)                                              \
  inline To name##_rn(From x) { return __gpu_offload::Saturate<To, From>(rint(double(x))); }  \
  inline To name##_rz(From x) { return __gpu_offload::Saturate<To, From>(trunc(double(x))); } \
  inline To name##_rd(From x) { return __gpu_offload::Saturate<To, From>(floor(double(x))); } \
  inline To name##_ru(From x) { return __gpu_offload::Saturate<To, From>(ceil(double(x))); }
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

// The C library's do not saturate. A whole program has the overloads from the C++ library.
#ifdef __GPU_OFFLOAD_PROGRAM__
#define __GPU_OFFLOAD_LONG_OVERLOADS(To, name)
#else
#define __GPU_OFFLOAD_LONG_OVERLOADS(To, name) __GPU_OFFLOAD_UNARY_TO(To, To, name)
#endif
#define __GPU_OFFLOAD_TO_LONG(To, name, rounding)                                                   \
  extern "C" inline To name(double x) noexcept { return __gpu_offload::Saturate<To>(rounding(x)); } \
  extern "C" inline To name##f(float x) noexcept { return name(double(x)); }                        \
  __GPU_OFFLOAD_LONG_OVERLOADS(To, name)

__GPU_OFFLOAD_TO_LONG(long, lrint, rint)
__GPU_OFFLOAD_TO_LONG(long, lround, round)
__GPU_OFFLOAD_TO_LONG(long long, llrint, rint)
__GPU_OFFLOAD_TO_LONG(long long, llround, round)

inline int __float_as_int(float x) { return __gpu_offload::BitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return __gpu_offload::BitCast<unsigned>(x); }
inline float __int_as_float(int x) { return __gpu_offload::BitCast<float>(x); }
inline float __uint_as_float(unsigned x) { return __gpu_offload::BitCast<float>(x); }
inline long long __double_as_longlong(double x) { return __gpu_offload::BitCast<long long>(x); }
inline double __longlong_as_double(long long x) { return __gpu_offload::BitCast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __gpu_offload::BitCast<double>(int2{low, high}); }
