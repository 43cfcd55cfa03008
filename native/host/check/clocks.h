// Which accesses are known to precede which. A thread's clock advances whenever it synchronises, so it is
// enough to know, for another thread, the clock before which all that it did has been seen.
//
// A fence publishes all that its thread has seen, and a thread sees all that is published once it has read
// anything atomically or through `volatile`. To pair each flag with its fence would take a vector of clocks
// for each flag, and time that is quadratic in the threads.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "host/check/finding.h"

namespace offload::host {

using Clock = uint32_t;

// What the fences of a block's threads have published.
struct Published {
  // For all of its threads, and then for each.
  Clock floor = 0;
  std::vector<Clock> threads;

  // An atomic or volatile access that follows a fence may be its flag, which is seen with it.
  bool Has(unsigned thread, Clock clock, bool may_be_flag) const;
};

// What a launch's blocks share.
class GridClocks {
  friend class BlockClocks;

  std::mutex mutex_;
  std::unordered_map<uint64_t, Published> published_;
  // The highest clock at a barrier. A block may reach the next one before another has left the last.
  Clock at_barrier_[2] = {};
};

class BlockClocks {
 public:
  BlockClocks(GridClocks& grid, unsigned threads) : grid_(grid), threads_(threads) {}

  void Start(uint64_t block);
  // Every access of the block with a lower clock precedes its last barrier.
  Clock floor() const { return floor_; }
  Clock Of(unsigned thread) const { return is_level() ? floor_ : std::max(floor_, own_[thread]); }
  // Whether every thread's clock is the floor.
  bool is_level() const { return highest_ == floor_; }
  bool has_fence() const { return !published_.threads.empty(); }

  // Whether `thread` has seen what another thread did at `clock`.
  bool HasSeen(unsigned thread, uint64_t other_block, unsigned other, Clock clock, bool may_be_flag) const;

  // Whether two lanes have been in any warp operation since.
  bool HasMet(unsigned thread, unsigned other, Clock clock) const {
    return !met_.empty() && clock < met_[thread][other % abi::kWarpSize];
  }

  void Acquire(unsigned thread) { acquired_[thread / abi::kWarpSize] |= 1u << thread % abi::kWarpSize; }
  void Fence(unsigned thread, bool is_for_grid);
  // With `is_ordered` false, the lanes share only what they have acquired, as by passing on a flag.
  void Meet(unsigned warp, unsigned lanes, bool is_ordered);
  void PassBarrier();
  void ReachGridBarrier();
  void PassGridBarrier();

 private:
  using Lanes = std::array<Clock, abi::kWarpSize>;

  void Advance(unsigned thread);
  void Join(std::vector<Lanes>& clocks, unsigned first, unsigned lanes) const;
  void Publish(unsigned thread, Published& published) const;

  GridClocks& grid_;
  const unsigned threads_;
  uint64_t block_ = 0;
  Clock floor_ = 1, highest_ = 1, grid_floor_ = 0;
  unsigned grid_barriers_ = 0;
  // By thread, and empty until they are needed: its clock, and what it has seen and met of its warp's lanes.
  std::vector<Clock> own_;
  std::vector<Lanes> seen_, met_;
  Published published_;
  std::array<unsigned, abi::kMostThreads / abi::kWarpSize> acquired_{};
};

}  // namespace offload::host
