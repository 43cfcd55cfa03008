// Integer and bit intrinsics.
#pragma once

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
  x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
  return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
inline unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
inline unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

// The place of the `offset`th set bit from `base`, counting downwards if that is negative.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) ? base : ~0u;
  const int step = offset > 0 ? 1 : -1;
  for (; base < 32; base += step)
    if ((mask >> base & 1) && (offset -= step) == 0) return base;
  return ~0u;
}

inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
inline int __mul24(int a, int b) {
  return (long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8);
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
inline int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) {
  return sum + (a > b ? unsigned(a) - b : unsigned(b) - a);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }

namespace __gpu_offload {
inline unsigned long long Join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
}  // namespace __gpu_offload

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return __gpu_offload::Join(low, high) << (shift < 32 ? shift : 32) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return __gpu_offload::Join(low, high) >> (shift < 32 ? shift : 32);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift & 31);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= (__gpu_offload::Join(low, high) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

#define __GPU_OFFLOAD_ORDER(prefix, Result, A, B)                               \
  inline Result prefix##min(A a, B b) { return (Result)b < (Result)a ? b : a; } \
  inline Result prefix##max(A a, B b) { return (Result)b > (Result)a ? b : a; }
#define __GPU_OFFLOAD_ORDERS(T)                             \
  __GPU_OFFLOAD_ORDER(, T, T, T)                            \
  __GPU_OFFLOAD_ORDER(, unsigned T, unsigned T, unsigned T) \
  __GPU_OFFLOAD_ORDER(, unsigned T, T, unsigned T)          \
  __GPU_OFFLOAD_ORDER(, unsigned T, unsigned T, T)

__GPU_OFFLOAD_ORDERS(int)
__GPU_OFFLOAD_ORDERS(long)
__GPU_OFFLOAD_ORDERS(long long)
__GPU_OFFLOAD_ORDER(u, unsigned, unsigned, unsigned)
__GPU_OFFLOAD_ORDER(ll, long long, long long, long long)
__GPU_OFFLOAD_ORDER(ull, unsigned long long, unsigned long long, unsigned long long)

inline int abs(int x) noexcept { return x < 0 ? -(unsigned)x : x; }
inline long labs(long x) noexcept { return x < 0 ? -(unsigned long)x : x; }
inline long long llabs(long long x) noexcept { return labs(x); }
#ifndef __GPU_OFFLOAD_PROGRAM__
inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }
#endif
