#include "host/check/barriers.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace offload::host {

void BarrierWatch::StartBlock() {
  writes_before_barriers_ = 0;
  skips_.clear();
}

void BarrierWatch::SetWaiter(const Finding::Side& side, const char* file, unsigned line) {
  waiter_ = side;
  file_ = file;
  line_ = line;
}

bool BarrierWatch::Reach(unsigned thread, const char* file, unsigned line) {
  is_waiting_[thread] = true;
  writes_before_barriers_ |= trails_[thread].all;
  ++waiting_;
  return line == line_ && (file == file_ || std::strcmp(file, file_) == 0);
}

std::optional<BarrierWatch::Skip> BarrierWatch::Pass() {
  const bool has_waiters = std::exchange(waiting_, 0) != 0;
  if (!has_waiters && skips_.empty()) return std::nullopt;
  const size_t earlier = skips_.size();
  for (unsigned rank = 0; rank < trails_.size(); ++rank) {
    const uint64_t write = std::exchange(trails_[rank].last, 0);
    if (std::exchange(is_waiting_[rank], false) || write == 0) continue;
    const auto same =
        std::find_if(skips_.begin(), skips_.end(), [&](const Skip& skip) { return skip.write == write; });
    if (size_t(same - skips_.begin()) < earlier) return *same;
    if (has_waiters && same == skips_.end() && (writes_before_barriers_ & abi::Trail::BitOf(write)) == 0)
      skips_.push_back({write, rank, trails_[rank].site, waiter_});
  }
  return std::nullopt;
}

}  // namespace offload::host
