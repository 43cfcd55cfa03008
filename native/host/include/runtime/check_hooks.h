// What a checked module calls besides the hooks for its accesses: the C library's copies, and the handlers of
// the compiler's own checks, which see what the optimiser would hide.
#pragma once

#include "entry.h"
#include "hooks.h"

#ifdef __GPU_OFFLOAD_CHECKED__

// The linker sends calls here, or from version 16 Clang does.
#define __GPU_OFFLOAD_COPY_HOOKS(name, Source, check_source)                                     \
  extern "C" void* __real_##name(void*, Source, size_t);                                         \
  __GPU_OFFLOAD_DEFINE_AS("__wrap", void*, _##name, void* target, Source source, size_t bytes) { \
    check_source;                                                                                \
    __GPU_OFFLOAD_TOUCH(target, bytes, kWrite);                                                  \
    return __real_##name(target, source, bytes);                                                 \
  }                                                                                              \
  extern "C" [[gnu::used, gnu::alias("__wrap_" #name)]] void* __tsan_##name(void*, Source, size_t);

__GPU_OFFLOAD_COPY_HOOKS(memcpy, const void*, __GPU_OFFLOAD_TOUCH(source, bytes, kCopy))
__GPU_OFFLOAD_COPY_HOOKS(memmove, const void*, __GPU_OFFLOAD_TOUCH(source, bytes, kCopy))
__GPU_OFFLOAD_COPY_HOOKS(memset, int, )

namespace __gpu_offload {

// The compilers' descriptions of a type and of a check.
struct CheckedType {
  // For an integer, the first bit says whether it is signed, and the rest give the logarithm of its width.
  unsigned short kind, facts;
  char name[1];
};

struct CheckedUse {
  const char* file;
  unsigned line, column;
  const CheckedType* type;
  union {
    const CheckedType* index_type;
    unsigned char alignment_logarithm;
  };
};

}  // namespace __gpu_offload

__GPU_OFFLOAD_DEFINE_AS("__ubsan_handle", void, _type_mismatch_v1, const __gpu_offload::CheckedUse* use,
                        const void* address) {
  const size_t alignment = size_t(1) << use->alignment_logarithm;
  if (size_t(address) % alignment != 0)
    __GPU_OFFLOAD_CHECK(NoteMisaligned(address, alignment, __GPU_OFFLOAD_FRAME));
  else
    __GPU_OFFLOAD_CHECK(NoteOutsideObject(address, __GPU_OFFLOAD_FRAME));
}

__GPU_OFFLOAD_DEFINE_AS("__ubsan_handle", void, _out_of_bounds, const __gpu_offload::CheckedUse* use,
                        size_t bits) {
  const unsigned facts = use->index_type->facts, spare = facts / 2 < 6 ? 64 - (1 << facts / 2) : 0;
  const long long index = facts % 2 != 0 ? (long long)(bits << spare) >> spare : bits;
  __GPU_OFFLOAD_CHECK(NoteBadIndex(index, use->type->name, use->line, __GPU_OFFLOAD_FRAME));
}

// From here on the built-in variables are constants, as they are to a thread, and reading one calls no hook.
// GCC does not count a `dim3` as constant.
#define __GPU_OFFLOAD_AS_CONSTANT(name, symbol)                                                     \
  [[gnu::used, gnu::no_sanitize_thread]] static void* __gpu_offload_keep_##name() { return &name; } \
  __asm__(".set __gpu_offload_" #name ", " symbol);                                                 \
  extern "C" [[gnu::visibility("hidden")]] __thread const uint3 __gpu_offload_##name;

__GPU_OFFLOAD_AS_CONSTANT(threadIdx, "_ZL9threadIdx")
__GPU_OFFLOAD_AS_CONSTANT(blockIdx, "_ZL8blockIdx")
__GPU_OFFLOAD_AS_CONSTANT(blockDim, "_ZL8blockDim")
__GPU_OFFLOAD_AS_CONSTANT(gridDim, "_ZL7gridDim")
#define threadIdx __gpu_offload_threadIdx
#define blockIdx __gpu_offload_blockIdx
#define blockDim __gpu_offload_blockDim
#define gridDim __gpu_offload_gridDim

#ifdef __clang__

// Clang checks what `__builtin_assume_aligned` is told.
__GPU_OFFLOAD_DEFINE_AS("__ubsan_handle", void, _alignment_assumption, void*, const void* address,
                        size_t alignment) {
  __GPU_OFFLOAD_CHECK(NoteMisaligned(address, alignment, __GPU_OFFLOAD_FRAME));
}

// The library puts a call before each copy of a struct. Inlined, it leaves local variables in registers.
extern "C" [[gnu::used, gnu::always_inline]] inline void __gpu_offload_expect_aligned(const void* address,
                                                                                      size_t alignment) {
  if (size_t(address) % alignment != 0) __gpu_offload_alignment_assumption(nullptr, address, alignment);
}

#endif

#endif
