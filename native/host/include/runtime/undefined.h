// What the compilers' checks for undefined behaviour call. Each is given a record that starts with a file and
// a line.
#pragma once

#include "../builtins/spaces.h"
#include "state.h"

#define __GPU_OFFLOAD_HANDLER(name, ...)                                                \
  [[gnu::used, gnu::no_sanitize_thread]] void __gpu_offload_##name(                     \
      const __gpu_offload::Site* site, ##__VA_ARGS__) __asm__("__ubsan_handle_" #name); \
  void __gpu_offload_##name(const __gpu_offload::Site* site, ##__VA_ARGS__)
#define __GPU_OFFLOAD_FAIL(text) Fail(__gpu_offload::FaultKind::kDescribed, site->file, site->line, text)

__GPU_OFFLOAD_HANDLER(divrem_overflow_abort) {
  Fail(__gpu_offload::FaultKind::kDivisionByZero, site->file, site->line);
}

__GPU_OFFLOAD_HANDLER(builtin_unreachable) {
  __GPU_OFFLOAD_FAIL("reached __builtin_unreachable() or the end of a function with no return");
}

#ifndef __clang__

// lib/backends/host/shifts.ts amends the shift that follows, on x86-64. That sees only the count's low byte.
__GPU_OFFLOAD_HANDLER(shift_out_of_bounds, unsigned long, unsigned long count) {
#ifdef __x86_64__
  struct Record {
    __gpu_offload::Site site;
    // The second field is twice the logarithm of the type's bits, plus its sign.
    const unsigned short* shifted_type;
  };
  const unsigned bits = 1u << ((const Record*)site)->shifted_type[1] / 2;
  if (bits <= 64 && count % 256 >= bits) return;
#endif
  __GPU_OFFLOAD_FAIL("shifted an integer by more bits than the host device can follow");
}

#endif

#ifdef __GPU_OFFLOAD_ALIGNED__

namespace __gpu_offload {

// A GPU keeps a local array in registers, or aligns it for its uses.
[[gnu::cold, gnu::noinline]] inline void NoteMisaligned(const void* address, const char* file,
                                                        unsigned line) {
  if (!__isLocal(address))
    Fail(FaultKind::kDescribed, file, line, "accessed an address that is misaligned for its type");
}

}  // namespace __gpu_offload

__GPU_OFFLOAD_HANDLER(type_mismatch_v1, const void* address) {
  __gpu_offload::NoteMisaligned(address, site->file, site->line);
}

// The library puts a call before each struct that Clang copies.
extern "C" [[gnu::used, gnu::always_inline]] inline void __gpu_offload_expect_aligned(const void* address,
                                                                                      size_t alignment) {
  if (size_t(address) % alignment != 0) __gpu_offload::NoteMisaligned(address, nullptr, 0);
}

#endif
