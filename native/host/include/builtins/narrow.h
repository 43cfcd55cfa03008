// What cuda_fp16.h and cuda_bf16.h share. Arithmetic is done in a wider type and rounded once.
#pragma once
#pragma GCC system_header

#include "narrow_format.h"

#define __GPU_OFFLOAD_NARROW_PAIRWISE(H2, name, each) \
  inline H2 name(H2 __a, H2 __b) { return {each(__a.x, __b.x), each(__a.y, __b.y)}; }

#define __GPU_OFFLOAD_NARROW_FMA(H, H2, suffix, finish)                                \
  inline H __hfma##suffix(H __a, H __b, H __c) {                                       \
    const H __sum = double(__a) * double(__b) + double(__c);                           \
    return finish;                                                                     \
  }                                                                                    \
  inline H2 __hfma2##suffix(H2 __a, H2 __b, H2 __c) {                                  \
    return {__hfma##suffix(__a.x, __b.x, __c.x), __hfma##suffix(__a.y, __b.y, __c.y)}; \
  }

#define __GPU_OFFLOAD_NARROW_CHOICE(H, H2, name)                          \
  inline H __h##name(H __a, H __b) { return f##name##f(__a, __b); }       \
  inline H __h##name##_nan(H __a, H __b) {                                \
    return __hisnan(__a) || __hisnan(__b) ? H(NAN) : __h##name(__a, __b); \
  }                                                                       \
  __GPU_OFFLOAD_NARROW_PAIRWISE(H2, __h##name##2, __h##name)              \
  __GPU_OFFLOAD_NARROW_PAIRWISE(H2, __h##name##2_nan, __h##name##_nan)

#define __GPU_OFFLOAD_NARROW_PAIR_TESTS(H2, name)                                                          \
  __GPU_OFFLOAD_NARROW_PAIRWISE(H2, __h##name##2, __h##name)                                               \
  inline bool __hb##name##2(H2 __a, H2 __b) { return __h##name(__a.x, __b.x) && __h##name(__a.y, __b.y); } \
  inline unsigned __h##name##2_mask(H2 __a, H2 __b) {                                                      \
    return __h##name(__a.x, __b.x) * 0xffffu + __h##name(__a.y, __b.y) * 0xffff0000u;                      \
  }

#define __GPU_OFFLOAD_NARROW_ARITHMETIC(H, H2, op, name)                                           \
  inline H operator op(const H& __a, const H& __b) { return float(__a) op float(__b); }            \
  inline H2 operator op(const H2& __a, const H2& __b) { return {__a.x op __b.x, __a.y op __b.y}; } \
  inline H& operator op##=(H& __a, const H& __b) { return __a = __a op __b; }                      \
  inline H2& operator op##=(H2& __a, const H2& __b) { return __a = __a op __b; }                   \
  inline H __h##name(H __a, H __b) { return __a op __b; }                                          \
  inline H __h##name##_rn(H __a, H __b) { return __a op __b; }                                     \
  inline H __h##name##_sat(H __a, H __b) { return __saturatef(__a op __b); }                       \
  inline H2 __h##name##2(H2 __a, H2 __b) { return __a op __b; }                                    \
  inline H2 __h##name##2_rn(H2 __a, H2 __b) { return __a op __b; }                                 \
  __GPU_OFFLOAD_NARROW_PAIRWISE(H2, __h##name##2_sat, __h##name##_sat)

#define __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, op, name)                                             \
  inline bool __h##name(H __a, H __b) {                                                              \
    return !__hisnan(__a) && !__hisnan(__b) && float(__a) op float(__b);                             \
  }                                                                                                  \
  inline bool __h##name##u(H __a, H __b) {                                                           \
    return __hisnan(__a) || __hisnan(__b) || float(__a) op float(__b);                               \
  }                                                                                                  \
  inline bool operator op(const H& __a, const H& __b) { return float(__a) op float(__b); }           \
  inline bool operator op(const H2& __a, const H2& __b) { return __a.x op __b.x && __a.y op __b.y; } \
  __GPU_OFFLOAD_NARROW_PAIR_TESTS(H2, name)                                                          \
  __GPU_OFFLOAD_NARROW_PAIR_TESTS(H2, name##u)

#define __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, name, result) \
  inline H h##name(H __a) {                                \
    const float __x = __a;                                 \
    return result;                                         \
  }                                                        \
  inline H2 h2##name(H2 __a) { return {h##name(__a.x), h##name(__a.y)}; }

#define __GPU_OFFLOAD_NARROW_FROM(H, name, From)                                                            \
  inline H name##_rn(From __x) { return __x; }                                                              \
  inline H name##_rz(From __x) {                                                                            \
    return H##_raw{H::__format::Round(__gpu_offload::ToDouble(__x), __gpu_offload::Rounding::kTowardZero)}; \
  }                                                                                                         \
  inline H name##_rd(From __x) {                                                                            \
    return H##_raw{H::__format::Round(__gpu_offload::ToDouble(__x), __gpu_offload::Rounding::kDown)};       \
  }                                                                                                         \
  inline H name##_ru(From __x) {                                                                            \
    return H##_raw{H::__format::Round(__gpu_offload::ToDouble(__x), __gpu_offload::Rounding::kUp)};         \
  }

