// What -fsanitize=thread calls before each access. In lockstep, a warp's lanes all reach a volatile access
// before any makes it, and all have made it before any makes its next access. The checker is told last, when
// no other thread can come between.
#pragma once

#include "turns.h"

#if defined(__GPU_OFFLOAD_LOCKSTEP__) || defined(__GPU_OFFLOAD_CHECKED__)

#define __GPU_OFFLOAD_HOOK extern "C" [[gnu::used, gnu::noinline, gnu::no_sanitize_thread]]

// The compilers know these functions by other types, so each has a label.
#define __GPU_OFFLOAD_DEFINE_AS(label, Result, name, ...)                          \
  __GPU_OFFLOAD_HOOK Result __gpu_offload##name(__VA_ARGS__) __asm__(label #name); \
  Result __gpu_offload##name(__VA_ARGS__)
#define __GPU_OFFLOAD_DEFINE_HOOK(...) __GPU_OFFLOAD_DEFINE_AS("__tsan", __VA_ARGS__)

#ifdef __GPU_OFFLOAD_LOCKSTEP__
#define __GPU_OFFLOAD_CATCH_UP() \
  if (__gpu_offload::is_after_volatile) __gpu_offload::TakeTurn()
#define __GPU_OFFLOAD_GO_TOGETHER() __gpu_offload::TakeTurn(), __gpu_offload::is_after_volatile = true
#else
#define __GPU_OFFLOAD_CATCH_UP()
#define __GPU_OFFLOAD_GO_TOGETHER()
#endif

#define __GPU_OFFLOAD_TOUCH(address, bytes, access) \
  __GPU_OFFLOAD_CHECK(Touch(address, bytes, __gpu_offload::Access::access, __GPU_OFFLOAD_FRAME))

#define __GPU_OFFLOAD_PLAIN_HOOK(name, bytes, access, word_check)         \
  __GPU_OFFLOAD_DEFINE_HOOK(void, name, [[maybe_unused]] void* address) { \
    __GPU_OFFLOAD_CATCH_UP();                                             \
    if constexpr (bytes == 4)                                             \
      __GPU_OFFLOAD_CHECK(word_check(address, __GPU_OFFLOAD_FRAME));      \
    else                                                                  \
      __GPU_OFFLOAD_TOUCH(address, bytes, access);                        \
  }

#define __GPU_OFFLOAD_ACCESS_HOOKS(prefix, bytes, Word)                                             \
  __GPU_OFFLOAD_PLAIN_HOOK(prefix##_read##bytes, bytes, kRead, ReadWord)                            \
  __GPU_OFFLOAD_PLAIN_HOOK(prefix##_write##bytes, bytes, kWrite, WriteWord)                         \
  __GPU_OFFLOAD_DEFINE_HOOK(void, prefix##_volatile_read##bytes, const Word* address) {             \
    __gpu_offload::Poll(address, *address, __gpu_offload::kVolatilePatience);                       \
    __GPU_OFFLOAD_GO_TOGETHER();                                                                    \
    __GPU_OFFLOAD_TOUCH(address, bytes, kVolatileRead);                                             \
  }                                                                                                 \
  __GPU_OFFLOAD_DEFINE_HOOK(void, prefix##_volatile_write##bytes, [[maybe_unused]] void* address) { \
    __GPU_OFFLOAD_GO_TOGETHER();                                                                    \
    __GPU_OFFLOAD_TOUCH(address, bytes, kVolatileWrite);                                            \
  }

// CUDA's own atomics order nothing. One that is asked to release, as libcu++'s are, is a fence too.
#define __GPU_OFFLOAD_BEFORE_ATOMIC(access)                        \
  __GPU_OFFLOAD_CATCH_UP();                                        \
  if (order >= __ATOMIC_RELEASE) __GPU_OFFLOAD_CHECK(Fence(true)); \
  __GPU_OFFLOAD_TOUCH(address, sizeof *address, access)

// GCC turns atomics into calls, whether or not that is wanted.
#define __GPU_OFFLOAD_UPDATE_HOOK(bits, T, name, builtin, access)                        \
  __GPU_OFFLOAD_DEFINE_HOOK(T, _atomic##bits##_##name, T* address, T value, int order) { \
    __GPU_OFFLOAD_BEFORE_ATOMIC(access);                                                 \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                    \
  }
#define __GPU_OFFLOAD_SWAP_HOOK(bits, T, name)                                                               \
  __GPU_OFFLOAD_DEFINE_HOOK(bool, _atomic##bits##_##name, T* address, T* expected, T value, int order,       \
                            int) {                                                                           \
    __GPU_OFFLOAD_BEFORE_ATOMIC(kAtomicUpdate);                                                              \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }
#define __GPU_OFFLOAD_ATOMIC_HOOKS(bits, T)                                                           \
  __GPU_OFFLOAD_DEFINE_HOOK(T, _atomic##bits##_load, const T* address, int) {                         \
    __GPU_OFFLOAD_TOUCH(address, sizeof(T), kAtomicLoad);                                             \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                                \
  }                                                                                                   \
  __GPU_OFFLOAD_DEFINE_HOOK(void, _atomic##bits##_store, T* address, T value, int order) {            \
    __GPU_OFFLOAD_BEFORE_ATOMIC(kAtomicStore);                                                        \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                               \
  }                                                                                                   \
  __GPU_OFFLOAD_DEFINE_HOOK(T, _atomic##bits##_compare_exchange_val, T* address, T expected, T value, \
                            int order, int) {                                                         \
    __GPU_OFFLOAD_BEFORE_ATOMIC(kAtomicUpdate);                                                       \
    return __sync_val_compare_and_swap(address, expected, value);                                     \
  }                                                                                                   \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, exchange, __atomic_exchange_n, kAtomicStore)                     \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_add, __atomic_fetch_add, kAtomicAdd)                       \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_sub, __atomic_fetch_sub, kAtomicAdd)                       \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_and, __atomic_fetch_and, kAtomicUpdate)                    \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_or, __atomic_fetch_or, kAtomicUpdate)                      \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_xor, __atomic_fetch_xor, kAtomicUpdate)                    \
  __GPU_OFFLOAD_SWAP_HOOK(bits, T, compare_exchange_strong)                                           \
  __GPU_OFFLOAD_SWAP_HOOK(bits, T, compare_exchange_weak)

