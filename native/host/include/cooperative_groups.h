// Users' macros precede these files, so their local names are reserved ones.
#pragma once
#pragma GCC system_header

#include "cooperative_groups/tiles.h"

namespace cooperative_groups {

template <class __Group>
void sync(const __Group& __group, __site __at = {}) {
  __group.sync(__at);
}
template <class __Group>
auto thread_rank(const __Group& __group) {
  return __group.thread_rank();
}
template <class __Group>
auto group_size(const __Group& __group) {
  return __group.num_threads();
}

template <class __Group, class __Function, class... __Arguments>
void invoke_one(const __Group& __group, __Function&& __function, __Arguments&&... __arguments) {
  if (__group.thread_rank() == 0) __function(static_cast<__Arguments&&>(__arguments)...);
}

template <class __Group, class __Function, class... __Arguments>
auto invoke_one_broadcast(const __Group& __group, __Function&& __function, __Arguments&&... __arguments) {
  const auto __call = [&] { return __function(static_cast<__Arguments&&>(__arguments)...); };
  return __group.shfl(__group.thread_rank() == 0 ? __call() : decltype(__call())(), 0);
}

}  // namespace cooperative_groups
