// Each access: its bounds, whether its bytes have been written, and its record.
#include "host/check/block_check.h"
#include "host/worker.h"

namespace offload::host {

namespace {

using abi::Access;
using Kind = Finding::Kind;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelease = std::memory_order_release;
constexpr Record kWrites = RecordLayout::kWrites;

// A kernel may loop for ever on what it has read.
constexpr unsigned kMostUninitialisedReads = 100'000;
// A compiler may copy a struct's padding by itself. That lies this near to a field, but for extreme
// alignments.
constexpr uintptr_t kPaddingWindow = 16;

bool Writes(Access access) { return unsigned(access) % 2 != 0; }

bool IsAtomic(Access access) { return (unsigned(access) & unsigned(Access::kAtomicLoad)) != 0; }

bool Reads(Access access) {
  return access != Access::kWrite && access != Access::kVolatileWrite && access != Access::kAtomicStore;
}

}  // namespace

inline const Region*& BlockCheck::SlotOf(const abi::Frame* frame) {
  return slots_[uintptr_t(frame->site) / 4 % kSiteSlots];
}

inline Record BlockCheck::RecordOf(Access access, const abi::Frame* frame) const {
  return stamp_ | (uintptr_t(frame->site) - code_) << RecordLayout::kSiteShift | RecordLayout::Of(access);
}

// True only if it is empty, the current thread's own, or from before the block's last barrier.
inline bool BlockCheck::IsPast(Record record) const {
  return record == 0 ||
         ((record ^ stamp_) & (record < floor_ ? layout_.block_bits : layout_.thread_bits)) == 0;
}

// Whether a record should replace the second of two. Once those are from different blocks they stay, so that
// cores which only read the same data do not write to the same cell.
inline bool BlockCheck::Supersedes(Record mine, Record first, Record second) const {
  if (second == 0) return true;
  if ((mine ^ second) & layout_.block_bits) return ((first ^ second) & layout_.block_bits) == 0;
  return ((first ^ mine) & layout_.warp_bits) != 0 || ((first ^ second) & layout_.warp_bits) == 0;
}

// These two take the usual cases for a whole word. False leaves it to Touch.
[[gnu::always_inline]] inline bool BlockCheck::TryRead(const Region& region, uintptr_t address,
                                                       const abi::Frame* frame) {
  const size_t word = (address - region.origin) / kWordBytes;
  Cell* page = region.pages[word / kPageWords].load(kAcquire);
  if (page == nullptr || (region.written_words && region.written_words[word].load(kRelaxed) != kWholeWord))
    return false;
  Cell& cell = page[word % kPageWords];
  const Record first = cell.others[0].load(kRelaxed), second = cell.others[1].load(kRelaxed);
  if (((first | second) & kWrites) != 0 || !IsPast(cell.write.load(kRelaxed))) return false;
  const Record mine = RecordOf(Access::kRead, frame) | kWholeWord;
  if (IsPast(first))
    cell.others[0].store(mine, kRelaxed);
  else if (Supersedes(mine, first, second))
    cell.others[1].store(mine, kRelaxed);
  return true;
}

[[gnu::always_inline]] inline bool BlockCheck::TryWrite(const Region& region, uintptr_t address,
                                                        const abi::Frame* frame) {
  const size_t word = (address - region.origin) / kWordBytes;
  Cell* page = region.pages[word / kPageWords].load(kAcquire);
  if (page == nullptr) return false;
  Cell& cell = page[word % kPageWords];
  if (!IsPast(cell.write.load(kRelaxed)) || !IsPast(cell.others[0].load(kRelaxed)) ||
      !IsPast(cell.others[1].load(kRelaxed)))
    return false;
  if (region.written_words && region.written_words[word].load(kRelaxed) != kWholeWord) {
    if (region.is_heap()) return false;
    region.written_words[word].store(kWholeWord, kRelaxed);
  }
  cell.write.store(RecordOf(Access::kWrite, frame) | kWholeWord, kRelease);
  return true;
}

void BlockCheck::ReadWord(const void* pointer, const abi::Frame* frame) {
  const uintptr_t address = uintptr_t(pointer);
  const Region& region = *SlotOf(frame);
  if (region.Holds(address, kWordBytes) &&
      (region.pages == nullptr || (address % kWordBytes == 0 && TryRead(region, address, frame))))
    return;
  Touch(pointer, kWordBytes, Access::kRead, frame);
}

void BlockCheck::WriteWord(const void* pointer, const abi::Frame* frame) {
  const uintptr_t address = uintptr_t(pointer);
  const Region& region = *SlotOf(frame);
  if (region.Holds(address, kWordBytes)) {
    if (region.pages == nullptr) return;
    writer_.address.store(address, kRelease);
    if (address % kWordBytes == 0 && TryWrite(region, address, frame))
      return barriers_.NoteWrite(thread_, frame);
  }
  Touch(pointer, kWordBytes, Access::kWrite, frame);
}

[[gnu::noinline]] void BlockCheck::Touch(const void* pointer, unsigned long bytes, Access access,
                                         const abi::Frame* frame) {
  if (bytes == 0) return;
  Attempt attempt = {uintptr_t(pointer), bytes, access, frame};
  const Region& region = RegionOf(attempt);
  // The barrier of a tile of several warps is a counter in the runtime's own memory.
  if (region.pages == nullptr) return IsAtomic(access) ? clocks_.Acquire(thread_) : void();
  // A struct's copy is announced as a write and then a read, before either is made.
  const bool is_plain_read = access == Access::kRead || access == Access::kCopy;
  if (!is_plain_read) SettleDoubts();
  if (Writes(access) && !IsAtomic(access)) writer_.address.store(attempt.address, kRelease);
  if (Writes(access)) barriers_.NoteWrite(thread_, frame);

  const uintptr_t start = attempt.address, end = start + attempt.bytes;
  const Record mine = RecordOf(access, frame);
  for (uintptr_t word = start - start % kWordBytes; word < end; word += kWordBytes) {
    Cell& cell = CellOf(region, word);
    const Record part = mine | BytesOfWord(word, start, end);
    if (!IsPast(cell.write.load(kAcquire)) || !IsPast(cell.others[0].load(kRelaxed)) ||
        !IsPast(cell.others[1].load(kRelaxed)))
      CheckConflicts(region, attempt, word, cell, part);
    Remember(cell, part);
  }
  if (region.written_words != nullptr) CheckWritten(region, attempt);

  if (!is_plain_read && Reads(access)) clocks_.Acquire(thread_);
  if (!IsAtomic(access)) return;
  const auto guess = guesses_.find(thread_);
  if (access == Access::kAtomicUpdate && guess != guesses_.end() && guess->second.address == start)
    OutsideKernel(), guesses_.erase(guess);
  last_atomic_ = start;
}

const Region* BlockCheck::FindRegion(uintptr_t address, size_t bytes) {
  if (!regions_.IsOnStack(uintptr_t(__builtin_frame_address(0))))
    regions_.NoteFibers(KernelServices().fiber_stacks());
  if (const Region* region = regions_.Known(address, bytes)) return region;
  OutsideKernel outside;
  return regions_.Meet(address, bytes);
}

const Region& BlockCheck::RegionOf(Attempt& attempt) {
  const Region*& slot = SlotOf(attempt.frame);
  if (slot->Holds(attempt.address, attempt.bytes)) return *slot;
  if (const Region* region = FindRegion(attempt.address, attempt.bytes)) return *(slot = region);
  // An atomic on a byte or a half is made of atomics on its word, which may pass the ends of a buffer.
  if (attempt.bytes == kWordBytes && (IsAtomic(attempt.access) || attempt.access == Access::kVolatileRead)) {
    for (uintptr_t address = attempt.address; address - attempt.address < kWordBytes; ++address) {
      const Region* region = FindRegion(address, 1);
      if (region == nullptr) continue;
      attempt.bytes = std::min(attempt.address + kWordBytes, region->start + region->bytes) - address;
      attempt.address = address;
      return *region;
    }
  }
  Finding finding = Describe(Kind::kOutOfBounds, attempt);
  (OutsideKernel(), regions_.Explain(finding));
  Report(finding);
}

// A struct's padding is copied with it, so a read is reported only if none of its bytes has been written.
void BlockCheck::CheckWritten(const Region& region, const Attempt& attempt) {
  const uintptr_t start = attempt.address, end = start + attempt.bytes;
  bool has_any = false, has_all = true;
  for (uintptr_t word = start - start % kWordBytes; word < end; word += kWordBytes) {
    const unsigned mask = BytesOfWord(word, start, end);
    const unsigned written = region.written_words[(word - region.origin) / kWordBytes].load(kRelaxed) & mask;
    has_any |= written != 0;
    has_all &= written == mask;
  }
  if (has_all) return;
  if (region.is_heap()) CheckHeapBlock(attempt);
  const size_t offset = start - region.origin;
  const bool reads_padding = launch_.plan.reads_padding && !region.is_shared();
  if (!has_any && (reads_padding || attempt.access == Access::kCopy))
    has_any = region.written->HasAny(offset - offset % kPaddingWindow, kPaddingWindow);
  // Half of a vector is more than padding.
  if (has_any && !reads_padding && attempt.bytes == kPaddingWindow && offset % kPaddingWindow == 0)
    has_any = region.written->HasAny(offset, kPaddingWindow / 2) &&
              region.written->HasAny(offset + kPaddingWindow / 2, kPaddingWindow / 2);
  if (Reads(attempt.access) && !has_any) {
    if (!uninitialised_) uninitialised_ = Describe(Kind::kUninitialised, attempt, &region);
    if (++uninitialised_reads_ == kMostUninitialisedReads) Report(*uninitialised_);
  }
  if (Writes(attempt.access)) region.written->Set(offset, attempt.bytes, true);
}

void BlockCheck::CheckHeapBlock(const Attempt& attempt) {
  const auto [place, is_freed] = (OutsideKernel(), launch_.device.heap.Nearest(attempt.address));
  const bool is_inside =
      place.DistanceTo(attempt.address) == 0 && place.DistanceTo(attempt.address + attempt.bytes - 1) == 0;
  if (is_inside && !is_freed) return;
  Finding finding = Describe(is_inside ? Kind::kFreed : Kind::kOutOfBounds, attempt);
  finding.place = place;
  Report(finding);
}

Cell& BlockCheck::CellOf(const Region& region, uintptr_t word) {
  const size_t index = (word - region.origin) / kWordBytes;
  const std::atomic<Cell*>& page = region.pages[index / kPageWords];
  if (page.load(kAcquire) == nullptr && !(OutsideKernel(), region.shadow->MakePage(index / kPageWords)))
    KernelServices().fail({abi::FaultKind::kNoMemory, {}, nullptr, 0, nullptr});
  return page.load(kAcquire)[index % kPageWords];
}

void BlockCheck::Remember(Cell& cell, Record mine) {
  auto is_same_but_for_bytes = [&](Record other) { return ((other ^ mine) & ~Record(kWholeWord)) == 0; };
  auto has_other_bytes = [&](Record other) { return (other & ~mine & kWholeWord) != 0; };
  const Access access = RecordLayout::AccessOf(mine);
  if (Writes(access) && !IsAtomic(access)) {
    const Record last = cell.write.load(kRelaxed);
    cell.write.store(is_same_but_for_bytes(last) ? mine | last : mine, kRelease);
    if (is_same_but_for_bytes(last) || !has_other_bytes(last)) return;
    // The last write still stands for its other bytes.
    mine = last & ~(mine & kWholeWord);
  }
  const Record held[] = {cell.others[0].load(kRelaxed), cell.others[1].load(kRelaxed)};
  for (int slot = 0; slot < 2; ++slot) {
    const Record other = held[slot];
    if (is_same_but_for_bytes(other)) return cell.others[slot].store(mine | other, kRelaxed);
    if (other == 0 || ((other ^ mine) & layout_.thread_bits) != 0 || has_other_bytes(other)) continue;
    // The thread's own. A compare-and-swap takes the place of its first guess, and an addition that of its
    // parts.
    const Access earlier = RecordLayout::AccessOf(other), later = RecordLayout::AccessOf(mine);
    if (earlier == later || (later == Access::kAtomicUpdate && !Writes(earlier)))
      return cell.others[slot].store(mine, kRelaxed);
    if (IsAtomic(later) && earlier > later && layout_.ClockOf(other) == layout_.ClockOf(mine)) return;
  }
  auto is_spent = [&](Record other) { return other < floor_ && IsPast(other); };
  if (is_spent(held[0])) return cell.others[0].store(mine, kRelaxed);
  const bool is_as_strong = (mine & kWrites) == (held[1] & kWrites);
  if (is_spent(held[1]) || (is_as_strong ? Supersedes(mine, held[0], held[1]) : (mine & kWrites) != 0))
    cell.others[1].store(mine, kRelaxed);
}

}  // namespace offload::host
