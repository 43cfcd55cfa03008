#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

namespace offload::host {

// Deals a launch's blocks to native threads, in long runs. Once a block has been seen to spin, they go one at
// a time and in order, as a GPU starts them, since it may be waiting for any other.
class BlockDealer {
 public:
  // One thread's share. Its owner runs the block `next - 1`.
  struct Hand {
    uint64_t next = 0;
    uint64_t end = 0;
    bool is_seated = false;
    uint64_t last_spin = 0;
  };

  // With no `threads`, each takes one block and no more.
  BlockDealer(uint64_t blocks, unsigned threads, unsigned most_threads);

  // Takes back what is left in the hand, and fills it. False if its thread is no longer needed.
  bool Deal(Hand& hand);
  // Notes that the hand's block is spinning. Returns how many more threads to start.
  unsigned Spin(Hand& hand);
  bool has_spun() const { return has_spun_.load(std::memory_order_relaxed); }

 private:
  void TakeBack(Hand& hand);
  void NoteProgress();

  const unsigned threads_;
  const unsigned most_threads_;
  std::mutex mutex_;
  // The ends of runs, by their starts.
  std::map<uint64_t, uint64_t> unstarted_;
  uint64_t unstarted_count_;
  unsigned seated_ = 0;
  std::atomic<bool> has_spun_ = false;
  // A period lasts until a block starts or ends.
  uint64_t period_ = 1;
  std::chrono::steady_clock::time_point period_start_;
  unsigned spinning_ = 0;
};

}  // namespace offload::host