#define __GPU_OFFLOAD_WORD_HOOKS(bytes, bits, T)   \
  __GPU_OFFLOAD_ACCESS_HOOKS(, bytes, T)           \
  __GPU_OFFLOAD_ACCESS_HOOKS(_unaligned, bytes, T) \
  __GPU_OFFLOAD_ATOMIC_HOOKS(bits, T)

#define __GPU_OFFLOAD_RANGE_HOOK(name, access)                          \
  __GPU_OFFLOAD_DEFINE_HOOK(void, name, [[maybe_unused]] void* address, \
                            [[maybe_unused]] unsigned long bytes) {     \
    __GPU_OFFLOAD_CATCH_UP();                                           \
    __GPU_OFFLOAD_TOUCH(address, bytes, access);                        \
  }

__GPU_OFFLOAD_WORD_HOOKS(1, 8, unsigned char)
__GPU_OFFLOAD_WORD_HOOKS(2, 16, unsigned short)
__GPU_OFFLOAD_WORD_HOOKS(4, 32, unsigned)
__GPU_OFFLOAD_WORD_HOOKS(8, 64, unsigned long long)
__GPU_OFFLOAD_ACCESS_HOOKS(, 16, unsigned long long)
__GPU_OFFLOAD_ACCESS_HOOKS(_unaligned, 16, unsigned long long)
__GPU_OFFLOAD_RANGE_HOOK(_read_range, kCopy)
__GPU_OFFLOAD_RANGE_HOOK(_write_range, kWrite)
__GPU_OFFLOAD_PLAIN_HOOK(_vptr_read, sizeof(void*), kRead, ReadWord)
__GPU_OFFLOAD_PLAIN_HOOK(_vptr_update, sizeof(void*), kWrite, WriteWord)
__GPU_OFFLOAD_DEFINE_HOOK(void, _init, void) {}
__GPU_OFFLOAD_DEFINE_HOOK(void, _atomic_signal_fence, int) { __GPU_OFFLOAD_CHECK(Fence(false)); }
__GPU_OFFLOAD_DEFINE_HOOK(void, _atomic_thread_fence, int) {
  __GPU_OFFLOAD_CHECK(Fence(true));
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

#endif

#ifdef __GPU_OFFLOAD_LOCKSTEP__

// The library puts a call at the head of each loop that has a turn in it. Lanes meet there as if at the
// loop's `end`, so that none starts an iteration before the others have finished the last.
__GPU_OFFLOAD_HOOK void __gpu_offload_loop(const void* end) { __gpu_offload::TakeTurn(end); }

#endif
