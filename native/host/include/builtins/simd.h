// Intrinsics on the bytes or halves of a word, and those for dynamic programming. They are templates so that
// a source that uses none compiles no slower.
#pragma once

#include "../runtime/state.h"
#include "integers.h"

namespace __gpu_offload {

// `Part` has 8 or 16 bits, and each of the operation's results is cut down to it.
template <class Part, class Operation>
unsigned EachPart(unsigned x, unsigned y, unsigned z, Operation operation) {
  constexpr unsigned kBits = 8 * sizeof(Part);
  unsigned result = 0;
  for (unsigned at = 0; at < 32; at += kBits)
    result |= unsigned(operation(Part(x >> at), Part(y >> at), Part(z >> at))) % (1u << kBits) << at;
  return result;
}

template <class Part>
int Clamped(int value) {
  constexpr int kBits = 8 * sizeof(Part), kLeast = Part(-1) < 0 ? -(1 << kBits) / 2 : 0;
  return min(max(value, kLeast), kLeast + (1 << kBits) - 1);
}

template <int kParts>
unsigned SumOfParts(unsigned word) {
  if (kParts == 2) return (word & 0xffff) + (word >> 16);
  return (word & 0xff) + (word >> 8 & 0xff) + (word >> 16 & 0xff) + (word >> 24);
}

}  // namespace __gpu_offload

#define __GPU_OFFLOAD_PARTS(Part, x, y, z, result) \
  __gpu_offload::EachPart<Part>(x, y, z, [](int a, int b, int c) { return result; })
#define __GPU_OFFLOAD_SIMD1(name, Part, result)        \
  template <class = void>                              \
  unsigned __v##name(unsigned x) {                     \
    return __GPU_OFFLOAD_PARTS(Part, x, 0, 0, result); \
  }
#define __GPU_OFFLOAD_SIMD2(name, Part, result)        \
  template <class = void>                              \
  unsigned __v##name(unsigned x, unsigned y) {         \
    return __GPU_OFFLOAD_PARTS(Part, x, y, 0, result); \
  }
