#pragma once

#include <optional>
#include <vector>

#include "host/check/finding.h"

namespace offload::host {

// Finds a block's divergent barriers. A thread may return before a barrier, so one that ends while others
// wait has skipped it only if its last write is one that they make after it.
class BarrierWatch {
 public:
  // A thread that ended, and the first that waited meanwhile.
  struct Skip {
    uint64_t write;
    unsigned thread;
    const char* site;
    Finding::Side waiter;
  };

  explicit BarrierWatch(unsigned threads) : trails_(threads), is_waiting_(threads) {}

  void StartBlock();
  // By thread.
  abi::Trail* trails() { return trails_.data(); }

  bool has_waiter() const { return waiting_ != 0; }
  const Finding::Side& waiter() const { return waiter_; }
  void SetWaiter(const Finding::Side& side, const char* file, unsigned line);
  // False if the first waiter is at another barrier.
  bool Reach(unsigned thread, const char* file, unsigned line);
  // Every thread is waiting or has ended.
  std::optional<Skip> Pass();

 private:
  std::vector<abi::Trail> trails_;
  std::vector<char> is_waiting_;
  unsigned waiting_ = 0;
  Finding::Side waiter_;
  const char* file_ = nullptr;
  unsigned line_ = 0;
  uint64_t writes_before_barriers_ = 0;
  std::vector<Skip> skips_;
};

}  // namespace offload::host
