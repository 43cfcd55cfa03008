// NVRTC takes `alignas` among a declaration's specifiers, as in `__shared__ alignas(16) float tile[64]`.
// Standard C++ does not, but GNU's attribute may stand there.
#pragma once

namespace __gpu_offload {

template <size_t... kBytes>
constexpr size_t Alignment() {
  size_t strictest = 1;
  ((strictest = kBytes > strictest ? kBytes : strictest), ...);
  return strictest;
}

template <class First, class... Others>
constexpr size_t Alignment() {
  return Alignment<alignof(First), alignof(Others)...>();
}

}  // namespace __gpu_offload

#define alignas(...) __attribute__((aligned(::__gpu_offload::Alignment<__VA_ARGS__>())))
#define __GPU_OFFLOAD_STANDARD_ALIGNAS(...) [[gnu::aligned(::__gpu_offload::Alignment<__VA_ARGS__>())]]
