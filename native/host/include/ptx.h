// What inline PTX is translated into. lib/backends/host/ptx writes the calls.
#pragma once
#pragma GCC system_header

#include "builtins/narrow.h"

// Stands for what the host device cannot do. It has no definition, so the linker tells whether a kernel needs
// it.
template <int>
void __gpu_offload_refused();

namespace __gpu_offload::ptx {

template <int kFraction>
struct Short {
  unsigned short bits;
  Short() = default;
  Short(double value) : bits(Narrow<kFraction>::Round(value)) {}
  operator float() const { return Narrow<kFraction>::Widen(bits); }
};

typedef bool pred;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef unsigned char u8, b8;
typedef unsigned short u16, b16;
typedef unsigned u32, b32;
typedef unsigned long long u64, b64;
typedef Short<10> f16;
typedef Short<7> bf16;
typedef float f32;
typedef double f64;

template <class T>
constexpr bool kIsInteger = !__is_class(T) && !__is_same(T, f32) && !__is_same(T, f64);
template <class T>
constexpr unsigned kBits = 8 * sizeof(T);

template <class T>
T As(u64 word) {
  if constexpr (kIsInteger<T>) {
    return T(word);
  } else {
    T value;
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
  }
}

// A signed value is extended, as a load or a conversion into a wider register has it.
template <class T>
u64 WordOf(T value) {
  if constexpr (kIsInteger<T>)
    return u64(value);
  else
    return ToWord(value);
}

// An operand's bits fill a register of another kind unchanged.
template <class Register, class T>
u64 Input(T value) {
  if constexpr (kIsInteger<T>)
    return (u64)value;
  else if constexpr (kIsInteger<Register>)
    return ToWord(value);
  else
    return ToWord(Register(value));
}

template <class T>
T Unqualified(T);

template <class T>
void Output(T& variable, u64 word) {
  using Value = decltype(Unqualified(variable));
  if constexpr (kIsInteger<Value>)
    variable = (Value)word;
  else
    variable = As<Value>(word);
}

template <class T>
T Flushed(T value) {
  return __builtin_fpclassify(0, 0, 0, 1, 0, value) ? value * 0 : value;
}

template <class T>
u64 Magnitude(T value) {
  return value < 0 ? -u64(value) : value;
}

template <class T>
T ShiftLeft(T value, u32 count) {
  return count < kBits<T> ? u64(value) << count : 0;
}

template <class T>
T ShiftRight(T value, u32 count) {
  return count < kBits<T> ? value >> count : -(value < 0);
}

inline u64 LowBits(u32 count) { return ShiftLeft(1ull, count) - 1; }

template <bool kIsShift, class T>
u32 FindBit(T value) {
  const u32 place = 63 - __clzll(value < 0 ? ~value : value);
  return kIsShift && place != ~0u ? kBits<T> - 1 - place : place;
}

template <class T>
T ExtractBits(T value, u32 start, u32 length) {
  start &= 0xff, length &= 0xff;
  const u64 field = ShiftRight(value, start) & LowBits(length);
  const bool is_negative = T(-1) < 0 && length != 0 && (ShiftRight(value, start + length - 1) & 1);
  return is_negative ? field | ~LowBits(length) : field;
}

template <class T>
T InsertBits(T field, T base, u32 start, u32 length) {
  const T mask = ShiftLeft(T(LowBits(length & 0xff)), start & 0xff);
  return (base & ~mask) | (ShiftLeft(field, start & 0xff) & mask);
}

template <bool kClamps>
u32 BitMask(u32 start, u32 length) {
  return ShiftLeft(u32(LowBits(kClamps ? length : length % 32)), kClamps ? start : start % 32);
}

// Unlike __byte_perm, a selector's top bit spreads the byte's sign.
inline u32 Permute(u32 low, u32 high, u32 selector) {
  u32 result = __byte_perm(low, high, selector);
  for (int byte = 0; byte < 4; ++byte)
    if (selector >> 4 * byte & 8) result = InsertBits(-(result >> (8 * byte + 7) & 1), result, 8 * byte, 8);
  return result;
}

inline u32 LookUp(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// The lane that a shuffle reads, or -1 if that is out of range. `limits` packs a segment's mask and a clamp.
#define __GPU_OFFLOAD_SOURCE_LANE(mode, source, relation)                     \
  inline int lane_##mode(u32 operand, u32 limits) {                           \
    const int lane = Lane(), step = operand % 32, segment = limits >> 8 & 31; \
    const int bound = (lane & segment) | (limits & 31 & ~segment);            \
    return (source)relation bound ? (source) : -1;                            \
  }

__GPU_OFFLOAD_SOURCE_LANE(up, lane - step, >=)
__GPU_OFFLOAD_SOURCE_LANE(down, lane + step, <=)
__GPU_OFFLOAD_SOURCE_LANE(bfly, lane ^ step, <=)
__GPU_OFFLOAD_SOURCE_LANE(idx, (lane & segment) | (step & ~segment), <=)

inline void* Shared(u32 address) { return __cvta_shared_to_generic(address); }

template <class T>
T Load(const T* address) {
  return *address;
}
template <class T>
void Store(T* address, T value) {
  *address = value;
}
template <class T>
T VolatileLoad(const volatile T* address) {
  return *address;
}
template <class T>
void VolatileStore(volatile T* address, T value) {
  *address = value;
}
template <class T>
T AtomicLoad(T* address) {
  T value;
  __atomic_load(address, &value, __ATOMIC_ACQUIRE);
  return Polled(address, value);
}
template <class T>
void AtomicStore(T* address, T value) {
  __atomic_store(address, &value, __ATOMIC_RELEASE);
}

#define __GPU_OFFLOAD_ATOM(operation, changed)                                                            \
  template <class T>                                                                                      \
  T atom_##operation(T* address, T value) {                                                               \
    return Polled(address, Update(address, [=]([[maybe_unused]] T old) -> T { return changed; }), value); \
  }

