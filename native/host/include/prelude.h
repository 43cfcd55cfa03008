// Precedes every source compiled for the host device, and supplies what NVRTC has built in.
#pragma once
#pragma GCC system_header

#define __GPU_OFFLOAD_HOST__ 1
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDA_ARCH__ 800

// `retain` gives a kernel's section a flag, by which the first pass tells kernels from other functions.
#ifdef __GPU_OFFLOAD_LISTING__
#define __global__ __attribute__((used, retain))
#else
#define __global__
#endif
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __shared__ thread_local
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define __maxnreg__(...)
#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#define NULL __null
#define offsetof(type, member) __builtin_offsetof(type, member)

#include "assert.h"
#include "builtins/atomics.h"
#include "builtins/integers.h"
#include "builtins/math.h"
#include "builtins/sync.h"
#include "builtins/system.h"
#include "builtins/textures.h"
#include "runtime/entry.h"
#include "runtime/hooks.h"
// After the headers that use the real `alignas`.
#include "builtins/alignment.h"
// Last, since it takes `asm` away.
#include "builtins/unsupported.h"
