// What -fsanitize=thread calls before each access. In lockstep, a warp's lanes all reach a volatile access
// before any makes it, and all have made it before any makes its next access.
#pragma once

#include "turns.h"

#ifdef __GPU_OFFLOAD_LOCKSTEP__

#define __GPU_OFFLOAD_HOOK extern "C" [[gnu::used, gnu::no_sanitize_thread]]

// The compilers know these functions by other types, so each has a label.
#define __GPU_OFFLOAD_DEFINE_HOOK(Result, name, ...)                                  \
  __GPU_OFFLOAD_HOOK Result __gpu_offload##name(__VA_ARGS__) __asm__("__tsan" #name); \
  Result __gpu_offload##name(__VA_ARGS__)

#define __GPU_OFFLOAD_PLAIN_HOOK(name, ...)                          \
  __GPU_OFFLOAD_DEFINE_HOOK(void, name, __VA_ARGS__) {               \
    if (__gpu_offload::is_after_volatile) __gpu_offload::TakeTurn(); \
  }

#define __GPU_OFFLOAD_ACCESS_HOOKS(prefix, bytes, Word)                                 \
  __GPU_OFFLOAD_PLAIN_HOOK(prefix##_read##bytes, void*)                                 \
  __GPU_OFFLOAD_PLAIN_HOOK(prefix##_write##bytes, void*)                                \
  __GPU_OFFLOAD_DEFINE_HOOK(void, prefix##_volatile_read##bytes, const Word* address) { \
    __gpu_offload::Poll(address, *address, __gpu_offload::kVolatilePatience);           \
    __gpu_offload::TakeTurn();                                                          \
    __gpu_offload::is_after_volatile = true;                                            \
  }                                                                                     \
  __GPU_OFFLOAD_DEFINE_HOOK(void, prefix##_volatile_write##bytes, void*) {              \
    __gpu_offload::TakeTurn();                                                          \
    __gpu_offload::is_after_volatile = true;                                            \
  }

// GCC turns atomics into calls, whether or not that is wanted.
#define __GPU_OFFLOAD_UPDATE_HOOK(bits, T, name, builtin)                          \
  __GPU_OFFLOAD_DEFINE_HOOK(T, _atomic##bits##_##name, T* address, T value, int) { \
    if (__gpu_offload::is_after_volatile) __gpu_offload::TakeTurn();               \
    return builtin(address, value, __ATOMIC_SEQ_CST);                              \
  }
#define __GPU_OFFLOAD_SWAP_HOOK(bits, T, name)                                                               \
  __GPU_OFFLOAD_DEFINE_HOOK(bool, _atomic##bits##_##name, T* address, T* expected, T value, int, int) {      \
    if (__gpu_offload::is_after_volatile) __gpu_offload::TakeTurn();                                         \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }
#define __GPU_OFFLOAD_ATOMIC_HOOKS(bits, T)                                          \
  __GPU_OFFLOAD_DEFINE_HOOK(T, _atomic##bits##_load, const T* address, int) {        \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                               \
  }                                                                                  \
  __GPU_OFFLOAD_DEFINE_HOOK(void, _atomic##bits##_store, T* address, T value, int) { \
    if (__gpu_offload::is_after_volatile) __gpu_offload::TakeTurn();                 \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                              \
  }                                                                                  \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, exchange, __atomic_exchange_n)                  \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_add, __atomic_fetch_add)                  \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_sub, __atomic_fetch_sub)                  \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_and, __atomic_fetch_and)                  \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_or, __atomic_fetch_or)                    \
  __GPU_OFFLOAD_UPDATE_HOOK(bits, T, fetch_xor, __atomic_fetch_xor)                  \
  __GPU_OFFLOAD_SWAP_HOOK(bits, T, compare_exchange_strong)                          \
  __GPU_OFFLOAD_SWAP_HOOK(bits, T, compare_exchange_weak)

#define __GPU_OFFLOAD_WORD_HOOKS(bytes, bits, T)   \
  __GPU_OFFLOAD_ACCESS_HOOKS(, bytes, T)           \
  __GPU_OFFLOAD_ACCESS_HOOKS(_unaligned, bytes, T) \
  __GPU_OFFLOAD_ATOMIC_HOOKS(bits, T)

__GPU_OFFLOAD_WORD_HOOKS(1, 8, unsigned char)
__GPU_OFFLOAD_WORD_HOOKS(2, 16, unsigned short)
__GPU_OFFLOAD_WORD_HOOKS(4, 32, unsigned)
__GPU_OFFLOAD_WORD_HOOKS(8, 64, unsigned long long)
__GPU_OFFLOAD_ACCESS_HOOKS(, 16, unsigned long long)
__GPU_OFFLOAD_ACCESS_HOOKS(_unaligned, 16, unsigned long long)
__GPU_OFFLOAD_PLAIN_HOOK(_read_range, void*, unsigned long)
__GPU_OFFLOAD_PLAIN_HOOK(_write_range, void*, unsigned long)
__GPU_OFFLOAD_PLAIN_HOOK(_vptr_read, void*)
__GPU_OFFLOAD_PLAIN_HOOK(_vptr_update, void*, void*)
__GPU_OFFLOAD_DEFINE_HOOK(void, _init, void) {}
__GPU_OFFLOAD_DEFINE_HOOK(void, _atomic_signal_fence, int) {}
__GPU_OFFLOAD_DEFINE_HOOK(void, _atomic_thread_fence, int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

// The library puts a call at the head of each loop that has a turn in it. Lanes meet there as if at the
// loop's `end`, so that none starts an iteration before the others have finished the last.
__GPU_OFFLOAD_HOOK void __gpu_offload_loop(const void* end) { __gpu_offload::TakeTurn(end); }

#endif
