// Tells the checker what the threads do, in a module that is compiled for it. Elsewhere it all comes to
// nothing.
#pragma once

#include "check_abi.h"
#include "state.h"

#ifdef __GPU_OFFLOAD_CHECKED__

// What the checker does not watch, the compiler's own checks would only slow down.
#ifdef __clang__
#define no_sanitize_thread no_sanitize_thread, clang::no_sanitize("alignment", "array-bounds")
#else
#define no_sanitize_thread no_sanitize("thread", "alignment", "bounds", "object-size")
#endif
// Only for functions that are not instrumented. The checker is null while globals are being constructed.
#define __GPU_OFFLOAD_CHECK(call) (::__gpu_offload::checker ? ::__gpu_offload::checker->call : void())
// For a function whose caller is to be named.
#define __GPU_OFFLOAD_NOTICE [[gnu::noinline, gnu::no_sanitize_thread]]
// A race names its first access by one address. That shows inlined calls, but no others.
#define __GPU_OFFLOAD_ACCESSOR __attribute__((always_inline))

#else

#define __GPU_OFFLOAD_CHECK(call) void()
#define __GPU_OFFLOAD_NOTICE [[gnu::always_inline]]
#define __GPU_OFFLOAD_ACCESSOR

#endif

#define __GPU_OFFLOAD_FRAME ((const ::__gpu_offload::Frame*)__builtin_frame_address(0))

namespace __gpu_offload {

#ifdef __GPU_OFFLOAD_CHECKED__
// The library finds shared variables by their distance from this.
[[gnu::used]] static thread_local Checker* checker;
#endif

__GPU_OFFLOAD_NOTICE inline void NoticeBarrier([[maybe_unused]] Site site) {
  __GPU_OFFLOAD_CHECK(ReachBarrier(site.file, site.line, __GPU_OFFLOAD_FRAME));
}

__GPU_OFFLOAD_NOTICE inline void NoticeWarpBarrier() { __GPU_OFFLOAD_CHECK(ReachWarpBarrier()); }

// For an atomic that is made of others.
__GPU_OFFLOAD_NOTICE inline void NoticeAtomic([[maybe_unused]] const void* address,
                                              [[maybe_unused]] unsigned bytes,
                                              [[maybe_unused]] Access access) {
  __GPU_OFFLOAD_CHECK(Touch(address, bytes, access, __GPU_OFFLOAD_FRAME));
}

}  // namespace __gpu_offload
