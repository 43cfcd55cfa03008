#include "host/check/clocks.h"

#include <algorithm>

namespace offload::host {

namespace {

using abi::kWarpSize;

Clock After(Clock clock) { return clock + (clock != UINT32_MAX); }

void Raise(Clock& clock, Clock least) { clock = std::max(clock, least); }

}  // namespace

bool Published::Has(unsigned thread, Clock clock, bool may_be_flag) const {
  return !threads.empty() && (may_be_flag || clock < floor || clock < threads[thread]);
}

void BlockClocks::Start(uint64_t block) {
  block_ = block;
  floor_ = highest_ = 1;
  grid_floor_ = grid_barriers_ = published_.floor = 0;
  own_.clear();
  seen_.clear();
  met_.clear();
  published_.threads.clear();
  acquired_ = {};
}

bool BlockClocks::HasSeen(unsigned thread, uint64_t other_block, unsigned other, Clock clock,
                          bool may_be_flag) const {
  const bool has_acquired = acquired_[thread / kWarpSize] >> thread % kWarpSize & 1;
  if (other_block == block_) {
    if (other == thread || clock < floor_) return true;
    if (other / kWarpSize == thread / kWarpSize && !seen_.empty() && clock < seen_[thread][other % kWarpSize])
      return true;
    return has_acquired && published_.Has(other, clock, may_be_flag);
  }
  if (clock < grid_floor_) return true;
  if (!has_acquired) return false;
  std::lock_guard lock(grid_.mutex_);
  const auto entry = grid_.published_.find(other_block);
  return entry != grid_.published_.end() && entry->second.Has(other, clock, may_be_flag);
}

void BlockClocks::Advance(unsigned thread) {
  own_.resize(threads_);
  own_[thread] = After(Of(thread));
  Raise(highest_, own_[thread]);
}

void BlockClocks::Publish(unsigned thread, Published& published) const {
  published.threads.resize(threads_);
  Raise(published.floor, floor_);
  Raise(published.threads[thread], own_[thread]);
  const unsigned first = thread - thread % kWarpSize;
  for (unsigned lane = 0; !seen_.empty() && lane < kWarpSize && first + lane < threads_; ++lane)
    Raise(published.threads[first + lane], seen_[thread][lane]);
}

void BlockClocks::Fence(unsigned thread, bool is_for_grid) {
  Advance(thread);
  Publish(thread, published_);
  if (!is_for_grid) return;
  std::lock_guard lock(grid_.mutex_);
  Publish(thread, grid_.published_[block_]);
}

void BlockClocks::Join(std::vector<Lanes>& clocks, unsigned first, unsigned lanes) const {
  clocks.resize(threads_);
  Lanes all{};
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    const unsigned lane = __builtin_ctz(rest);
    if (lanes != ~0u)
      for (unsigned other = 0; other < kWarpSize; ++other) Raise(all[other], clocks[first + lane][other]);
    all[lane] = own_[first + lane];
  }
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) clocks[first + __builtin_ctz(rest)] = all;
}

void BlockClocks::Meet(unsigned warp, unsigned lanes, bool is_ordered) {
  if (acquired_[warp] & lanes) acquired_[warp] |= lanes;
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) Advance(warp * kWarpSize + __builtin_ctz(rest));
  Join(met_, warp * kWarpSize, lanes);
  if (is_ordered) Join(seen_, warp * kWarpSize, lanes);
}

void BlockClocks::PassBarrier() {
  floor_ = highest_ = After(highest_);
  if (std::any_of(acquired_.begin(), acquired_.end(), [](unsigned lanes) { return lanes != 0; }))
    acquired_.fill(~0u);
}

void BlockClocks::ReachGridBarrier() {
  std::lock_guard lock(grid_.mutex_);
  Raise(grid_.at_barrier_[grid_barriers_ % 2], highest_);
}

void BlockClocks::PassGridBarrier() {
  std::lock_guard lock(grid_.mutex_);
  grid_floor_ = floor_ = highest_ = After(grid_.at_barrier_[grid_barriers_++ % 2]);
}

}  // namespace offload::host
