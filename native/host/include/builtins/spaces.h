// Which kind of memory a pointer is in, and addresses within each kind.
#pragma once

#include "../runtime/state.h"

// A module's shared memory is its thread-local storage, and this label comes first in that.
__asm__(
    ".pushsection .tdata,\"awT\",%progbits\n"
    ".globl __gpu_offload_shared_start\n"
    ".hidden __gpu_offload_shared_start\n"
    "__gpu_offload_shared_start:\n"
    ".byte 0\n"
    ".popsection");

namespace __gpu_offload {

struct Extent {
  const void* start;
  size_t bytes;
};

extern thread_local char shared_start[] __asm__("__gpu_offload_shared_start");
// The `__constant__` variables, up to one of no bytes. The library appends it to the source.
extern const Extent __constants[];
extern const char elf_header[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
size_t ThreadDescriptor() __asm__("pthread_self");

enum Space { kGlobal, kShared, kConstant, kLocal };

inline bool IsIn(const void* pointer, Extent extent) {
  return size_t(pointer) - size_t(extent.start) < extent.bytes;
}

[[gnu::no_sanitize_thread]] inline size_t ThreadLocalBytes() {
  struct Segment {
    unsigned type, flags;
    size_t offset, address, physical_address, file_bytes, bytes, alignment;
  };
  constexpr unsigned kTableOffsetAt = 32, kThreadLocal = 7;
  auto* segment = (const Segment*)(elf_header + *(const size_t*)(elf_header + kTableOffsetAt));
  while (segment->type != kThreadLocal) ++segment;
  return segment->bytes;
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline Space SpaceOf(const void* pointer) {
  if (IsIn(pointer, {shared_start, ThreadLocalBytes()})) return kShared;
  for (const Extent* constant = __constants; constant->bytes != 0; ++constant)
    if (IsIn(pointer, *constant)) return kConstant;
  // A native thread's descriptor lies above its stack.
  const char* frame = (const char*)__builtin_frame_address(0);
  const Extent fibers = {services->fiber_stacks(), kMostThreads * kFiberStackBytes};
  return IsIn(pointer, IsIn(frame, fibers) ? fibers : Extent{frame, ThreadDescriptor() - size_t(frame)})
             ? kLocal
             : kGlobal;
}

}  // namespace __gpu_offload

inline unsigned __isGlobal(const void* pointer) {
  return __gpu_offload::SpaceOf(pointer) == __gpu_offload::kGlobal;
}
inline unsigned __isShared(const void* pointer) {
  return __gpu_offload::SpaceOf(pointer) == __gpu_offload::kShared;
}
inline unsigned __isConstant(const void* pointer) {
  return __gpu_offload::SpaceOf(pointer) == __gpu_offload::kConstant;
}
inline unsigned __isLocal(const void* pointer) {
  return __gpu_offload::SpaceOf(pointer) == __gpu_offload::kLocal;
}

// Kernels keep a shared address in 32 bits.
inline size_t __cvta_generic_to_shared(const void* pointer) {
  return (const char*)pointer - __gpu_offload::shared_start;
}
inline void* __cvta_shared_to_generic(size_t address) { return __gpu_offload::shared_start + address; }

#define __GPU_OFFLOAD_SPACE(name)                                                         \
  inline size_t __cvta_generic_to_##name(const void* pointer) { return size_t(pointer); } \
  inline void* __cvta_##name##_to_generic(size_t address) { return (void*)address; }

__GPU_OFFLOAD_SPACE(global)
__GPU_OFFLOAD_SPACE(constant)
__GPU_OFFLOAD_SPACE(local)
__GPU_OFFLOAD_SPACE(grid_constant)
