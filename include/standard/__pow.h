// NVRTC's pow(float, int) gives a float, as before C++11, and no overload can be a better match. So calls are
// given another name. A pack makes these the last choice, after any pow of the source's own.
#pragma once

#if __cplusplus >= 201103L
namespace __gpu_offload {
inline __device__ float __power(float __x, float __y) { return pow(__x, __y); }
template <class _X, class _Y>
__device__ auto __power(_X __x, _Y __y) -> decltype(pow(double(__x), double(__y))) {
  return pow(double(__x), double(__y));
}
}  // namespace __gpu_offload

template <class... _X>
__device__ auto __gpu_offload_pow(_X... __x) -> decltype(__gpu_offload::__power(+__x...)) {
  return __gpu_offload::__power(+__x...);
}

#define pow(...) __gpu_offload_pow(__VA_ARGS__)
#endif