__GPU_OFFLOAD_ATOM(add, kIsInteger<T> ? As<T>(WordOf(old) + WordOf(value)) : T(old + value))
__GPU_OFFLOAD_ATOM(and, (old & value))
__GPU_OFFLOAD_ATOM(or, old | value)
__GPU_OFFLOAD_ATOM(xor, old ^ value)
__GPU_OFFLOAD_ATOM(min, value < old ? value : old)
__GPU_OFFLOAD_ATOM(max, value > old ? value : old)
__GPU_OFFLOAD_ATOM(inc, old >= value ? 0 : old + 1)
__GPU_OFFLOAD_ATOM(dec, old == 0 || old > value ? value : old - 1)
__GPU_OFFLOAD_ATOM(exch, value)

template <class T>
T atom_cas(T* address, T expected, T value) {
  return atomicCAS(address, expected, value);
}

inline void Copy(u8* to, const u8* from, u32 bytes, u32 given) {
  NoticeAlignment(to, bytes);
  if (given > 0) NoticeAlignment(from, bytes);
  for (u32 i = 0; i < bytes; ++i) to[i] = i < given ? from[i] : 0;
}

// The elements in a list of registers.
template <class T, int kCount>
struct Elements {
  T values[kCount];
};

template <class T, class... Word>
auto Unpack(Word... words) {
  const Elements<decltype((+words, ...)), sizeof...(Word)> registers = {words...};
  return BitCast<Elements<T, sizeof registers / sizeof(T)>>(registers);
}

template <int kM, int kN, int kK, class D, class Register, class A, int kOfA, class B, int kOfB, class C,
          int kOfC>
auto Multiply(Elements<A, kOfA> a, Elements<B, kOfB> b, Elements<C, kOfC> c, bool saturates, Site site = {}) {
  constexpr int kRun = sizeof(A) > 4 ? 1 : 4 / sizeof(A);
  static_assert(32 * kOfA == kM * kK && 32 * kOfB == kK * kN && 32 * kOfC == kM * kN,
                "mma's operands do not fit its shape");
  Elements<D, kOfC> d;
  MultiplyInWarp<Spread<kM, kK, kRun, false>, Spread<kK, kN, kRun, true>, Spread<kM, kN, 2, false>>(
      d.values, a.values, b.values, c.values, saturates, site);
  return BitCast<Elements<Register, sizeof d / sizeof(Register)>>(d);
}

// This lane's pair of an 8 by 8 matrix, for which each of 8 lanes has the address of a row.
inline u32 LoadMatrix(const u16* own, int matrix, bool is_transposed, Site site = {}) {
  if (int(Lane()) / 8 == matrix) NoticeAlignment(own, 16);
  const Exchange exchange = ExchangeInWarp(~0u, ToWord(own), site);
  const int line = Lane() / 4, along = Lane() % 4 * 2;
  const u16* const first = ReadLane(exchange, 8 * matrix + (is_transposed ? along : line), own);
  const u16* const second =
      is_transposed ? ReadLane(exchange, 8 * matrix + along + 1, own) + line : first + along + 1;
  const u32 pair = first[is_transposed ? line : along] | u32(*second) << 16;
  __syncwarp(~0u, site);
  return pair;
}

// An mbarrier has its phase in the top bit, then the arrivals that each phase takes, and those still to come.
inline void InitBarrier(u64* barrier, u32 count) { AtomicStore(barrier, Join(count, count)); }

inline u64 Arrive(u64* barrier, u32 count, bool drops) {
  NoticeRelease();
  return Update(barrier, [=](u64 old) {
    const u64 state = old - Join(count, drops ? count : 0);
    return u32(state) != 0 ? state : (state ^ 1ull << 63) | (state << 1 >> 33);
  });
}

inline bool HasPassed(u64* barrier, u64 phase) { return AtomicLoad(barrier) >> 63 != (phase & 1); }

}  // namespace __gpu_offload::ptx
