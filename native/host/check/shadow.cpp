#include "host/check/shadow.h"

namespace offload::host {

namespace {

constexpr unsigned kLeastClockBits = 4;

unsigned BitsFor(uint64_t count) { return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1); }

Record BitsBetween(unsigned low, unsigned high) { return (Record(1) << high) - (Record(1) << low); }

template <class T>
bool Publish(Atomic<T*>& slot, T* array, Pool<T>& pool, size_t count) {
  if (!__sync_bool_compare_and_swap(&slot.value, nullptr, array)) pool.GiveBack(array, count);
  return slot.Load() != nullptr;
}

template <class T>
void Zero(T* array, size_t first, size_t count) {
  if (array != nullptr) std::memset(static_cast<void*>(array + first), 0, count * sizeof(T));
}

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

Shadow::Shadow(PagePool& pool, size_t bytes)
    : pool_(pool),
      words_((bytes + kWordBytes - 1) / kWordBytes),
      pages_((words_ + kPageWords - 1) / kPageWords) {}

Shadow::~Shadow() {
  for (size_t page = 0; page < pages_.size(); ++page) {
    pool_.records.GiveBack(pages_[page].records.Load(), WordsOf(page));
    pool_.cells.GiveBack(pages_[page].cells.Load(), WordsOf(page));
  }
}

bool Shadow::MakeRecords(size_t page) {
  return Publish(pages_[page].records, pool_.records.Take(WordsOf(page)), pool_.records, WordsOf(page));
}

// What another thread records meanwhile is lost.
bool Shadow::MakeCells(size_t page) {
  Cell* cells = pool_.cells.Take(WordsOf(page));
  const Atomic<Record>* records = pages_[page].records.Load();
  for (size_t word = 0; cells != nullptr && records != nullptr && word < WordsOf(page); ++word) {
    const Record record = records[word].Load();
    (record & kWrites ? cells[word].write : cells[word].others[0]).Store(record);
  }
  return Publish(pages_[page].cells, cells, pool_.cells, WordsOf(page));
}

void Shadow::Clear(size_t offset, size_t bytes) {
  const size_t end = (offset + bytes + kWordBytes - 1) / kWordBytes;
  for (size_t word = offset / kWordBytes; word < end;) {
    const size_t count = std::min(end - word, kPageWords - word % kPageWords);
    Zero(pages_[word / kPageWords].records.Load(), word % kPageWords, count);
    Zero(pages_[word / kPageWords].cells.Load(), word % kPageWords, count);
    word += count;
  }
}

}  // namespace offload::host
