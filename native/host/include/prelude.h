// Precedes every source compiled for the host device, and supplies what NVRTC has built in.
#pragma once
#pragma GCC system_header

#define __GPU_OFFLOAD_HOST__ 1
#define __CUDACC__ 1
#ifndef __GPU_OFFLOAD_PROGRAM__
#define __CUDACC_RTC__ 1
#endif
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDA_ARCH__ 800

// `retain` gives a section a flag, by which the first pass tells kernels and constants from the rest.
#ifdef __GPU_OFFLOAD_LISTING__
#define __global__ __attribute__((used, retain))
#define __constant__ __attribute__((retain))
// See lib/backends/host/launch-bounds.ts. A macro would split the first argument at a template's commas.
constexpr unsigned __gpu_offload_bound(unsigned threads, unsigned = 0, unsigned = 0) { return threads; }
#ifdef __clang__
#define __launch_bounds__(...) __attribute__((annotate("threads", __gpu_offload_bound(__VA_ARGS__))))
#else
#define __launch_bounds__(...) \
  __attribute__((              \
      patchable_function_entry(__gpu_offload_bound(__VA_ARGS__), __gpu_offload_bound(__VA_ARGS__))))
#endif
#else
#define __global__
#define __constant__
#define __launch_bounds__(...)
#endif
#define __device__
#define __host__
#define __managed__
#define __grid_constant__
// The optimiser would take a shared variable that is never written for zeros.
#ifdef __GPU_OFFLOAD_CHECKED__
#define __shared__ __attribute__((used)) thread_local
#else
#define __shared__ thread_local
#endif
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __inline_hint__
#define __maxnreg__(...)
#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#ifndef __GPU_OFFLOAD_PROGRAM__
#define NULL __null
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif

#include "assert.h"
#include "builtins/atomics.h"
#include "builtins/integers.h"
#include "builtins/math.h"
#include "builtins/matrices.h"
#include "builtins/rounding.h"
#include "builtins/simd.h"
#include "builtins/spaces.h"
#include "builtins/special.h"
#include "builtins/sync.h"
#include "builtins/system.h"
#include "builtins/textures.h"
#include "runtime/check_hooks.h"
#include "runtime/entry.h"
#include "runtime/hooks.h"
#include "runtime/undefined.h"
// After the headers that use the real `alignas`.
#include "builtins/alignment.h"
// Last, since it takes `asm` away.
#include "builtins/unsupported.h"
