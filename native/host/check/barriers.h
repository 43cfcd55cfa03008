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

  explicit BarrierWatch(unsigned threads) : threads_(threads) {}

  void StartBlock();
  // `base` is the frame that calls the kernel.
  void StartThread(unsigned thread, const abi::Frame* base) {
    Thread& self = threads_[thread];
    self.base = base;
    self.last_write = self.writes = 0;
  }

  void NoteWrite(unsigned thread, const abi::Frame* frame) {
    Thread& self = threads_[thread];
    uint64_t write = uintptr_t(self.site = frame->site);
    while ((frame = frame->caller)->caller < self.base) write = write * kOdd + uintptr_t(frame->site);
    self.last_write = write;
    self.writes |= BitOf(write);
  }

  bool has_waiter() const { return waiting_ != 0; }
  const Finding::Side& waiter() const { return waiter_; }
  void SetWaiter(const Finding::Side& side, const char* file, unsigned line);
  // False if the first waiter is at another barrier.
  bool Reach(unsigned thread, const char* file, unsigned line);
  // Every thread is waiting or has ended.
  std::optional<Skip> Pass();

 private:
  static constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;

  struct Thread {
    const abi::Frame* base = nullptr;
    const char* site = nullptr;
    // A hash of the calls that led to it, or 0 if there has been none since the last barrier.
    uint64_t last_write = 0;
    // A Bloom filter of such hashes.
    uint64_t writes = 0;
    bool is_waiting = false;
  };

  static uint64_t BitOf(uint64_t write) { return uint64_t{1} << (write * kOdd >> 58); }

  std::vector<Thread> threads_;
  unsigned waiting_ = 0;
  Finding::Side waiter_;
  const char* file_ = nullptr;
  unsigned line_ = 0;
  uint64_t writes_before_barriers_ = 0;
  std::vector<Skip> skips_;
};

}  // namespace offload::host
