// CUDA's vector types, with its sizes and alignments.
#pragma once

#define __GPU_OFFLOAD_VECTORS(name, T)                                  \
  struct name##1 {                                                      \
    T x;                                                                \
  };                                                                    \
  struct alignas(2 * sizeof(T)) name##2 {                               \
    T x, y;                                                             \
  };                                                                    \
  struct name##3 {                                                      \
    T x, y, z;                                                          \
  };                                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {          \
    T x, y, z, w;                                                       \
  };                                                                    \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

__GPU_OFFLOAD_VECTORS(char, signed char)
__GPU_OFFLOAD_VECTORS(uchar, unsigned char)
__GPU_OFFLOAD_VECTORS(short, short)
__GPU_OFFLOAD_VECTORS(ushort, unsigned short)
__GPU_OFFLOAD_VECTORS(int, int)
__GPU_OFFLOAD_VECTORS(uint, unsigned)
__GPU_OFFLOAD_VECTORS(long, long)
__GPU_OFFLOAD_VECTORS(ulong, unsigned long)
__GPU_OFFLOAD_VECTORS(longlong, long long)
__GPU_OFFLOAD_VECTORS(ulonglong, unsigned long long)
__GPU_OFFLOAD_VECTORS(float, float)
__GPU_OFFLOAD_VECTORS(double, double)

// CUDA 13 has the longest vectors in two alignments.
#define __GPU_OFFLOAD_ALIGNED_VECTOR(name, T, bytes) \
  struct alignas(bytes) name##4_##bytes##a {         \
    T x, y, z, w;                                    \
  };                                                 \
  constexpr name##4_##bytes##a make_##name##4_##bytes##a(T x, T y, T z, T w) { return {x, y, z, w}; }
#define __GPU_OFFLOAD_LONG_VECTORS(name, T) \
  __GPU_OFFLOAD_ALIGNED_VECTOR(name, T, 16) __GPU_OFFLOAD_ALIGNED_VECTOR(name, T, 32)

__GPU_OFFLOAD_LONG_VECTORS(long, long)
__GPU_OFFLOAD_LONG_VECTORS(ulong, unsigned long)
__GPU_OFFLOAD_LONG_VECTORS(longlong, long long)
__GPU_OFFLOAD_LONG_VECTORS(ulonglong, unsigned long long)
__GPU_OFFLOAD_LONG_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
