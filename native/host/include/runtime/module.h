// A module's entry points: what must happen around each block.
#pragma once

#include "block.h"

namespace __gpu_offload {

// Sets how the processor rounds, and whether it flushes subnormal numbers to zero.
[[gnu::no_sanitize_thread]] inline void SetFloatMode(bool flushes) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(flushes ? 0x9fc0 : 0x1f80);
#else
  __asm__ volatile("msr fpcr, %0" ::"r"(flushes ? 1ul << 24 : 0));
#endif
}

// A kernel that ended in a fault may have left the thread in another mode.
[[gnu::no_sanitize_thread]] inline void EnterModule(const Launch& launch, ThreadLoop kernel) {
  SetFloatMode(false);
  Enter(launch, kernel);
}

[[gnu::no_sanitize_thread]] inline void RunModuleBlock(unsigned x, unsigned y, unsigned z) {
#ifdef __GPU_OFFLOAD_FTZ__
  SetFloatMode(true);
  RunBlock(x, y, z);
  SetFloatMode(false);
#else
  RunBlock(x, y, z);
#endif
}

}  // namespace __gpu_offload
