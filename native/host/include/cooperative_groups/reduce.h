#pragma once
#pragma GCC system_header

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define __GPU_OFFLOAD_OPERATOR(name, result)                  \
  template <class __T>                                        \
  struct name {                                               \
    __T operator()(__T __a, __T __b) const { return result; } \
  };

__GPU_OFFLOAD_OPERATOR(plus, __a + __b)
__GPU_OFFLOAD_OPERATOR(less, __b < __a ? __b : __a)
__GPU_OFFLOAD_OPERATOR(greater, __a < __b ? __b : __a)
__GPU_OFFLOAD_OPERATOR(bit_and, (__a & __b))
__GPU_OFFLOAD_OPERATOR(bit_or, __a | __b)
__GPU_OFFLOAD_OPERATOR(bit_xor, __a ^ __b)

template <class __T, class __Combine>
__T reduce(const coalesced_group& __group, __T __value, __Combine __combine, __gpu_offload::Site __at = {}) {
  for (unsigned __by = warpSize / 2; __by != 0; __by /= 2) {
    if (__by >= __group.size()) continue;
    const __T __other = __group.shfl_down(__value, __by, __at);
    if (__group.thread_rank() + __by < __group.size()) __value = __combine(__value, __other);
  }
  return __group.shfl(__value, 0, __at);
}

}  // namespace cooperative_groups
