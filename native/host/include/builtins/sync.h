// Barriers, fences, and the warp's shuffles, votes and reductions.
#pragma once

#include "../runtime/turns.h"

[[gnu::always_inline]] inline void __syncthreads(__gpu_offload::Site site = {}) {
  NoticeBarrier(site);
  __gpu_offload::WaitForBlock();
}
inline int __syncthreads_count(int vote, __gpu_offload::Site site = {}) {
  NoticeBarrier(site);
  return __gpu_offload::VoteInBlock(vote).votes;
}
inline int __syncthreads_or(int vote, __gpu_offload::Site site = {}) {
  return __syncthreads_count(vote, site) != 0;
}
inline int __syncthreads_and(int vote, __gpu_offload::Site site = {}) {
  return __syncthreads_count(!vote, site) == 0;
}

// A fence makes the compiler read memory again, so a loop with one may be a wait.
inline void __threadfence_block() {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __gpu_offload::Poll(nullptr, 0, __gpu_offload::kVolatilePatience);
}
inline void __threadfence() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __gpu_offload::Poll(nullptr, 0, __gpu_offload::kVolatilePatience);
}
inline void __threadfence_system() { __threadfence(); }

namespace __gpu_offload {

// The types of half precision are the only classes.
template <class T, class = void>
constexpr bool kIsShuffled = !__is_class(T);
template <class T>
constexpr bool kIsShuffled<T*> = false;
template <class T>
constexpr bool kIsShuffled<T, decltype(void(&T::__x))> = true;
template <class T>
constexpr bool kIsShuffled<T, decltype(void(T::x.__x))> = true;

template <class T>
unsigned long long ToWord(const T& value) {
  static_assert(sizeof(T) <= 8, "a warp exchanges at most 8 bytes at a time");
  unsigned long long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

// Reading a lane that takes no part is undefined on a GPU. An H200 gives 0.
template <class T>
T ReadLane(const Exchange& exchange, unsigned lane, T own) {
  const unsigned long long word =
      lane < kWarpSize && (exchange.partners >> lane & 1) ? exchange.values[lane] : 0;
  __builtin_memcpy(&own, &word, sizeof own);
  return own;
}

inline unsigned LanesWith(const Exchange& exchange, unsigned long long word) {
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) lanes |= unsigned(exchange.values[lane] == word) << lane;
  return lanes & exchange.partners;
}

template <class T, class Combine>
T ReduceLanes(unsigned mask, T value, Site site, Combine combine) {
  const Exchange exchange = ExchangeInWarp(mask, ToWord(value), site);
  T result = ReadLane(exchange, __builtin_ctz(exchange.partners), value);
  for (unsigned rest = exchange.partners; (rest &= rest - 1) != 0;)
    result = combine(result, ReadLane(exchange, __builtin_ctz(rest), value));
  return result;
}

}  // namespace __gpu_offload

inline void __syncwarp(unsigned mask = ~0u, __gpu_offload::Site site = {}) {
  __gpu_offload::NoticeWarpBarrier();
  ExchangeInWarp(mask, 0, site);
}

inline unsigned __activemask() { return __gpu_offload::TakeTurn(); }

// `source` is the lane to read, given the caller's `lane` and the `first` lane of its segment.
#define __GPU_OFFLOAD_SHUFFLE(name, source)                                                               \
  template <class T>                                                                                      \
  T name(unsigned mask, T value, unsigned operand, int width = warpSize, __gpu_offload::Site site = {}) { \
    static_assert(__gpu_offload::kIsShuffled<T>, #name " takes only numbers");                            \
    const auto exchange = ExchangeInWarp(mask, __gpu_offload::ToWord(value), site);                       \
    const unsigned lane = exchange.lane, first = lane & -width;                                           \
    operand %= warpSize;                                                                                  \
    return ReadLane(exchange, source, value);                                                             \
  }

__GPU_OFFLOAD_SHUFFLE(__shfl_sync, first + (operand & (width - 1)))
__GPU_OFFLOAD_SHUFFLE(__shfl_up_sync, lane >= first + operand ? lane - operand : lane)
__GPU_OFFLOAD_SHUFFLE(__shfl_down_sync, lane + operand < first + width ? lane + operand : lane)
__GPU_OFFLOAD_SHUFFLE(__shfl_xor_sync, (lane ^ operand) < first + width ? lane ^ operand : lane)

inline unsigned __ballot_sync(unsigned mask, int vote, __gpu_offload::Site site = {}) {
  return LanesWith(ExchangeInWarp(mask, vote != 0, site), 1);
}
inline int __any_sync(unsigned mask, int vote, __gpu_offload::Site site = {}) {
  return __ballot_sync(mask, vote, site) != 0;
}
inline int __all_sync(unsigned mask, int vote, __gpu_offload::Site site = {}) {
  return __ballot_sync(mask, !vote, site) == 0;
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, __gpu_offload::Site site = {}) {
  const auto word = __gpu_offload::ToWord(value);
  return LanesWith(ExchangeInWarp(mask, word, site), word);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* agreed, __gpu_offload::Site site = {}) {
  const auto word = __gpu_offload::ToWord(value);
  const auto exchange = ExchangeInWarp(mask, word, site);
  *agreed = LanesWith(exchange, word) == exchange.partners;
  return *agreed ? mask : 0;
}

inline int __uni_sync(unsigned mask, int vote, __gpu_offload::Site site = {}) {
  int agreed;
  __match_all_sync(mask, vote != 0, &agreed, site);
  return agreed;
}

#define __GPU_OFFLOAD_REDUCE(name, combined)                                        \
  template <class T>                                                                \
  T __reduce_##name##_sync(unsigned mask, T value, __gpu_offload::Site site = {}) { \
    return ReduceLanes(mask, value, site, [](T a, T b) -> T { return combined; });  \
  }

__GPU_OFFLOAD_REDUCE(add, unsigned(a) + unsigned(b))
__GPU_OFFLOAD_REDUCE(min, b < a ? b : a)
__GPU_OFFLOAD_REDUCE(max, b > a ? b : a)
__GPU_OFFLOAD_REDUCE(and, (a & b))
__GPU_OFFLOAD_REDUCE(or, a | b)
__GPU_OFFLOAD_REDUCE(xor, a ^ b)
