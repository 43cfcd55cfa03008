// printf, assert, the heap and the clock.
#pragma once

#include "../runtime/turns.h"

namespace __gpu_offload {

inline bool IsAmong(char letter, const char* letters) {
  while (*letters != 0 && *letters != letter) ++letters;
  return *letters != 0;
}

// A GPU prints a conversion that it does not know, such as %zu, as it stands. Copies a format so that the C
// library does too, and returns how many conversions are left.
[[gnu::no_sanitize_thread]] inline int CopyFormat(const char* from, char* to) {
  int count = 0;
  while ((*to++ = *from) != 0) {
    if (*from++ != '%') continue;
    const char* end = from;
    while (IsAmong(*end, "#+- 0123456789.*hl")) ++end;
    if (IsAmong(*end, "cdiouxXpeEfFgGaAs"))
      ++count;
    else
      *to++ = '%', from += *from == '%';
  }
  return count;
}

}  // namespace __gpu_offload

extern "C" {

void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;

inline int printf(const char* format, ...) {
  // The library looks for this text to learn whether a module prints.
  const char* volatile mark = "gpu-offload: this module prints";
  (void)mark;
  if (format == nullptr) return -1;
  size_t length = 0;
  while (format[length] != 0) ++length;
  char* const known = (char*)__builtin_alloca(2 * length + 1);
  const int count = __gpu_offload::CopyFormat(format, known);
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  __gpu_offload::services->print(known, arguments);
  __builtin_va_end(arguments);
  return count;
}

#ifdef __GPU_OFFLOAD_CHECKED__

__GPU_OFFLOAD_NOTICE inline void* malloc(size_t bytes) noexcept {
  return __gpu_offload::checker->Allocate(bytes);
}

__GPU_OFFLOAD_NOTICE inline void free(void* pointer) noexcept {
  if (pointer != nullptr) __gpu_offload::checker->Free(pointer, __GPU_OFFLOAD_FRAME);
}

#else

inline void* malloc(size_t bytes) noexcept { return __gpu_offload::services->allocate(bytes); }

inline void free(void* pointer) noexcept {
  if (pointer != nullptr && !__gpu_offload::services->free(pointer))
    Fail(__gpu_offload::FaultKind::kBadFree, nullptr, 0);
}

#endif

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
  // The shortest sleep takes as long as this many polls.
  __gpu_offload::Spin(500 + nanoseconds / 100);
}

[[noreturn]] inline void __trap(__gpu_offload::Site site = {}) {
  Fail(__gpu_offload::FaultKind::kTrap, site.file, site.line);
}

[[noreturn]] inline void __gpu_offload_assertion(const char* text, const char* file, unsigned line) {
  Fail(__gpu_offload::FaultKind::kAssertion, file, line, text);
}
