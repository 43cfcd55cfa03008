// Atomics, and loads and stores with cache hints. Every scope is the whole machine.
#pragma once

#include "../runtime/turns.h"
#include "spaces.h"

namespace __gpu_offload {

// CUDA's atomics publish nothing, and the checker would take one that releases for a fence.
#ifdef __GPU_OFFLOAD_CHECKED__
constexpr int kAtomicOrder = __ATOMIC_ACQUIRE;
#else
constexpr int kAtomicOrder = __ATOMIC_ACQ_REL;
#endif

template <class T, class Change>
__GPU_OFFLOAD_ACCESSOR inline T Update(T* address, Change change, Access access = Access::kAtomicUpdate) {
  NoticeAtomic(address, sizeof(T), access);
  T old, changed;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do changed = change(old);
  while (!__atomic_compare_exchange(address, &old, &changed, true, kAtomicOrder, __ATOMIC_RELAXED));
  return old;
}

// In global memory, a GPU's atomic addition of floats flushes subnormal numbers to zero.
inline float AtomicSum(const float* address, float a, float b) {
  const auto flushed = [](float x) { return __builtin_fabsf(x) < 0x1p-126f ? 0 * x : x; };
  const float sum = a + b;
  if (__builtin_expect(__builtin_fabsf(sum) > 0x1p-100f, 1) || (a == 0 && b == 0) || __isShared(address))
    return sum;
  return flushed(flushed(a) + flushed(b));
}

// A struct of the user's cannot be told from a vector, unless it lacks an `x` or a vector's alignment.
template <class T, class = void>
constexpr bool kIsLoadable = !__is_class(T) && !__is_same(T, bool);
template <class T>
constexpr bool kIsLoadable<T*> = false;
template <class T>
constexpr bool kIsLoadable<T, decltype(void(&T::x))> = alignof(T) == sizeof(T);
template <class T>
constexpr bool kIsLoadable<T, decltype(void(&T::__x))> = true;

template <class T>
struct Same {
  using Type = T;
};

}  // namespace __gpu_offload

// Overloads, not templates, so that a type that CUDA refuses is refused here too.
#define __GPU_OFFLOAD_ATOMIC(name, T, result)                          \
  __GPU_OFFLOAD_ACCESSOR inline T name(T* address, T value) {          \
    return __gpu_offload::Polled(address, result, value);              \
  }                                                                    \
  __GPU_OFFLOAD_ACCESSOR inline T name##_block(T* address, T value) {  \
    return __gpu_offload::Polled(address, result, value);              \
  }                                                                    \
  __GPU_OFFLOAD_ACCESSOR inline T name##_system(T* address, T value) { \
    return __gpu_offload::Polled(address, result, value);              \
  }
#define __GPU_OFFLOAD_FETCH(name, T, builtin) \
  __GPU_OFFLOAD_ATOMIC(name, T, builtin(address, value, __gpu_offload::kAtomicOrder))
#define __GPU_OFFLOAD_UPDATE(name, T, access, changed) \
  __GPU_OFFLOAD_ATOMIC(                                \
      name, T,                                         \
      __gpu_offload::Update(                           \
          address, [=]([[maybe_unused]] T old) -> T { return changed; }, __gpu_offload::Access::access))
#define __GPU_OFFLOAD_CAS(name, T)                                                             \
  __GPU_OFFLOAD_ACCESSOR inline T name(T* address, T expected, T value) {                      \
    __atomic_compare_exchange_n(address, &expected, value, false, __gpu_offload::kAtomicOrder, \
                                __ATOMIC_ACQUIRE);                                             \
    return __gpu_offload::Polled(address, expected);                                           \
  }
#define __GPU_OFFLOAD_WORD_ATOMICS(T)                                          \
  __GPU_OFFLOAD_FETCH(atomicAnd, T, __atomic_fetch_and)                        \
  __GPU_OFFLOAD_FETCH(atomicOr, T, __atomic_fetch_or)                          \
  __GPU_OFFLOAD_FETCH(atomicXor, T, __atomic_fetch_xor)                        \
  __GPU_OFFLOAD_UPDATE(atomicMin, T, kAtomicUpdate, value < old ? value : old) \
  __GPU_OFFLOAD_UPDATE(atomicMax, T, kAtomicUpdate, value > old ? value : old)
#define __GPU_OFFLOAD_COUNTER_ATOMICS(T)                  \
  __GPU_OFFLOAD_WORD_ATOMICS(T)                           \
  __GPU_OFFLOAD_FETCH(atomicAdd, T, __atomic_fetch_add)   \
  __GPU_OFFLOAD_FETCH(atomicExch, T, __atomic_exchange_n) \
  __GPU_OFFLOAD_CAS(atomicCAS, T)                         \
  __GPU_OFFLOAD_CAS(atomicCAS_block, T)                   \
  __GPU_OFFLOAD_CAS(atomicCAS_system, T)

__GPU_OFFLOAD_COUNTER_ATOMICS(int)
__GPU_OFFLOAD_COUNTER_ATOMICS(unsigned)
__GPU_OFFLOAD_COUNTER_ATOMICS(unsigned long long)
__GPU_OFFLOAD_WORD_ATOMICS(long long)
__GPU_OFFLOAD_CAS(atomicCAS, unsigned short)
__GPU_OFFLOAD_FETCH(atomicSub, int, __atomic_fetch_sub)
__GPU_OFFLOAD_FETCH(atomicSub, unsigned, __atomic_fetch_sub)
__GPU_OFFLOAD_UPDATE(atomicInc, unsigned, kAtomicAdd, old >= value ? 0 : old + 1)
__GPU_OFFLOAD_UPDATE(atomicDec, unsigned, kAtomicAdd, old == 0 || old > value ? value : old - 1)
__GPU_OFFLOAD_UPDATE(atomicAdd, float, kAtomicAdd, __gpu_offload::AtomicSum(address, old, value))
__GPU_OFFLOAD_UPDATE(atomicAdd, double, kAtomicAdd, old + value)
__GPU_OFFLOAD_UPDATE(atomicExch, float, kAtomicStore, value)

#define __GPU_OFFLOAD_LOAD(name)                                                                      \
  template <class T>                                                                                  \
  __GPU_OFFLOAD_ACCESSOR inline T name(const T* address) {                                            \
    static_assert(__gpu_offload::kIsLoadable<T>, #name " takes only numbers, and vectors of 2 or 4"); \
    return *address;                                                                                  \
  }
#define __GPU_OFFLOAD_STORE(name)                                                                    \
  template <class T>                                                                                 \
  __GPU_OFFLOAD_ACCESSOR inline void name(T* address, typename __gpu_offload::Same<T>::Type value) { \
    *address = value;                                                                                \
  }

__GPU_OFFLOAD_LOAD(__ldg)
__GPU_OFFLOAD_LOAD(__ldca)
__GPU_OFFLOAD_LOAD(__ldcs)
__GPU_OFFLOAD_LOAD(__ldlu)
__GPU_OFFLOAD_LOAD(__ldcg)
__GPU_OFFLOAD_LOAD(__ldcv)
__GPU_OFFLOAD_STORE(__stwb)
__GPU_OFFLOAD_STORE(__stcg)
__GPU_OFFLOAD_STORE(__stcs)
__GPU_OFFLOAD_STORE(__stwt)
