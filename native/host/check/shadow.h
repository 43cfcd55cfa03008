// The accesses that one launch has made to each word.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "host/check/finding.h"
#include "host/check/written.h"

namespace offload::host {

// One access, or 0 for none. From the top it has the thread's clock, the block, the thread, the site, the
// kind of access and the bytes. Being one word, it cannot be torn by another native thread.
using Record = uint64_t;

// The widths of a record's fields follow from the launch, and the clock has what is left.
class RecordLayout {
 public:
  static constexpr unsigned kAccessShift = 4;
  static constexpr unsigned kSiteShift = 7;
  static constexpr Record kWrites = 1 << kAccessShift;

  RecordLayout(uint64_t code_bytes, unsigned threads, uint64_t blocks);

  static constexpr Record Of(abi::Access access) { return Record(unsigned(access) % 8) << kAccessShift; }
  static abi::Access AccessOf(Record record) { return abi::Access(record >> kAccessShift & 7); }

  // A clock that does not fit stops at the most, and its accesses then seem to precede every later barrier.
  Record Stamp(uint32_t clock, uint64_t block, unsigned thread) const {
    return std::min<Record>(clock, most_clock_) << clock_shift_ | (block << block_shift_ & block_bits) |
           OfThread(thread);
  }
  Record OfThread(unsigned thread) const { return Record(thread) << thread_shift_; }
  // A record is less than this if its clock is less than `clock`.
  Record Before(uint32_t clock) const { return clock > most_clock_ ? ~Record(0) : Stamp(clock, 0, 0); }

  uint32_t ClockOf(Record record) const { return record >> clock_shift_; }
  uint64_t BlockOf(Record record) const { return (record & block_bits) >> block_shift_; }
  unsigned ThreadOf(Record record) const { return (record & thread_bits & ~block_bits) >> thread_shift_; }
  uint32_t SiteOf(Record record) const { return (record & site_bits) >> kSiteShift; }

  // Those in which two records agree if they have the same site, thread, warp or block.
  Record site_bits, thread_bits, warp_bits, block_bits;

 private:
  unsigned thread_shift_, block_shift_, clock_shift_;
  Record most_clock_;
};

// Any record is true evidence, so one that is overwritten can only hide a race, never invent one.
struct Cell {
  std::atomic<Record> write;
  // Reads and atomics, from threads as far apart as possible.
  std::atomic<Record> others[2];
};

constexpr size_t kPageWords = 1024;

// Pages outlast their launches, since the system is slow to supply new ones.
class PagePool {
 public:
  // Zeroed. Null when out of memory.
  Cell* Take();
  void GiveBack(Cell* page);
  void Clear();

 private:
  std::mutex mutex_;
  std::vector<Zeros<Cell>> pages_;
};

// The cells of some memory, made a page at a time.
class Shadow {
 public:
  Shadow(PagePool& pool, size_t bytes);
  ~Shadow();
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  const std::atomic<Cell*>* pages() const { return pages_.data(); }
  // False when out of memory.
  bool MakePage(size_t index);
  void Clear(size_t offset, size_t bytes);

 private:
  size_t WordsOf(size_t page) const { return std::min(kPageWords, words_ - page * kPageWords); }
  void Drop(size_t index, Cell* page);

  PagePool& pool_;
  const size_t words_;
  std::vector<std::atomic<Cell*>> pages_;
};

}  // namespace offload::host
