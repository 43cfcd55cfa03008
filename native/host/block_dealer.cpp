#include "host/block_dealer.h"

#include <algorithm>

namespace offload::host {

namespace {

// A thread takes this fraction of its share of what is left: long runs at first, and an even finish.
constexpr uint64_t kRunsPerShare = 8;
constexpr std::chrono::milliseconds kPatience{5};

}  // namespace

BlockDealer::BlockDealer(uint64_t blocks, unsigned threads, unsigned most_threads)
    : threads_(threads), most_threads_(most_threads), unstarted_{{0, blocks}}, unstarted_count_(blocks) {}

bool BlockDealer::Deal(Hand& hand) {
  std::lock_guard lock(mutex_);
  TakeBack(hand);
  if (has_spun_) NoteProgress();
  if (unstarted_count_ == 0 || (hand.is_seated && seated_ > threads_)) {
    seated_ -= hand.is_seated;
    return false;
  }
  seated_ += !hand.is_seated;
  hand.is_seated = true;
  auto run = unstarted_.extract(unstarted_.begin());
  const uint64_t share = has_spun_ || threads_ == 0 ? 1 : unstarted_count_ / (kRunsPerShare * threads_);
  hand.next = run.key();
  hand.end = run.key() += std::max<uint64_t>(1, share);
  unstarted_count_ -= hand.end - hand.next;
  if (run.key() < run.mapped()) unstarted_.insert(std::move(run));
  return true;
}

// Threads double while every running block spins and none ends.
unsigned BlockDealer::Spin(Hand& hand) {
  std::lock_guard lock(mutex_);
  TakeBack(hand);
  if (!has_spun_.exchange(true)) NoteProgress();
  spinning_ += hand.last_spin != period_;
  hand.last_spin = period_;
  if (spinning_ < seated_ || seated_ >= most_threads_ ||
      std::chrono::steady_clock::now() - period_start_ < kPatience)
    return 0;
  NoteProgress();
  return std::min<uint64_t>({unstarted_count_, seated_, most_threads_ - seated_});
}

void BlockDealer::TakeBack(Hand& hand) {
  if (hand.next == hand.end) return;
  unstarted_.emplace(hand.next, hand.end);
  unstarted_count_ += hand.end - hand.next;
  hand.end = hand.next;
}

void BlockDealer::NoteProgress() {
  ++period_;
  period_start_ = std::chrono::steady_clock::now();
  spinning_ = 0;
}

}  // namespace offload::host
