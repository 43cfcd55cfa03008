// What the compilers' checks for undefined behaviour call. Each is given a record that starts with a file and
// a line.
#pragma once

#include "state.h"

#define __GPU_OFFLOAD_HANDLER(name, ...)                                                   \
  [[gnu::used]] void __gpu_offload_##name(const __gpu_offload::Site* site,                 \
                                          ##__VA_ARGS__) __asm__("__ubsan_handle_" #name); \
  void __gpu_offload_##name(const __gpu_offload::Site* site, ##__VA_ARGS__)
#define __GPU_OFFLOAD_FAIL(text) Fail(__gpu_offload::FaultKind::kDescribed, site->file, site->line, text)

__GPU_OFFLOAD_HANDLER(divrem_overflow_abort) {
  Fail(__gpu_offload::FaultKind::kDivisionByZero, site->file, site->line);
}

__GPU_OFFLOAD_HANDLER(builtin_unreachable) {
  __GPU_OFFLOAD_FAIL("reached __builtin_unreachable() or the end of a function with no return");
}