#define __GPU_OFFLOAD_NARROW_INTEGER(H, name, integer, Integer) \
  __GPU_OFFLOAD_NARROW_FROM(H, __##integer##2##name, Integer)   \
  __GPU_OFFLOAD_TO_INTEGER(__##name##2##integer, H, Integer)

// Unlike a float's, these casts saturate in their own width.
#define __GPU_OFFLOAD_NARROW_CAST(Integer) \
  explicit operator Integer() const { return __gpu_offload::Saturate<Integer>(float(*this)); }

#define __GPU_OFFLOAD_NARROW_STEP(T, op, stepped)         \
  inline T& operator op(T& __a) { return __a = stepped; } \
  inline T operator op(T& __a, int) {                     \
    const T __old = __a;                                  \
    return op __a, __old;                                 \
  }

// `H` is the type, `H2` its pair, and `name` what the conversions call it.
#define __GPU_OFFLOAD_NARROW(H, H2, name, fraction)                                             \
  struct H##_raw {                                                                              \
    unsigned short x;                                                                           \
  };                                                                                            \
  struct H {                                                                                    \
    using __format = __gpu_offload::Narrow<fraction>;                                           \
    unsigned short __x; /* libcu++ knows the name. */                                           \
    H() = default;                                                                              \
    constexpr H(H##_raw __raw) : __x(__raw.x) {}                                                \
    template <class __T, class = __gpu_offload::IfNumber<__T>, class = decltype(double(__T()))> \
    H(__T __v) : __x(__format::Round(__gpu_offload::ToDouble(__v))) {}                          \
    template <class __T, class = decltype(__T::__format::kBias), class = void, class = void>    \
    explicit H(const __T& __other) : H(float(__other)) {}                                       \
    operator float() const { return __format::Widen(__x); }                                     \
    operator H##_raw() const { return {__x}; }                                                  \
    operator H##_raw() const volatile { return {__x}; }                                         \
    template <class = void>                                                                     \
    volatile H& operator=(const H##_raw& __raw) volatile {                                      \
      return __x = __raw.x, *this;                                                              \
    }                                                                                           \
    __GPU_OFFLOAD_NARROW_CAST(char)                                                             \
    __GPU_OFFLOAD_NARROW_CAST(signed char)                                                      \
    __GPU_OFFLOAD_NARROW_CAST(unsigned char)                                                    \
    __GPU_OFFLOAD_NARROW_CAST(short)                                                            \
    __GPU_OFFLOAD_NARROW_CAST(unsigned short)                                                   \
  };                                                                                            \
  struct alignas(4) H2##_raw {                                                                  \
    unsigned short x, y;                                                                        \
  };                                                                                            \
  struct alignas(4) H2 {                                                                        \
    H x, y;                                                                                     \
    H2() = default;                                                                             \
    constexpr H2(const H& __a, const H& __b) : x(__a), y(__b) {}                                \
    constexpr H2(H2##_raw __raw) : x(H##_raw{__raw.x}), y(H##_raw{__raw.y}) {}                  \
    operator H2##_raw() const { return {x.__x, y.__x}; }                                        \
  };                                                                                            \
  inline float __##name##2float(H __a) { return __a; }                                          \
  inline H __float2##name(float __x) { return __x; }                                            \
  inline H __double2##name(double __x) { return __x; }                                          \
  __GPU_OFFLOAD_NARROW_FROM(H, __float2##name, float)                                           \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, short, short)                                           \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, ushort, unsigned short)                                 \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, int, int)                                               \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, uint, unsigned)                                         \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, ll, long long)                                          \
  __GPU_OFFLOAD_NARROW_INTEGER(H, name, ull, unsigned long long)                                \
  inline short __##name##_as_short(H __a) { return __a.__x; }                                   \
  inline unsigned short __##name##_as_ushort(H __a) { return __a.__x; }                         \
  inline H __ushort_as_##name(unsigned short __x) { return H##_raw{__x}; }                      \
  inline H __short_as_##name(short __x) { return __ushort_as_##name(__x); }                     \
  inline H2 make_##name##2(H __a, H __b) { return {__a, __b}; }                                 \
  inline H2 __halves2##name##2(H __a, H __b) { return {__a, __b}; }                             \
  inline H2 __##name##2##name##2(H __a) { return {__a, __a}; }                                  \
  inline H2 __float2##name##2_rn(float __x) { return {__x, __x}; }                              \
  inline H2 __floats2##name##2_rn(float __x, float __y) { return {__x, __y}; }                  \
  inline H2 __float22##name##2_rn(float2 __v) { return {__v.x, __v.y}; }                        \
  inline float2 __##name##22float2(H2 __a) { return {__a.x, __a.y}; }                           \
  inline H __low2##name(H2 __a) { return __a.x; }                                               \
  inline H __high2##name(H2 __a) { return __a.y; }                                              \
  inline float __low2float(H2 __a) { return __a.x; }                                            \
  inline float __high2float(H2 __a) { return __a.y; }                                           \
  inline H2 __low2##name##2(H2 __a) { return {__a.x, __a.x}; }                                  \
  inline H2 __high2##name##2(H2 __a) { return {__a.y, __a.y}; }                                 \
  inline H2 __lows2##name##2(H2 __a, H2 __b) { return {__a.x, __b.x}; }                         \
  inline H2 __highs2##name##2(H2 __a, H2 __b) { return {__a.y, __b.y}; }                        \
  inline H2 __lowhigh2highlow(H2 __a) { return {__a.y, __a.x}; }                                \
  inline bool __hisnan(H __a) { return isnan(float(__a)); }                                     \
  inline int __hisinf(H __a) { return isinf(float(__a)) ? (float(__a) < 0 ? -1 : 1) : 0; }      \
  __GPU_OFFLOAD_NARROW_ARITHMETIC(H, H2, +, add)                                                \
  __GPU_OFFLOAD_NARROW_ARITHMETIC(H, H2, -, sub)                                                \
  __GPU_OFFLOAD_NARROW_ARITHMETIC(H, H2, *, mul)                                                \
  __GPU_OFFLOAD_NARROW_ARITHMETIC(H, H2, /, div)                                                \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, ==, eq)                                                \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, !=, ne)                                                \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, <, lt)                                                 \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, <=, le)                                                \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, >, gt)                                                 \
  __GPU_OFFLOAD_NARROW_COMPARISON(H, H2, >=, ge)                                                \
  inline H2 __h2div(H2 __a, H2 __b) { return __a / __b; }                                       \
  inline H operator+(const H& __a) { return __a; }                                              \
  inline H operator-(const H& __a) { return -float(__a); }                                      \
  inline H2 operator-(const H2& __a) { return {-__a.x, -__a.y}; }                               \
  inline H __hneg(H __a) { return -__a; }                                                       \
  inline H2 __hneg2(H2 __a) { return -__a; }                                                    \
  inline H __habs(H __a) { return fabsf(__a); }                                                 \
  inline H2 __habs2(H2 __a) { return {__habs(__a.x), __habs(__a.y)}; }                          \
  inline H2 operator+(const H2& __a) { return __a; }                                            \
  inline H2 __hisnan2(H2 __a) { return {__hisnan(__a.x), __hisnan(__a.y)}; }                    \
  inline signed char __##name##2char_rz(H __a) { return (signed char)__a; }                     \
  inline unsigned char __##name##2uchar_rz(H __a) { return (unsigned char)__a; }                \
  __GPU_OFFLOAD_NARROW_STEP(H, ++, __a + H(1))                                                  \
  __GPU_OFFLOAD_NARROW_STEP(H, --, __a - H(1))                                                  \
  __GPU_OFFLOAD_NARROW_STEP(H2, ++, __a + H2(1, 1))                                             \
  __GPU_OFFLOAD_NARROW_STEP(H2, --, __a - H2(1, 1))                                             \
  __GPU_OFFLOAD_NARROW_CHOICE(H, H2, min)                                                       \
  __GPU_OFFLOAD_NARROW_CHOICE(H, H2, max)                                                       \
  __GPU_OFFLOAD_NARROW_FMA(H, H2, , __sum)                                                      \
  __GPU_OFFLOAD_NARROW_FMA(H, H2, _sat, __saturatef(__sum))                                     \
  __GPU_OFFLOAD_NARROW_FMA(H, H2, _relu, __hmax_nan(__sum, 0))                                  \
  inline H2 __hcmadd(H2 __a, H2 __b, H2 __c) {                                                  \
    return {__hfma(-__a.y, __b.y, __hfma(__a.x, __b.x, __c.x)),                                 \
            __hfma(__a.y, __b.x, __hfma(__a.x, __b.y, __c.y))};                                 \
  }                                                                                             \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, tanh_approx, tanhf(__x))                                 \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, rcp, 1 / __x)                                            \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, sqrt, sqrtf(__x))                                        \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, rsqrt, rsqrtf(__x))                                      \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, exp, expf(__x))                                          \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, exp2, exp2f(__x))                                        \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, exp10, exp10f(__x))                                      \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, log, logf(__x))                                          \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, log2, log2f(__x))                                        \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, log10, log10f(__x))                                      \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, sin, sinf(__x))                                          \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, cos, cosf(__x))                                          \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, tanh, tanhf(__x))                                        \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, floor, floorf(__x))                                      \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, ceil, ceilf(__x))                                        \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, trunc, truncf(__x))                                      \
  __GPU_OFFLOAD_NARROW_FUNCTION(H, H2, rint, rintf(__x))                                        \
  __GPU_OFFLOAD_ACCESSOR inline H atomicAdd(H* __address, H __a) {                              \
    return H##_raw{__gpu_offload::Update(                                                       \
        &__address->__x, [=](unsigned short __old) { return (H(H##_raw{__old}) + __a).__x; },   \
        __gpu_offload::Access::kAtomicAdd)};                                                    \
  }                                                                                             \
  __GPU_OFFLOAD_ACCESSOR inline H2 atomicAdd(H2* __address, H2 __a) {                           \
    return {atomicAdd(&__address->x, __a.x), atomicAdd(&__address->y, __a.y)};                  \
  }
