#pragma once
#pragma GCC system_header

#include "collectives.h"

namespace cooperative_groups {

template <unsigned __kSize, class __T, class __Combine>
__T reduce(const __warp_tile<__kSize>& __tile, __T __value, __Combine&& __combine, __site __at = {}) {
  static_assert(__is_same(decltype(__gpu_offload::Decayed(__combine(__value, __value))), __T),
                "the operator's result must have the type of the value");
  for (unsigned __by = __kSize / 2; __by != 0; __by /= 2)
    __value = __combine(__value, __tile.shfl_xor(__value, __by, __at));
  return __value;
}

template <unsigned __kSize, class __T, class __Combine>
__T reduce(const __wide_tile<__kSize>& __tile, __T __value, __Combine&& __combine, __site __at = {}) {
  const __warp_tile<__kSize / 32> __warps(0, 1);
  __value = reduce(__warp_tile<32>(0, 1), __value, __combine, __at);
  __value = reduce(__warps, __tile.__gather(__value, __gpu_offload::Lane() == 0, __at), __combine, __at);
  return __warps.shfl(__value, __tile.thread_rank() / 32, __at);
}

template <class __T, class __Combine>
__T reduce(const coalesced_group& __group, __T __value, __Combine&& __combine, __site __at = {}) {
  if (__group.size() == 32) return reduce(__warp_tile<32>(0, 1), __value, __combine, __at);
  return __group.shfl(__prefix(__group, __value, __combine, __at), __group.size() - 1, __at);
}

template <class __Group, class __Atomic, class __T, class __Combine>
void reduce_update_async(const __Group& __group, __Atomic&& __target, __T __value, __Combine&& __combine,
                         __site __at = {}) {
  __value = reduce(__group, __value, __combine, __at);
  if (__group.thread_rank() == 0) __update(__target, __value, __combine);
}

template <class __Group, class __Atomic, class __T, class __Combine>
auto reduce_store_async(const __Group& __group, __Atomic&& __target, __T __value, __Combine&& __combine,
                        __site __at = {}) -> decltype(__target.store(__value)) {
  __value = reduce(__group, __value, __combine, __at);
  if (__group.thread_rank() == 0) __target.store(__value);
}

template <class __Group, class __T, class __Combine>
void reduce_store_async(const __Group& __group, __T* __target, __T __value, __Combine&& __combine,
                        __site __at = {}) {
  __value = reduce(__group, __value, __combine, __at);
  if (__group.thread_rank() == 0) *__target = __value;
}

}  // namespace cooperative_groups
