// A CUDA thread that can be suspended.
#pragma once

#include "state.h"

// With APX there are registers that the assembly does not list.
#if !defined(__x86_64__) || defined(__APX_F__)
#define GPU_OFFLOAD_PORTABLE_FIBERS 1
#endif

namespace __gpu_offload {

struct alignas(64) Fiber {
  // The assembly relies on the order of these four.
  void* stack;
  // The portable switch uses only this one, and clears it once the fiber has started.
  void (*resume)();
  void* rbp;
  void* rbx;
  Fiber* next;
  uint3 index;
  unsigned rank;
  // In lockstep, the frame that called the kernel's thread loop.
  void* first_frame;
};

#ifdef GPU_OFFLOAD_PORTABLE_FIBERS

[[gnu::always_inline]] inline void Switch(Fiber* from, Fiber* to) {
  void (*entry)() = to->resume;
  to->resume = nullptr;
  if (from != to) services->switch_fiber(from->rank, to->rank, entry);
}

#else

// Inlined, with the other registers declared lost, so that the compiler saves only those in use. It jumps
// where a function would return, which spares the processor's return predictor.
[[gnu::always_inline]] inline void Switch(Fiber* from, Fiber* to) {
  __asm__ volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rsp, 0(%0)\n"
      "movq %%rax, 8(%0)\n"
      "movq %%rbp, 16(%0)\n"
      "movq %%rbx, 24(%0)\n"
      "movq 0(%1), %%rsp\n"
      "movq 16(%1), %%rbp\n"
      "movq 24(%1), %%rbx\n"
      "jmpq *8(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "memory", "cc", "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
#ifdef __AVX512F__
        "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26",
        "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
        "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15");
}

#endif

[[gnu::always_inline]] inline void PrepareFiber(Fiber& fiber, char* stacks, void (*entry)()) {
  // A function expects the stack as a call leaves it: one word below a multiple of 16.
  fiber.stack = stacks + (fiber.rank + 1) * kFiberStackBytes - sizeof(void*);
  fiber.resume = entry;
}

}  // namespace __gpu_offload
