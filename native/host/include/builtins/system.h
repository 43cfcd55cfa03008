// printf, assert, the heap and the clock.
#pragma once

#include "../runtime/turns.h"

extern "C" {

void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;

inline int printf(const char* format, ...) {
  // The library looks for this text to learn whether a module prints.
  const char* volatile mark = "gpu-offload: this module prints";
  (void)mark;
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  const int result = __gpu_offload::services->print(format, arguments);
  __builtin_va_end(arguments);
  return result;
}

inline void* malloc(size_t bytes) noexcept { return __gpu_offload::services->allocate(bytes); }

inline void free(void* pointer) noexcept {
  if (pointer != nullptr && !__gpu_offload::services->free(pointer))
    Fail(__gpu_offload::FaultKind::kBadFree, nullptr, 0);
}

// A __shared__ variable's destructor never runs.
[[gnu::used]] inline int __cxa_thread_atexit(void (*)(void*), void*, void*) noexcept { return 0; }

}  // extern "C"

void* operator new(size_t bytes) { return malloc(bytes); }
void* operator new[](size_t bytes) { return malloc(bytes); }
void operator delete(void* pointer) noexcept { free(pointer); }
void operator delete[](void* pointer) noexcept { free(pointer); }
void operator delete(void* pointer, size_t) noexcept { free(pointer); }
void operator delete[](void* pointer, size_t) noexcept { free(pointer); }
#ifndef __GPU_OFFLOAD_PROGRAM__
inline void* operator new(size_t, void* place) noexcept { return place; }
#endif

// The clock of a GPU at 2 GHz.
inline long long clock64() { return 2 * __gpu_offload::services->nanoseconds(); }
typedef long clock_t;
inline clock_t clock() noexcept { return clock64(); }
inline void __nanosleep(unsigned nanoseconds) {
  __gpu_offload::services->sleep(nanoseconds);
  __gpu_offload::Yield();
}

[[noreturn]] inline void __trap(__gpu_offload::Site site = {}) {
  Fail(__gpu_offload::FaultKind::kTrap, site.file, site.line);
}

[[noreturn]] inline void __gpu_offload_assertion(const char* text, const char* file, unsigned line) {
  Fail(__gpu_offload::FaultKind::kAssertion, file, line, text);
}
