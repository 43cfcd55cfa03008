// Each thread copies its share at once, so a wait is only the group's barrier.
#pragma once
#pragma GCC system_header

#include "../cooperative_groups.h"

namespace cooperative_groups {

template <class __Group, class __T, class __Size>
void memcpy_async(const __Group& __group, __T* __to, const __T* __from, const __Size& __size) {
  const size_t __bytes = __size, __share = (__bytes + __group.size() - 1) / __group.size();
  const size_t __start = __group.thread_rank() * __share;
  if (__start < __bytes)
    memcpy((char*)__to + __start, (const char*)__from + __start, min(__share, __bytes - __start));
}

// These sizes are in elements.
template <class __Group, class __T, class __Room, class __Count>
void memcpy_async(const __Group& __group, __T* __to, const __Room& __room, const __T* __from,
                  const __Count& __count) {
  memcpy_async(__group, __to, __from, min(size_t(__room), size_t(__count)) * sizeof(__T));
}

template <class __Group>
void wait(const __Group& __group) {
  __group.sync();
}
template <unsigned __kStages, class __Group>
void wait_prior(const __Group& __group) {
  __group.sync();
}

}  // namespace cooperative_groups
