#include "host/check/shadow.h"

#include <cstring>

namespace offload::host {

namespace {

constexpr unsigned kLeastClockBits = 4;

unsigned BitsFor(uint64_t count) { return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1); }

Record BitsBetween(unsigned low, unsigned high) { return (Record(1) << high) - (Record(1) << low); }

}  // namespace

RecordLayout::RecordLayout(uint64_t code_bytes, unsigned threads, uint64_t blocks)
    : thread_shift_(kSiteShift + BitsFor(code_bytes)),
      block_shift_(thread_shift_ + BitsFor(std::max(threads, abi::kWarpSize))),
      clock_shift_(std::min(64 - kLeastClockBits, block_shift_ + BitsFor(blocks))),
      most_clock_(~Record(0) >> clock_shift_) {
  site_bits = BitsBetween(kSiteShift, thread_shift_);
  thread_bits = BitsBetween(thread_shift_, clock_shift_);
  warp_bits = BitsBetween(thread_shift_ + BitsFor(abi::kWarpSize), clock_shift_);
  block_bits = BitsBetween(block_shift_, clock_shift_);
}

Cell* PagePool::Take() {
  std::unique_lock lock(mutex_);
  if (pages_.empty()) {
    lock.unlock();
    return MakeZeros<Cell>(kPageWords).release();
  }
  Cell* page = pages_.back().release();
  pages_.pop_back();
  lock.unlock();
  std::memset(static_cast<void*>(page), 0, kPageWords * sizeof(Cell));
  return page;
}

void PagePool::GiveBack(Cell* page) {
  std::lock_guard lock(mutex_);
  pages_.emplace_back(page);
}

void PagePool::Clear() {
  std::lock_guard lock(mutex_);
  pages_.clear();
}

Shadow::Shadow(PagePool& pool, size_t bytes)
    : pool_(pool),
      words_((bytes + kWordBytes - 1) / kWordBytes),
      pages_((words_ + kPageWords - 1) / kPageWords) {}

Shadow::~Shadow() {
  for (size_t index = 0; index < pages_.size(); ++index)
    if (Cell* page = pages_[index].load(std::memory_order_relaxed)) Drop(index, page);
}

bool Shadow::MakePage(size_t index) {
  Cell* page = WordsOf(index) == kPageWords ? pool_.Take() : MakeZeros<Cell>(WordsOf(index)).release();
  Cell* none = nullptr;
  if (page != nullptr && !pages_[index].compare_exchange_strong(none, page)) Drop(index, page);
  return page != nullptr;
}

void Shadow::Clear(size_t offset, size_t bytes) {
  const size_t end = (offset + bytes + kWordBytes - 1) / kWordBytes;
  for (size_t word = offset / kWordBytes; word < end;) {
    const size_t count = std::min(end - word, kPageWords - word % kPageWords);
    if (Cell* page = pages_[word / kPageWords])
      std::memset(static_cast<void*>(page + word % kPageWords), 0, count * sizeof(Cell));
    word += count;
  }
}

void Shadow::Drop(size_t index, Cell* page) {
  if (WordsOf(index) == kPageWords)
    pool_.GiveBack(page);
  else
    std::free(page);
}

}  // namespace offload::host
