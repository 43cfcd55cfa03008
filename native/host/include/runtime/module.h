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

#ifdef __GPU_OFFLOAD_SHARED_FENCE__

// A GPU faults past the launch's dynamic shared memory, which it rounds up. Here that has a fence of NaNs
// behind it, for which lib/backends/host/entries.ts leaves room.
constexpr unsigned kSharedGranule = 128, kFenceWords = 1024, kFenceWord = 0xffc5a3e1;

extern thread_local unsigned dynamic_shared[] __asm__("__gpu_offload_dynamic_shared");
static thread_local unsigned* fence;

[[gnu::no_sanitize_thread]] inline void PlaceFence(unsigned shared_bytes) {
  fence =
      dynamic_shared + (shared_bytes + kSharedGranule - 1) / kSharedGranule * kSharedGranule / sizeof *fence;
  for (unsigned at = 0; at < kFenceWords; ++at) fence[at] = kFenceWord;
}

[[gnu::no_sanitize("thread", "alignment")]] inline void CheckFence() {
  const unsigned* const words = fence;
  unsigned damage = 0;
  for (unsigned at = 0; at < kFenceWords; ++at) damage |= words[at] ^ kFenceWord;
  if (damage != 0)
    Fail(FaultKind::kDescribed, nullptr, 0,
         "wrote past the end of its dynamic shared memory, whose size is the launch's sharedBytes");
}

#else

[[gnu::always_inline]] inline void PlaceFence(unsigned) {}
[[gnu::always_inline]] inline void CheckFence() {}

#endif

// A kernel that ended in a fault may have left the thread in another mode.
[[gnu::no_sanitize_thread]] inline void EnterModule(const Launch& launch, ThreadLoop kernel) {
  SetFloatMode(false);
  Enter(launch, kernel);
  PlaceFence(launch.shared_bytes);
}

[[gnu::no_sanitize_thread]] inline void RunModuleBlock(unsigned x, unsigned y, unsigned z) {
#ifdef __GPU_OFFLOAD_FTZ__
  SetFloatMode(true);
  RunBlock(x, y, z);
  SetFloatMode(false);
#else
  RunBlock(x, y, z);
#endif
  CheckFence();
}

}  // namespace __gpu_offload
