// The accesses that one launch has made to each word.
#pragma once

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "host/check/finding.h"
#include "host/check/written.h"

namespace offload::host {

using abi::Atomic;
using abi::Cell;
using abi::kAccessShift;
using abi::kSiteShift;
using abi::kWrites;
using abi::Page;
using abi::Record;

// The widths of a record's fields follow from the launch, and the clock has what is left.
class RecordLayout {
 public:
  RecordLayout(uint64_t code_bytes, unsigned threads, uint64_t blocks);

  static constexpr Record Of(abi::Access access) { return Record(unsigned(access) % 8) << kAccessShift; }
  static abi::Access AccessOf(Record record) { return abi::Access(record >> kAccessShift & 7); }

  // A clock that does not fit stops at the most, and its accesses then seem to precede every later barrier.
  Record Stamp(uint32_t clock, uint64_t block, unsigned thread) const {
    return std::min<Record>(clock, most_clock_) << clock_shift_ | (block << block_shift_ & block_bits) |
           Record(thread) << thread_shift_;
  }
  // A record is less than this if its clock is less than `clock`.
  Record Before(uint32_t clock) const { return clock > most_clock_ ? ~Record(0) : Stamp(clock, 0, 0); }

  unsigned thread_shift() const { return thread_shift_; }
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

constexpr size_t kPageWords = 1024;

// Arrays for whole pages outlast their launches, since the system is slow to supply new ones.
template <class T>
class Pool {
 public:
  // Zeroed. Null when out of memory.
  T* Take(size_t count) {
    std::unique_lock lock(mutex_);
    if (count != kPageWords || spare_.empty()) return lock.unlock(), MakeZeros<T>(count).release();
    T* array = spare_.back().release();
    spare_.pop_back();
    lock.unlock();
    std::memset(static_cast<void*>(array), 0, count * sizeof(T));
    return array;
  }

  void GiveBack(T* array, size_t count) {
    if (array == nullptr || count != kPageWords) return std::free(array);
    std::lock_guard lock(mutex_);
    spare_.emplace_back(array);
  }

  void Clear() {
    std::lock_guard lock(mutex_);
    spare_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<Zeros<T>> spare_;
};

struct PagePool {
  Pool<Atomic<Record>> records;
  Pool<Cell> cells;
};

// The records of some memory, made a page at a time.
class Shadow {
 public:
  Shadow(PagePool& pool, size_t bytes);
  ~Shadow();
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  const Page* pages() const { return pages_.data(); }
  // Both are false when out of memory.
  bool MakeRecords(size_t page);
  bool MakeCells(size_t page);
  void Clear(size_t offset, size_t bytes);

 private:
  size_t WordsOf(size_t page) const { return std::min(kPageWords, words_ - page * kPageWords); }

  PagePool& pool_;
  const size_t words_;
  std::vector<Page> pages_;
};

}  // namespace offload::host