#define __GPU_OFFLOAD_SIMD_TEST(name, Part, op) \
  __GPU_OFFLOAD_SIMD2(cmp##name, Part, -(a op b)) __GPU_OFFLOAD_SIMD2(set##name, Part, a op b)

// `sign` is the letter for `Part`, of which a word has `n`.
#define __GPU_OFFLOAD_SIMD_BY_SIGN(sign, n, Part)                                 \
  __GPU_OFFLOAD_SIMD2(add##sign##s##n, Part, __gpu_offload::Clamped<Part>(a + b)) \
  __GPU_OFFLOAD_SIMD2(sub##sign##s##n, Part, __gpu_offload::Clamped<Part>(a - b)) \
  __GPU_OFFLOAD_SIMD2(avg##sign##n, Part, (a + b + (a + b >= 0)) >> 1)            \
  __GPU_OFFLOAD_SIMD2(absdiff##sign##n, Part, abs(a - b))                         \
  __GPU_OFFLOAD_SIMD2(max##sign##n, Part, max(a, b))                              \
  __GPU_OFFLOAD_SIMD2(min##sign##n, Part, min(a, b))                              \
  __GPU_OFFLOAD_SIMD_TEST(ge##sign##n, Part, >=)                                  \
  __GPU_OFFLOAD_SIMD_TEST(gt##sign##n, Part, >)                                   \
  __GPU_OFFLOAD_SIMD_TEST(le##sign##n, Part, <=)                                  \
  __GPU_OFFLOAD_SIMD_TEST(lt##sign##n, Part, <)                                   \
  template <class T = void>                                                       \
  unsigned __vsad##sign##n(unsigned x, unsigned y) {                              \
    return __gpu_offload::SumOfParts<n>(__vabsdiff##sign##n<T>(x, y));            \
  }

#define __GPU_OFFLOAD_SIMD(n, T)                                                    \
  __GPU_OFFLOAD_SIMD_BY_SIGN(s, n, signed T)                                        \
  __GPU_OFFLOAD_SIMD_BY_SIGN(u, n, unsigned T)                                      \
  __GPU_OFFLOAD_SIMD1(abs##n, signed T, abs(a))                                     \
  __GPU_OFFLOAD_SIMD1(neg##n, signed T, -a)                                         \
  __GPU_OFFLOAD_SIMD1(absss##n, signed T, __gpu_offload::Clamped<signed T>(abs(a))) \
  __GPU_OFFLOAD_SIMD1(negss##n, signed T, __gpu_offload::Clamped<signed T>(-a))     \
  __GPU_OFFLOAD_SIMD2(add##n, unsigned T, a + b)                                    \
  __GPU_OFFLOAD_SIMD2(sub##n, unsigned T, a - b)                                    \
  __GPU_OFFLOAD_SIMD2(haddu##n, unsigned T, (a + b) >> 1)                           \
  __GPU_OFFLOAD_SIMD_TEST(eq##n, unsigned T, ==)                                    \
  __GPU_OFFLOAD_SIMD_TEST(ne##n, unsigned T, !=)

__GPU_OFFLOAD_SIMD(2, short)
__GPU_OFFLOAD_SIMD(4, char)

// Each is for a whole word, and for its two halves. `Part` is the type in which sums wrap.
#define __GPU_OFFLOAD_DPX(name, sign, suffix, Word, Half, result)                  \
  template <class Part = Word>                                                     \
  Word __vi##name##_##sign##32##suffix(Word a, Word b, Word c) {                   \
    return result;                                                                 \
  }                                                                                \
  template <class Part = Half>                                                     \
  unsigned __vi##name##_##sign##16x2##suffix(unsigned x, unsigned y, unsigned z) { \
    return __GPU_OFFLOAD_PARTS(Part, x, y, z, result);                             \
  }
#define __GPU_OFFLOAD_DPX_TRIPLE(name, result)                  \
  __GPU_OFFLOAD_DPX(name, s, , int, short, result)              \
  __GPU_OFFLOAD_DPX(name, s, _relu, int, short, max(result, 0)) \
  __GPU_OFFLOAD_DPX(name, u, , unsigned, unsigned short, result)
// These also tell whether the first operand is the result.
#define __GPU_OFFLOAD_DPX_CHOICE(pick, sign, Word)                                                       \
  inline Word __vib##pick##_##sign##32(Word a, Word b, bool* is_first) {                                 \
    *is_first = pick(a, b) == a;                                                                         \
    return pick(a, b);                                                                                   \
  }                                                                                                      \
  template <class T = void>                                                                              \
  unsigned __vib##pick##_##sign##16x2(unsigned x, unsigned y, bool* is_high_first, bool* is_low_first) { \
    const unsigned result = __v##pick##sign##2 < T > (x, y);                                             \
    *is_high_first = (result ^ x) >> 16 == 0;                                                            \
    *is_low_first = (result ^ x) << 16 == 0;                                                             \
    return result;                                                                                       \
  }
#define __GPU_OFFLOAD_DPX_FAMILY(pick)                                 \
  __GPU_OFFLOAD_DPX_TRIPLE(pick##3, pick(pick(a, b), c))               \
  __GPU_OFFLOAD_DPX_TRIPLE(add##pick, pick(Part(unsigned(a) + b), c))  \
  __GPU_OFFLOAD_DPX_CHOICE(pick, s, int)                               \
  __GPU_OFFLOAD_DPX_CHOICE(pick, u, unsigned)                          \
  __GPU_OFFLOAD_SIMD2(i##pick##_s16x2_relu, short, max(pick(a, b), 0)) \
  inline int __vi##pick##_s32_relu(int a, int b) { return max(pick(a, b), 0); }

__GPU_OFFLOAD_DPX_FAMILY(min)
__GPU_OFFLOAD_DPX_FAMILY(max)

#define __GPU_OFFLOAD_DOT(Word, Halves, Bytes)                                                         \
  inline Word __dp4a(Bytes a, Bytes b, Word sum) {                                                     \
    return unsigned(sum) + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;                              \
  }                                                                                                    \
  inline Word __dp2a_lo(Halves a, Bytes b, Word sum) { return unsigned(sum) + a.x * b.x + a.y * b.y; } \
  inline Word __dp2a_hi(Halves a, Bytes b, Word sum) { return unsigned(sum) + a.x * b.z + a.y * b.w; } \
  __GPU_OFFLOAD_DOT_OF_WORDS(__dp4a, Word, Bytes, Bytes)                                               \
  __GPU_OFFLOAD_DOT_OF_WORDS(__dp2a_lo, Word, Halves, Bytes)                                           \
  __GPU_OFFLOAD_DOT_OF_WORDS(__dp2a_hi, Word, Halves, Bytes)
#define __GPU_OFFLOAD_DOT_OF_WORDS(name, Word, A, B)                              \
  inline Word name(Word a, Word b, Word sum) {                                    \
    return name(__gpu_offload::BitCast<A>(a), __gpu_offload::BitCast<B>(b), sum); \
  }

__GPU_OFFLOAD_DOT(int, short2, char4)
__GPU_OFFLOAD_DOT(unsigned, ushort2, uchar4)
