#pragma once
#pragma GCC system_header

#include "collectives.h"

namespace cooperative_groups {

// In place of an atomic, for a scan that updates none.
struct __no_target {};

template <class __Group, class __T>
__T __shifted(const __Group& __group, __T __value, __site __at) {
  __value = __group.shfl_up(__value, 1, __at);
  return __group.thread_rank() == 0 ? __T{} : __value;
}

template <bool __kIsInclusive, class __Atomic, class __T, class __Combine>
__T __scan(const __lane_group& __group, __Atomic&& __target, __T __value, __Combine& __combine, __site __at) {
  const __T __through = __prefix(__group, __value, __combine, __at);
  __value = __kIsInclusive ? __through : __shifted(__group, __through, __at);
  if constexpr (__is_same(__Atomic, __no_target)) {
    return __value;
  } else {
    const unsigned __last = __group.size() - 1;
    const __T __old = __group.thread_rank() == __last ? __update(__target, __through, __combine) : __T{};
    return __combine(__group.shfl(__old, __last, __at), __value);
  }
}

template <bool __kIsInclusive, unsigned __kSize, class __Atomic, class __T, class __Combine>
__T __scan(const __wide_tile<__kSize>& __tile, __Atomic&& __target, __T __value, __Combine& __combine,
           __site __at) {
  constexpr bool __kUpdates = !__is_same(__Atomic, __no_target);
  const __warp_tile<32> __warp(0, 1);
  const __warp_tile<__kSize / 32> __warps(0, 1);
  const unsigned __lane = __warp.thread_rank(), __index = __tile.thread_rank() / 32;
  __value = __prefix(__warp, __value, __combine, __at);
  const __T __totals = __prefix(__warps, __tile.__gather(__value, __lane == 31, __at), __combine, __at);
  __T __before = __warps.shfl(__shifted(__warps, __totals, __at), __index, __at);
  if constexpr (__kUpdates) {
    const bool __is_last = __tile.thread_rank() == __kSize - 1;
    __T __old = __tile.shfl(__is_last ? __update(__target, __totals, __combine) : __T{}, __kSize - 1, __at);
    __before = __index == 0 ? __old : __combine(__before, __old);
  }
  if (!__kIsInclusive) __value = __warp.shfl_up(__value, 1, __at);
  if (!__kIsInclusive && __lane == 0) return __before;
  return __index == 0 && !__kUpdates ? __value : __combine(__value, __before);
}

#define __GPU_OFFLOAD_SCAN(name, is_inclusive)                                                            \
  template <class __Group, class __T, class __Combine = plus<__T>>                                        \
  __T name(const __Group& __group, __T __value, __Combine&& __combine = {}, __site __at = {}) {           \
    return __scan<is_inclusive>(__group, __no_target{}, __value, __combine, __at);                        \
  }                                                                                                       \
  template <class __Group, class __Atomic, class __T, class __Combine = plus<__T>>                        \
  __T name##_update(const __Group& __group, __Atomic&& __target, __T __value, __Combine&& __combine = {}, \
                    __site __at = {}) {                                                                   \
    return __scan<is_inclusive>(__group, __target, __value, __combine, __at);                             \
  }

__GPU_OFFLOAD_SCAN(inclusive_scan, true)
__GPU_OFFLOAD_SCAN(exclusive_scan, false)

}  // namespace cooperative_groups
