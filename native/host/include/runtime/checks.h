// Tells the checker what the threads do, in a module that is compiled for it. Elsewhere it all comes to
// nothing.
#pragma once

#ifdef __GPU_OFFLOAD_CHECKED__

// What the checker does not watch, the compiler's own checks would only slow down.
// Clang also needs telling not to turn a function's atomics into calls.
#if __has_attribute(disable_sanitizer_instrumentation)
#define no_sanitize_thread                                             \
  no_sanitize_thread, clang::no_sanitize("alignment", "array-bounds"), \
      clang::disable_sanitizer_instrumentation
#elif defined(__clang__)
#error "the checker needs g++, or clang++ 14 or later"
#else
#define no_sanitize_thread no_sanitize("thread", "alignment", "bounds", "object-size")
#endif
// Only for functions that are not instrumented. The checker is null while globals are being constructed.
#define __GPU_OFFLOAD_CHECK(call)                                 \
  do {                                                            \
    if (auto* __own = ::__gpu_offload::OwnChecker()) __own->call; \
  } while (false)
// For a function whose caller is to be named.
#define __GPU_OFFLOAD_NOTICE [[gnu::noinline, gnu::no_sanitize_thread]]
// A race names its first access by one address. That shows inlined calls, but no others.
#define __GPU_OFFLOAD_ACCESSOR __attribute__((always_inline))

#else

#define __GPU_OFFLOAD_CHECK(call) void()
#define __GPU_OFFLOAD_NOTICE [[gnu::always_inline]]
#define __GPU_OFFLOAD_ACCESSOR

#endif

#include "check_abi.h"
#include "state.h"

#define __GPU_OFFLOAD_FRAME ((const ::__gpu_offload::Frame*)__builtin_frame_address(0))

namespace __gpu_offload {

#ifdef __GPU_OFFLOAD_CHECKED__
// The library finds shared variables by their distance from this.
[[gnu::used]] static thread_local Checker* checker;

// To reach a loaded module's thread-local storage takes a call, which would be a third of a check's cost. So
// the first native thread to come to one of these keeps its checker there too.
struct CheckerSlot {
  void* thread;
  Checker* checker;
};

constexpr unsigned kCheckerSlotBits = 9;
static CheckerSlot checker_slots[1 << kCheckerSlotBits];

[[gnu::always_inline]] inline CheckerSlot& SlotOf(void* thread) {
  return checker_slots[(unsigned long long)thread * 0x9e3779b97f4a7c15 >> (64 - kCheckerSlotBits)];
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline Checker* StoredChecker() { return checker; }

[[gnu::always_inline]] inline Checker* OwnChecker() {
  void* const thread = __builtin_thread_pointer();
  const CheckerSlot& slot = SlotOf(thread);
  return __builtin_expect(slot.thread == thread, 1) ? slot.checker : StoredChecker();
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void SetChecker(Checker* given) {
  void* const thread = __builtin_thread_pointer();
  CheckerSlot& slot = SlotOf(thread);
  __sync_val_compare_and_swap(&slot.thread, nullptr, thread);
  if (slot.thread == thread) slot.checker = given;
  checker = given;
  given->Attach(&checker);
}
#endif

__GPU_OFFLOAD_NOTICE inline void NoticeBarrier([[maybe_unused]] Site site) {
  __GPU_OFFLOAD_CHECK(ReachBarrier(site.file, site.line, __GPU_OFFLOAD_FRAME));
}

__GPU_OFFLOAD_NOTICE inline void NoticeWarpBarrier() { __GPU_OFFLOAD_CHECK(ReachWarpBarrier()); }

// For an atomic that publishes what its thread has done before.
__GPU_OFFLOAD_NOTICE inline void NoticeRelease() { __GPU_OFFLOAD_CHECK(Fence(true)); }

// For a wide access that is made of narrower ones.
__GPU_OFFLOAD_NOTICE inline void NoticeAlignment(const void* address, unsigned bytes) {
  if ((unsigned long)address % bytes != 0)
    __GPU_OFFLOAD_CHECK(NoteMisaligned(address, bytes, __GPU_OFFLOAD_FRAME));
}

// For an atomic that is made of others.
__GPU_OFFLOAD_NOTICE inline void NoticeAtomic([[maybe_unused]] const void* address,
                                              [[maybe_unused]] unsigned bytes,
                                              [[maybe_unused]] Access access) {
  __GPU_OFFLOAD_CHECK(Touch(address, bytes, access, __GPU_OFFLOAD_FRAME));
}

}  // namespace __gpu_offload
