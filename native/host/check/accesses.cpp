// Each access: its bounds, whether its bytes have been written, and its record.
#include "host/check/block_check.h"
#include "host/worker.h"

namespace offload::host {

namespace {

using abi::Access;
using Kind = Finding::Kind;

constexpr auto kRelaxed = std::memory_order_relaxed;

// A kernel may loop for ever on what it has read.
constexpr unsigned kMostUninitialisedReads = 100'000;
// A compiler may copy a struct's padding by itself. That lies this near to a field, but for extreme
// alignments.
constexpr uintptr_t kPaddingWindow = 16;
// Of the arrays' kernels: eight complex doubles.
constexpr size_t kLongestPack = 128;

bool Writes(Access access) { return unsigned(access) % 2 != 0; }

bool IsAtomic(Access access) { return (unsigned(access) & unsigned(Access::kAtomicLoad)) != 0; }

bool Reads(Access access) {
  return access != Access::kWrite && access != Access::kVolatileWrite && access != Access::kAtomicStore;
}

}  // namespace

// False unless the slot's region has the word, in a page that has been made.
bool BlockCheck::Aim(unsigned slot, uintptr_t address) {
  const Region* region = last_regions_[slot];
  if (region == nullptr || address % kWordBytes != 0 || !region->Holds(address, kWordBytes)) return false;
  abi::Window window = {};
  window.start = region->start + -region->start % kWordBytes;
  uintptr_t end = region->start + region->bytes;
  if (region->pages != nullptr) {
    constexpr size_t kPageBytes = kPageWords * kWordBytes;
    const size_t index = (address - region->origin) / kPageBytes;
    const uintptr_t first = region->origin + index * kPageBytes;
    window.page = &region->pages[index];
    const auto cells = uintptr_t(window.page->cells.Load()), records = uintptr_t(window.page->records.Load());
    if (cells == 0 && records == 0) return false;
    window.has_cells = cells != 0;
    window.is_allocated = !region->is_heap();
    window.shadow = (cells ? cells : records) - first / kWordBytes * (cells ? sizeof(Cell) : sizeof(Record));
    if (region->written_words)
      window.written = uintptr_t(region->written_words) - region->origin / kWordBytes;
    window.start = std::max(window.start, first);
    end = std::min(end, first + kPageBytes);
  }
  window.words = (end - window.start) / kWordBytes;
  windows_[slot] = window;
  return true;
}

void BlockCheck::TouchWord(const void* pointer, Access access, const abi::Frame* frame) {
  const uintptr_t address = uintptr_t(pointer);
  if (!Aim(SlotOf(frame), address) || !(Writes(access) ? TryWrite(address, frame) : TryRead(address, frame)))
    Touch(pointer, kWordBytes, access, frame);
}

void BlockCheck::Touch(const void* pointer, unsigned long bytes, Access access, const abi::Frame* frame) {
  if (bytes == 0) return;
  Attempt attempt = {uintptr_t(pointer), bytes, access, frame};
  const Region& region = RegionOf(attempt);
  if (IsAtomic(access) && Writes(access) && regions_.IsOnStack(attempt.address))
    Report(Describe(Kind::kLocalAtomic, attempt));
  // The barrier of a tile of several warps is a counter in the runtime's own memory.
  if (region.pages == nullptr) return IsAtomic(access) ? clocks_.Acquire(thread_) : void();
  // A struct's copy is announced as a write and then a read, before either is made.
  const bool is_plain_read = access == Access::kRead || access == Access::kCopy;
  if (!is_plain_read) SettleDoubts();
  if (Writes(access) && !IsAtomic(access)) writing_->Store(attempt.address);
  if (Writes(access)) trails_[thread_].Add(frame);

  const uintptr_t start = attempt.address, end = start + attempt.bytes;
  const Record mine = RecordAt(frame) | RecordLayout::Of(access);
  for (uintptr_t word = start - start % kWordBytes; word < end; word += kWordBytes) {
    const Record part = mine | BytesOfWord(word, start, end);
    Cell* const cell = CellFor(region, word, part);
    if (cell == nullptr) continue;
    if (!IsPast(*cell)) CheckConflicts(region, attempt, word, *cell, part);
    Remember(*cell, part);
  }
  if (region.written_words != nullptr) CheckWritten(region, attempt);

  if (IsAtomic(access) || access == Access::kVolatileRead) clocks_.Acquire(thread_);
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
  const Region*& last = last_regions_[SlotOf(attempt.frame)];
  if (last != nullptr && last->Holds(attempt.address, attempt.bytes)) return *last;
  if (const Region* region = FindRegion(attempt.address, attempt.bytes)) return *(last = region);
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
  if (launch_.plan.reads_padding && !Writes(attempt.access)) {
    static constexpr Region kPadding{};
    for (const CheckPlan::View& view : launch_.plan.views)
      if (attempt.address - view.place.start < view.place.bytes + kLongestPack) return kPadding;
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
  if (!has_any && reads_padding)
    has_any = region.written->HasAny(offset - std::min(offset, kLongestPack), std::min(offset, kLongestPack));
  if (!has_any && attempt.access == Access::kCopy)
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

inline Cell* BlockCheck::CellFor(const Region& region, uintptr_t word, Record mine) {
  const size_t index = (word - region.origin) / kWordBytes;
  const Page& page = region.pages[index / kPageWords];
  if (page.cells.Load() == nullptr) {
    if (!region.is_shared() && RecordLayout::AccessOf(mine) <= Access::kWrite &&
        (mine & kWholeWord) == kWholeWord) {
      if (page.records.Load() == nullptr) OutsideKernel(), region.shadow->MakeRecords(index / kPageWords);
      Atomic<Record>* records = page.records.Load();
      if (records != nullptr && TryRecord(records[index % kPageWords], mine)) return nullptr;
    }
    if (!(OutsideKernel(), region.shadow->MakeCells(index / kPageWords)))
      KernelServices().fail({abi::FaultKind::kNoMemory, {}, nullptr, 0, nullptr});
  }
  return &page.cells.Load()[index % kPageWords];
}

void BlockCheck::Remember(Cell& cell, Record mine) {
  auto is_same_but_for_bytes = [&](Record other) { return ((other ^ mine) & ~Record(kWholeWord)) == 0; };
  auto has_other_bytes = [&](Record other) { return (other & ~mine & kWholeWord) != 0; };
  const Access access = RecordLayout::AccessOf(mine);
  if (Writes(access) && !IsAtomic(access)) {
    const Record last = cell.write.Load();
    cell.write.Store(is_same_but_for_bytes(last) ? mine | last : mine);
    if (is_same_but_for_bytes(last) || !has_other_bytes(last)) return;
    // The last write still stands for its other bytes.
    mine = last & ~(mine & kWholeWord);
  }
  const Record held[] = {cell.others[0].Load(), cell.others[1].Load()};
  for (int slot = 0; slot < 2; ++slot) {
    const Record other = held[slot];
    if (is_same_but_for_bytes(other)) return cell.others[slot].Store(mine | other);
    if (other == 0 || ((other ^ mine) & thread_bits_) != 0 || has_other_bytes(other)) continue;
    // The thread's own. A compare-and-swap takes the place of its first guess, and an addition that of its
    // parts.
    const Access earlier = RecordLayout::AccessOf(other), later = RecordLayout::AccessOf(mine);
    if (earlier == later || (later == Access::kAtomicUpdate && !Writes(earlier)))
      return cell.others[slot].Store(mine);
    if (IsAtomic(later) && earlier > later && layout_.ClockOf(other) == layout_.ClockOf(mine)) return;
  }
  auto is_spent = [&](Record other) { return other < floor_ && IsPast(other); };
  if (is_spent(held[0])) return cell.others[0].Store(mine);
  const bool is_as_strong = (mine & kWrites) == (held[1] & kWrites);
  if (is_spent(held[1]) || (is_as_strong ? Supersedes(mine, held[0], held[1]) : (mine & kWrites) != 0))
    cell.others[1].Store(mine);
}

}  // namespace offload::host
