// The checker's records, and its usual case: a plain access to a whole word, which conflicts with nothing. A
// call costs as much as that does, so a module's hooks inline it. The addon includes this too.
#pragma once

// Only where the hooks need it is this code kept from being instrumented itself.
#ifdef __GPU_OFFLOAD_CHECKED__
#define __GPU_OFFLOAD_USUAL [[gnu::always_inline, gnu::no_sanitize_thread]]
#else
#define __GPU_OFFLOAD_USUAL [[gnu::always_inline]]
#endif
#define __GPU_OFFLOAD_RARELY(condition) __builtin_expect(condition, false)

namespace __gpu_offload {

// How a stack frame starts, on x86-64 and AArch64 alike.
struct Frame {
  const Frame* caller;
  const char* site;
};

// One access, or 0 for none. From the top it has the thread's clock, the block, the thread, the site, the
// kind of access and the bytes. Being one word, it cannot be torn by another native thread.
using Record = unsigned long;

constexpr unsigned long kWordBytes = 4;
// A set of a word's bytes.
constexpr unsigned kWholeWord = 0xf;
constexpr unsigned kAccessShift = 4, kSiteShift = 7;
constexpr Record kWrites = 1 << kAccessShift;

// What any native thread may use at any time.
template <class T>
struct Atomic {
  __GPU_OFFLOAD_USUAL T Load() const { return __atomic_load_n(&value, __ATOMIC_ACQUIRE); }
  __GPU_OFFLOAD_USUAL void Store(T given) { __atomic_store_n(&value, given, __ATOMIC_RELEASE); }

  T value;
};

// Any record is true evidence, so one that is overwritten can only hide a race, never invent one.
struct Cell {
  Atomic<Record> write;
  // Reads and atomics, from threads as far apart as possible.
  Atomic<Record> others[2];
};

// Most words of global memory are used by one thread, and one record then says all. A page has only those
// until some word of it needs a cell.
struct Page {
  Atomic<Atomic<Record>*> records;
  Atomic<Cell*> cells;
};

// The whole words of the page that a site used last.
struct alignas(64) Window {
  // The rotation sends a misaligned address far away.
  __GPU_OFFLOAD_USUAL bool Holds(unsigned long address) const {
    return ((address - start) >> 2 | (address - start) << 62) < words;
  }

  unsigned long start, words;
  // The page's arrays, less the address of its first word times their strides. `written` is 0 if all is.
  unsigned long shadow, written;
  // Null if accesses are not followed.
  const Page* page;
  bool has_cells;
  // False where it takes more to tell that an unwritten word may be used.
  bool is_allocated;
};

// What a thread has written since the last barrier. A write is known by a hash of the calls that led to it.
struct Trail {
  static constexpr unsigned long kOdd = 0x9e3779b97f4a7c15;

  __GPU_OFFLOAD_USUAL static unsigned long BitOf(unsigned long write) { return 1ul << (write * kOdd >> 58); }

  __GPU_OFFLOAD_USUAL void Add(const Frame* frame) {
    unsigned long write = (unsigned long)(site = frame->site);
    while (__GPU_OFFLOAD_RARELY((frame = frame->caller)->caller < base))
      write = write * kOdd + (unsigned long)frame->site;
    last = write;
    all |= BitOf(write);
  }

  // The frame that called the kernel.
  const Frame* base;
  // Of the last, which is 0 if there is none.
  const char* site;
  unsigned long last;
  // A Bloom filter.
  unsigned long all;
};

class Recorder {
 public:
  // Each is false if there is more to do.
  __GPU_OFFLOAD_USUAL bool TrySwitch(unsigned rank) {
    thread_ = rank;
    stamp_ = level_stamp_ | Record(rank) << thread_shift_;
    last_atomic_ = 0;
    writing_->Store(0);
    return is_settled_;
  }

  __GPU_OFFLOAD_USUAL bool TryRead(unsigned long address, const Frame* frame) {
    const Window& window = windows_[SlotOf(frame)];
    if (__GPU_OFFLOAD_RARELY(!window.Holds(address))) return false;
    if (__GPU_OFFLOAD_RARELY(window.page == nullptr)) return true;
    if (__GPU_OFFLOAD_RARELY(window.written != 0) &&
        At<Atomic<unsigned char>>(window.written, address).Load() != kWholeWord)
      return false;
    const Record mine = RecordAt(frame) | kWholeWord;
    if (!__GPU_OFFLOAD_RARELY(window.has_cells)) return TryRecord(window, address, mine);
    Cell& cell = At<Cell>(window.shadow, address);
    const Record first = cell.others[0].Load(), second = cell.others[1].Load();
    if (((first | second) & kWrites) != 0 || !IsPast(cell.write.Load())) return false;
    if (IsPast(first))
      cell.others[0].Store(mine);
    else if (Supersedes(mine, first, second))
      cell.others[1].Store(mine);
    return true;
  }

