// What reductions and scans share. Both combine values in the order that CUDA's do, which shows in sums of
// floats, and with an operator that does not commute.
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

template <class __Group, class __T, class __Combine>
__T __prefix(const __Group& __group, __T __value, __Combine& __combine, __site __at) {
  static_assert(__is_same(decltype(__gpu_offload::Decayed(__combine(__value, __value))), __T),
                "the operator's result must have the type of the value");
  for (unsigned __by = 1; __by < __group.size(); __by *= 2) {
    __T __other = __group.shfl_up(__value, __by, __at);
    if (__group.thread_rank() >= __by) __value = __combine(__value, __other);
  }
  return __value;
}

// `__target` is a cuda::atomic or a cuda::atomic_ref. Returns its old value.
template <class __Atomic, class __T, class __Combine>
__T __update(__Atomic& __target, __T __value, __Combine& __combine) {
  __T __old = __target.load();
  while (!__target.compare_exchange_weak(__old, __combine(__old, __value))) {
  }
  return __old;
}

}  // namespace cooperative_groups
