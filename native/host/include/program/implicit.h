// What nvcc gives a whole program unasked: the runtime API, from the toolkit's headers where they are
// installed.
#pragma once
#pragma GCC system_header

#include <algorithm>
#include <limits>

#if __has_include(<crt/host_defines.h>)

// These guards keep out the toolkit's headers whose contents are in the prelude.
#define __COMMON_FUNCTIONS_H__
#define __CUDA_DEVICE_RUNTIME_API_H__
#define __DEVICE_ATOMIC_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __HOST_CONFIG_H__
#define __HOST_DEFINES_H__
#define __MATH_FUNCTIONS_H__
#define __SURFACE_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __VECTOR_TYPES_H__

#define CUDARTAPI
#define CUDARTAPI_CDECL
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
#define __cudart_builtin__
#define __device_builtin__
#define __no_return__ __attribute__((noreturn))

#define CCCL_DISABLE_CTK_COMPATIBILITY_CHECK
#define CCCL_DISABLE_NVFP8_SUPPORT
#define CCCL_DISABLE_NVTX

#include <cuda_runtime.h>

extern "C" [[gnu::used]] inline unsigned __nvvm_get_smem_pointer(void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

extern "C" [[noreturn]] inline void __assert_fail(const char* text, const char* file, unsigned line,
                                                  const char*) noexcept {
  __gpu_offload_assertion(text, file, line);
}

#else
#include "runtime.h"
#endif

void __gpu_offload_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);
