// Grids, blocks, and groups within a warp whose size is known only at run time.
#pragma once
#pragma GCC system_header

namespace cooperative_groups {

using __site = __gpu_offload::Site;

class thread_block {
 public:
  struct arrival_token {};
  static void sync(__site __at = {}) { __syncthreads(__at); }
  static arrival_token barrier_arrive() { return {}; }
  static void barrier_wait(arrival_token&&) { sync(); }
  static unsigned thread_rank() { return __gpu_offload::ThreadRank(); }
  static unsigned num_threads() { return __gpu_offload::BlockSize(); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  // Each member is read, as each of `blockIdx` is. Otherwise a kernel would seem to ignore its block's size.
  static dim3 dim_threads() { return {blockDim.x, blockDim.y, blockDim.z}; }
  static dim3 group_dim() { return dim_threads(); }
};

class grid_group {
 public:
  using arrival_token = unsigned;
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
  static dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }
  static bool is_valid() { return true; }
  static void sync(__site __at = {}) { __gpu_offload::WaitForGrid(__at); }
  // CUDA's also waits for the block here.
  static arrival_token barrier_arrive() { return __syncthreads(), 0; }
  static void barrier_wait(arrival_token&&, __site __at = {}) { sync(__at); }
};

// Some lanes of one warp, ranked in order.
class __lane_group {
 public:
  unsigned thread_rank() const { return __popc(__mask & ((1u << __gpu_offload::Lane()) - 1)); }
  unsigned num_threads() const { return __popc(__mask); }
  unsigned size() const { return num_threads(); }
  unsigned meta_group_rank() const { return __meta_rank; }
  unsigned meta_group_size() const { return __meta_size; }
  void sync(__site __at = {}) const { __syncwarp(__mask, __at); }
  int any(int __vote, __site __at = {}) const { return __any_sync(__mask, __vote, __at); }
  int all(int __vote, __site __at = {}) const { return __ballot_sync(__mask, __vote, __at) == __mask; }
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

  unsigned __mask, __meta_rank, __meta_size;

 protected:
  // A warp exchanges a word at a time.
  template <class __T, class __Shuffle>
  static __T __by_words(__T __value, __Shuffle __shuffle) {
    static_assert(__is_trivially_copyable(__T) && sizeof(__T) <= 32,
                  "a group shuffles only trivially copyable types of up to 32 bytes");
    unsigned long long __words[(sizeof(__T) + 7) / 8] = {};
    __builtin_memcpy(__words, &__value, sizeof(__T));
    for (auto& __word : __words) __word = __shuffle(__word);
    __builtin_memcpy(&__value, __words, sizeof(__T));
    return __value;
  }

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
    const unsigned __lane = __fns(__mask, 0, 1 + (__rank < size() ? __rank : thread_rank()));
    return __by_words(__value, [&](auto __word) { return __shfl_sync(__mask, __word, __lane, 32, __at); });
  }
};

class coalesced_group : public __lane_group {
 public:
  explicit coalesced_group(const __lane_group& __lanes) : __lane_group(__lanes) {}
};

// As a GPU does, it traps for a size that is not a power of two up to 32.
inline coalesced_group __split(const __lane_group& __parent, unsigned __size, __site __at) {
  if (__size > 32 || __popc(__size) != 1) __trap(__at);
  if (__parent.size() <= __size) return coalesced_group(__parent);
  const unsigned __index = __parent.thread_rank() / __size;
  unsigned __lanes = 0, __rank = 0;
  for (unsigned __rest = __parent.__mask; __rest != 0; __rest &= __rest - 1)
    if (__rank++ / __size == __index) __lanes |= __rest & -__rest;
  return coalesced_group({__lanes, __index, (__parent.size() + __size - 1) / __size});
}

// A group of any kind, chosen at run time. Grids have none: a launch must know whether it has their barrier.
class thread_group {
 public:
  thread_group(const thread_block&) : __lanes{} {}
  thread_group(const __lane_group& __group) : __lanes(__group) {}
  template <class __Never = void>
  thread_group(const grid_group&) {
    static_assert(sizeof(__Never*) == 0, "the host device does not support a grid_group as a thread_group");
  }
  unsigned long long thread_rank() const {
    return __lanes.__mask ? __lanes.thread_rank() : thread_block::thread_rank();
  }
  unsigned long long num_threads() const { return __lanes.__mask ? __lanes.size() : thread_block::size(); }
  unsigned long long size() const { return num_threads(); }
  void sync(__site __at = {}) const { __lanes.__mask ? __lanes.sync(__at) : thread_block::sync(__at); }

  __lane_group __lanes;
};

inline thread_group tiled_partition(const thread_group& __parent, unsigned __size, __site __at = {}) {
  if (__parent.__lanes.__mask) return __split(__parent.__lanes, __size, __at);
  const unsigned __in_warp = min(thread_block::size() - thread_block::thread_rank() / 32 * 32, 32u);
  return __split({~0u >> (32 - __in_warp)}, __size, __at);
}
inline coalesced_group tiled_partition(const coalesced_group& __parent, unsigned __size, __site __at = {}) {
  return __split(__parent, __size, __at);
}

inline coalesced_group binary_partition(const __lane_group& __parent, bool __side, __site __at = {}) {
  const unsigned __lanes = __match_any_sync(__parent.__mask, int(__side), __at);
  const bool __is_split = __lanes != __parent.__mask;
  return coalesced_group({__lanes, __is_split && __side, 1u + __is_split});
}

inline coalesced_group labeled_partition(const __lane_group& __parent, bool __label, __site __at = {}) {
  return binary_partition(__parent, __label, __at);
}

// The parts are ranked by their first lanes.
template <class __Label>
coalesced_group labeled_partition(const __lane_group& __parent, __Label __label, __site __at = {}) {
  static_assert(!__gpu_offload::kIsReal<__Label>, "a label must be an integer or a pointer");
  const unsigned __lanes = __match_any_sync(__parent.__mask, (unsigned long long)__label, __at);
  const unsigned __first = __lanes & -__lanes;
  const unsigned __firsts = __ballot_sync(__parent.__mask, __first == 1u << __gpu_offload::Lane(), __at);
  return coalesced_group({__lanes, unsigned(__popc(__firsts & (__first - 1))), unsigned(__popc(__firsts))});
}

// GPUs before the A100 need this memory for tiles of several warps.
template <unsigned __kMostThreads = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned __kMostThreads>
thread_block this_thread_block(block_tile_memory<__kMostThreads>&) {
  return {};
}
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return coalesced_group({__activemask(), 0, 1}); }

}  // namespace cooperative_groups
