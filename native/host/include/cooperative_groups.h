// Grids, blocks, and groups within a warp. Users' macros precede this file, so template parameters are
// reserved names.
#pragma once
#pragma GCC system_header

namespace cooperative_groups {

class thread_block {
 public:
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return __gpu_offload::ThreadRank(); }
  static unsigned num_threads() { return __gpu_offload::BlockSize(); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

class grid_group {
 public:
  static unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
  }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static bool is_valid() { return true; }
  static void sync(__gpu_offload::Site __at = {}) { __gpu_offload::WaitForGrid(__at); }
};

// Some lanes of one warp, ranked in order.
class coalesced_group {
  using __site = __gpu_offload::Site;

 public:
  explicit coalesced_group(unsigned __lanes, unsigned __index = 0, unsigned __siblings = 1)
      : __mask(__lanes), __meta_rank(__index), __meta_size(__siblings) {}

  unsigned thread_rank() const { return __popc(__mask & ((1u << __gpu_offload::Lane()) - 1)); }
  unsigned num_threads() const { return __popc(__mask); }
  unsigned size() const { return num_threads(); }
  unsigned meta_group_rank() const { return __meta_rank; }
  unsigned meta_group_size() const { return __meta_size; }
  void sync(__site __at = {}) const { __syncwarp(__mask, __at); }
  int any(int __vote, __site __at = {}) const { return __any_sync(__mask, __vote, __at); }
  int all(int __vote, __site __at = {}) const { return __all_sync(__mask, __vote, __at); }
  unsigned ballot(int __vote, __site __at = {}) const { return __ranks(__ballot_sync(__mask, __vote, __at)); }

  template <class __T>
  unsigned match_any(__T __value, __site __at = {}) const {
    return __ranks(__match_any_sync(__mask, __value, __at));
  }
  template <class __T>
  unsigned match_all(__T __value, int& __agreed, __site __at = {}) const {
    return __ranks(__match_all_sync(__mask, __value, &__agreed, __at));
  }
  template <class __T>
  __T shfl(__T __value, unsigned __rank, __site __at = {}) const {
    return __read(__value, __rank % size(), __at);
  }
  template <class __T>
  __T shfl_up(__T __value, unsigned __by, __site __at = {}) const {
    return __read(__value, thread_rank() - __by, __at);
  }
  template <class __T>
  __T shfl_down(__T __value, unsigned __by, __site __at = {}) const {
    return __read(__value, thread_rank() + __by, __at);
  }
  template <class __T>
  __T shfl_xor(__T __value, unsigned __by, __site __at = {}) const {
    return __read(__value, thread_rank() ^ __by, __at);
  }

  unsigned __mask;

 private:
  unsigned __ranks(unsigned __lanes) const {
    unsigned __result = 0;
    for (unsigned __rest = __mask, __bit = 1; __rest != 0; __rest &= __rest - 1, __bit <<= 1)
      if (__lanes & __rest & -__rest) __result |= __bit;
    return __result;
  }

  // A rank outside the group gives the caller's own value.
  template <class __T>
  __T __read(__T __value, unsigned __rank, __site __at) const {
    unsigned __rest = __mask;
    for (__rank = __rank < size() ? __rank : thread_rank(); __rank != 0; --__rank) __rest &= __rest - 1;
    unsigned long long __words[(sizeof(__T) + 7) / 8] = {};
    __builtin_memcpy(__words, &__value, sizeof(__T));
    for (auto& __word : __words) __word = __shfl_sync(__mask, __word, __builtin_ctz(__rest), warpSize, __at);
    __builtin_memcpy(&__value, __words, sizeof(__T));
    return __value;
  }

  unsigned __meta_rank, __meta_size;
};

template <class __Parent>
coalesced_group tiled_partition(const __Parent& __parent, unsigned __size) {
  const unsigned __lanes = ~0u >> (warpSize - __size) << (__gpu_offload::Lane() & -__size);
  return coalesced_group(__lanes, __parent.thread_rank() / __size, (__parent.size() + __size - 1) / __size);
}

template <unsigned __kSize, class __Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(__kSize != 0 && __kSize <= warpSize && (__kSize & (__kSize - 1)) == 0,
                "the host device supports only tiles of 1, 2, 4, 8, 16 or 32 threads");

 public:
  thread_block_tile(const coalesced_group& __group) : coalesced_group(__group) {}
  static constexpr unsigned num_threads() { return __kSize; }
  static constexpr unsigned size() { return __kSize; }
};

// A block or a group within a warp, chosen at run time.
class thread_group {
 public:
  thread_group(const thread_block&) : __lanes(0) {}
  thread_group(const coalesced_group& __group) : __lanes(__group) {}
  unsigned thread_rank() const {
    return __lanes.__mask ? __lanes.thread_rank() : thread_block::thread_rank();
  }
  unsigned num_threads() const { return __lanes.__mask ? __lanes.size() : thread_block::size(); }
  unsigned size() const { return num_threads(); }
  void sync(__gpu_offload::Site __at = {}) const {
    __lanes.__mask ? __lanes.sync(__at) : thread_block::sync();
  }

 private:
  coalesced_group __lanes;
};

template <unsigned __kSize, class __Parent>
thread_block_tile<__kSize, __Parent> tiled_partition(const __Parent& __parent) {
  return tiled_partition(__parent, __kSize);
}

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
inline coalesced_group coalesced_threads(__gpu_offload::Site __at = {}) {
  return coalesced_group(__activemask());
}

template <class __Group>
void sync(const __Group& __group) {
  __group.sync();
}

}  // namespace cooperative_groups
