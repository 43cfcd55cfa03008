// The built-in variables. A native thread runs one block at a time, so a block's state is thread-local.
#pragma once

#include "../builtins/vectors.h"
#include "abi.h"

// Separate variables whose addresses do not escape: no store through a kernel's pointer can change them, so
// the compiler keeps them in registers and vectorises the thread loop.
static thread_local uint3 threadIdx;
static thread_local uint3 blockIdx;
static thread_local dim3 blockDim{0, 0, 0};
static thread_local dim3 gridDim{0, 0, 0};
constexpr int warpSize = __gpu_offload::kWarpSize;

namespace __gpu_offload {

static thread_local const Services* services;

inline unsigned ThreadRank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
inline unsigned BlockSize() { return blockDim.x * blockDim.y * blockDim.z; }
inline unsigned Lane() { return ThreadRank() % kWarpSize; }

[[noreturn, gnu::cold]] inline void Fail(FaultKind kind, const char* file, unsigned line,
                                         const char* text = nullptr) {
  services->fail({kind, {threadIdx.x, threadIdx.y, threadIdx.z}, file, line, text});
  __builtin_unreachable();
}

// As a default argument, the place of the call.
struct Site {
  const char* file;
  unsigned line;
  Site(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) : file(file), line(line) {}
};

template <class To, class From>
inline To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace __gpu_offload