  __GPU_OFFLOAD_USUAL bool TryWrite(unsigned long address, const Frame* frame) {
    const Window& window = windows_[SlotOf(frame)];
    if (__GPU_OFFLOAD_RARELY(!window.Holds(address))) return false;
    if (__GPU_OFFLOAD_RARELY(window.page == nullptr)) return true;
    if (__GPU_OFFLOAD_RARELY(window.written != 0)) {
      auto& written = At<Atomic<unsigned char>>(window.written, address);
      if (written.Load() != kWholeWord) {
        if (!window.is_allocated) return false;
        written.Store(kWholeWord);
      }
    }
    writing_->Store(address);
    trails_[thread_].Add(frame);
    const Record mine = RecordAt(frame) | kWrites | kWholeWord;
    if (!__GPU_OFFLOAD_RARELY(window.has_cells)) return TryRecord(window, address, mine);
    Cell& cell = At<Cell>(window.shadow, address);
    if (!IsPast(cell)) return false;
    cell.write.Store(mine);
    return true;
  }

  // `base` is the frame that calls the kernel.
  __GPU_OFFLOAD_USUAL void StartTrail(unsigned rank, const Frame* base) {
    trails_[rank] = {base, nullptr, 0, 0};
  }

 protected:
  static constexpr unsigned kWindows = 256;

  template <class T>
  __GPU_OFFLOAD_USUAL static T& At(unsigned long array, unsigned long address) {
    return *(T*)(array + address / kWordBytes * sizeof(T));
  }

  __GPU_OFFLOAD_USUAL static unsigned SlotOf(const Frame* frame) {
    return (unsigned long)frame->site / 4 % kWindows;
  }

  __GPU_OFFLOAD_USUAL Record RecordAt(const Frame* frame) const {
    return stamp_ | ((unsigned long)frame->site - code_) << kSiteShift;
  }

  // True only if it is empty, the current thread's own, or from before the block's last barrier.
  __GPU_OFFLOAD_USUAL bool IsPast(Record record) const {
    return record == 0 || ((record ^ stamp_) & (record < floor_ ? block_bits_ : thread_bits_)) == 0;
  }

  __GPU_OFFLOAD_USUAL bool IsPast(const Cell& cell) const {
    return IsPast(cell.write.Load()) && IsPast(cell.others[0].Load()) && IsPast(cell.others[1].Load());
  }

  // Whether a record should replace the second of two. Once those are from different blocks they stay, so
  // that cores which only read the same data do not write to the same cell.
  __GPU_OFFLOAD_USUAL bool Supersedes(Record mine, Record first, Record second) const {
    if (second == 0) return true;
    if ((mine ^ second) & block_bits_) return ((first ^ second) & block_bits_) == 0;
    return ((first ^ mine) & warp_bits_) != 0 || ((first ^ second) & warp_bits_) == 0;
  }

  // A thread's write stands for its reads too, until its clock moves on.
  __GPU_OFFLOAD_USUAL bool TryRecord(Atomic<Record>& record, Record mine) {
    const Record last = record.Load();
    if (__GPU_OFFLOAD_RARELY((last ^ mine) & (last == 0 ? 0 : thread_bits_))) return false;
    if (__GPU_OFFLOAD_RARELY(last & ~mine & kWrites)) return (last ^ mine) >> thread_shift_ == 0;
    record.Store(mine);
    return true;
  }

  __GPU_OFFLOAD_USUAL bool TryRecord(const Window& window, unsigned long address, Record mine) {
    return !__GPU_OFFLOAD_RARELY(window.page->cells.Load() != nullptr) &&
           TryRecord(At<Atomic<Record>>(window.shadow, address), mine);
  }

  // The current thread's part of a record, and that of thread 0 just after the last barrier.
  Record stamp_ = 0, level_stamp_ = 0;
  // The least record that may follow that barrier.
  Record floor_ = 0;
  // The bits in which two records agree if they are of the same thread, warp or block.
  Record thread_bits_ = 0, warp_bits_ = 0, block_bits_ = 0;
  unsigned thread_shift_ = 0, thread_ = 0;
  unsigned long code_ = 0, last_atomic_ = 0;
  // Every thread has the same clock, and no finding waits for the current thread to stop.
  bool is_settled_ = true;
  // A write that has been recorded, and perhaps not yet made.
  Atomic<unsigned long>* writing_ = nullptr;
  Trail* trails_ = nullptr;
  Window windows_[kWindows] = {};
};

}  // namespace __gpu_offload
