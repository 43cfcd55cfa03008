#pragma once
#pragma GCC system_header

#include "reduce.h"

namespace cooperative_groups {

template <class __T, class __Combine = plus<__T>>
__T inclusive_scan(const coalesced_group& __group, __T __value, __Combine __combine = {},
                   __gpu_offload::Site __at = {}) {
  for (unsigned __by = 1; __by < __group.size(); __by *= 2) {
    const __T __other = __group.shfl_up(__value, __by, __at);
    if (__group.thread_rank() >= __by) __value = __combine(__other, __value);
  }
  return __value;
}

template <class __T, class __Combine = plus<__T>>
__T exclusive_scan(const coalesced_group& __group, __T __value, __Combine __combine = {},
                   __gpu_offload::Site __at = {}) {
  const __T __before = __group.shfl_up(inclusive_scan(__group, __value, __combine, __at), 1, __at);
  return __group.thread_rank() == 0 ? __T{} : __before;
}

}  // namespace cooperative_groups
