// Tiles whose size is known at compile time.
#pragma once
#pragma GCC system_header

#include "groups.h"

namespace __gpu_offload {

// For tiles of several warps: how many warps have reached each tile's barriers, and what each warp last gave.
struct TileMemory {
  unsigned __arrivals[kMostThreads / kWarpSize];
  unsigned long long __words[kMostThreads / kWarpSize];
};

inline thread_local TileMemory __tile_memory;

}  // namespace __gpu_offload

namespace cooperative_groups {

template <unsigned __kSize>
class __warp_tile : public __lane_group {
 public:
  __warp_tile(unsigned __index, unsigned __siblings)
      : __lane_group{~0u >> (32 - __kSize) << (__gpu_offload::Lane() & -__kSize), __index, __siblings} {}
  static unsigned thread_rank() { return thread_block::thread_rank() % __kSize; }

#define __GPU_OFFLOAD_TILE_SHUFFLE(name)                                                                  \
  template <class __T>                                                                                    \
  __T name(__T __value, unsigned __operand, __site __at = {}) const {                                     \
    return __by_words(                                                                                    \
        __value, [&](auto __word) { return __##name##_sync(__mask, __word, __operand, __kSize, __at); }); \
  }
  __GPU_OFFLOAD_TILE_SHUFFLE(shfl)
  __GPU_OFFLOAD_TILE_SHUFFLE(shfl_up)
  __GPU_OFFLOAD_TILE_SHUFFLE(shfl_down)
  __GPU_OFFLOAD_TILE_SHUFFLE(shfl_xor)
};

template <unsigned __kSize>
class __wide_tile {
 public:
  static constexpr unsigned __kWarps = __kSize / 32;

  __wide_tile(unsigned __index, unsigned __siblings) : __meta_rank(__index), __meta_size(__siblings) {}
  static unsigned thread_rank() { return thread_block::thread_rank() % __kSize; }
  unsigned meta_group_rank() const { return __meta_rank; }
  unsigned meta_group_size() const { return __meta_size; }

  static void sync(__site __at = {}) {
    if (thread_block::size() == __kSize) return __syncthreads(__at);
    __syncwarp(~0u, __at);
    if (__gpu_offload::Lane() == 0) {
      // Tiles of all sizes form a binary tree. A count only grows, and between barriers is a multiple of the
      // warps.
      unsigned* __count =
          &__gpu_offload::__tile_memory.__arrivals[(1024 + thread_block::thread_rank()) / __kSize];
      __threadfence_block();
      const unsigned __turn = atomicAdd(__count, 1u) / __kWarps;
      while (atomicAdd(__count, 0u) / __kWarps == __turn) {
      }
      __threadfence_block();
    }
    __syncwarp(~0u, __at);
  }

  // The lanes that `__gives` names each give a value for their warp. Lane i of every warp gets that of warp
  // i.
  template <class __T>
  static __T __gather(__T __value, bool __gives, __site __at) {
    static_assert(sizeof(__T) <= 8, "a tile of over 32 threads exchanges at most 8 bytes");
    auto* __words = __gpu_offload::__tile_memory.__words + thread_block::thread_rank() / __kSize * __kWarps;
    if (__gives) __builtin_memcpy(&__words[thread_rank() / 32], &__value, sizeof __value);
    sync(__at);
    __builtin_memcpy(&__value, &__words[thread_rank() % __kWarps], sizeof __value);
    sync(__at);
    return __value;
  }

  template <class __T>
  __T shfl(__T __value, unsigned __rank, __site __at = {}) const {
    __value = __gather(__value, __gpu_offload::Lane() == __rank % 32, __at);
    return __warp_tile<__kWarps>(0, 1).shfl(__value, __rank / 32, __at);
  }
  int any(int __vote, __site __at = {}) const {
    return __any_sync(~0u, __gather(__any_sync(~0u, __vote, __at), __gpu_offload::Lane() == 0, __at), __at);
  }
  int all(int __vote, __site __at = {}) const { return !any(!__vote, __at); }

 private:
  unsigned __meta_rank, __meta_size;
};

template <unsigned __kSize, bool = (__kSize > 32)>
struct __tile_kind {
  using __type = __warp_tile<__kSize>;
};
template <unsigned __kSize>
struct __tile_kind<__kSize, true> {
  using __type = __wide_tile<__kSize>;
};

template <unsigned __kSize, class __Parent = void>
class thread_block_tile : public __tile_kind<__kSize>::__type {
  static_assert(__kSize != 0 && __kSize <= 1024 && (__kSize & (__kSize - 1)) == 0,
                "a tile's size must be a power of two, up to 1024");
  using __base = typename __tile_kind<__kSize>::__type;

 public:
  thread_block_tile(const __base& __tile) : __base(__tile) {}
  static constexpr unsigned num_threads() { return __kSize; }
  static constexpr unsigned size() { return __kSize; }
};

template <unsigned __kSize>
thread_block_tile<__kSize, thread_block> tiled_partition(const thread_block& __parent) {
  return {{__parent.thread_rank() / __kSize, (__parent.size() + __kSize - 1) / __kSize}};
}

template <unsigned __kSize, unsigned __kParentSize, class __Grandparent>
thread_block_tile<__kSize, thread_block_tile<__kParentSize, __Grandparent>> tiled_partition(
    const thread_block_tile<__kParentSize, __Grandparent>& __parent) {
  static_assert(__kSize < __kParentSize, "a tile must be smaller than the one that it is part of");
  return {{__parent.thread_rank() / __kSize, __kParentSize / __kSize}};
}

inline thread_block_tile<1> this_thread() { return {{0, 1}}; }

}  // namespace cooperative_groups
