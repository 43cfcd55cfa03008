#pragma once

#include <optional>
#include <vector>

#include "host/check/barriers.h"
#include "host/check/regions.h"

namespace offload::host {

// Checks the blocks that one native thread runs, inside RunKernelCode. A report jumps out of its methods, so
// they then hold nothing that needs a destructor. Accesses are in accesses.cpp, and conflicts in races.cpp.
class BlockCheck final : public abi::Checker {
 public:
  // It lies on the thread's stack, above the kernel's frames.
  BlockCheck(LaunchCheck& launch, const std::atomic<bool>& is_stopped);
  ~BlockCheck() { writer_.address = 0; }

  // What it has reported, or else what may have led the kernel to some other fault.
  const std::optional<Finding>& finding() const { return reported_ ? reported_ : uninitialised_; }

  void Attach(const void* anchor) override { regions_.Attach(anchor); }
  void StartBlock(unsigned x, unsigned y, unsigned z) override;
  void EndBlock() override { SettleBlock(); }
  void StartThread(unsigned rank, const abi::Frame* frame) override;
  void SwitchThread(unsigned rank) override;

  void ReadWord(const void* address, const abi::Frame* frame) override;
  void WriteWord(const void* address, const abi::Frame* frame) override;
  void Touch(const void* address, unsigned long bytes, abi::Access access, const abi::Frame* frame) override;

  void NoteMisaligned(const void* address, unsigned long alignment, const abi::Frame* frame) override;
  void NoteOutsideObject(const void* address, const abi::Frame* frame) override;
  void NoteBadIndex(long long index, const char* array_type, unsigned line, const abi::Frame* frame) override;

  void Fence(bool is_for_grid) override;
  void ReachWarpBarrier() override { syncing_[thread_ / abi::kWarpSize] |= 1u << thread_ % abi::kWarpSize; }
  void ReachWarpOperation(unsigned mask, const abi::Frame* frame) override;
  void PassWarpOperation(unsigned warp, unsigned lanes) override;
  void ReachBarrier(const char* file, unsigned line, const abi::Frame* frame) override;
  void PassBarrier() override;
  void ReachGridBarrier() override;
  void PassGridBarrier() override;

  void* Allocate(unsigned long bytes) override;
  void Free(void* pointer, const abi::Frame* frame) override;

 private:
  static constexpr size_t kSiteSlots = 512;
  static constexpr Region kNowhere{};

  // The access that is being checked.
  struct Attempt {
    uintptr_t address;
    size_t bytes;
    abi::Access access;
    const abi::Frame* frame;
  };

  // A write that conflicts with another is a race only if it changes the value.
  struct Doubt {
    Finding finding;
    uintptr_t word;
    unsigned mask;
    unsigned char bytes[kWordBytes];
  };

  enum class Verdict { kHarmless, kLockstep, kRace, kUnlessSwapped, kUnlessUnchanged };

  // block_check.cpp
  Finding Describe(Finding::Kind kind, const Attempt& attempt, const Region* region = nullptr) const;
  Finding::Side SideAt(const abi::Frame* frame) const;
  [[noreturn]] void Report(const Finding& finding);
  void Restamp();
  // The current thread has made every access that it has announced.
  void Settle();
  void SettleDoubts();
  // So has every thread of the block.
  void SettleBlock();

  // accesses.cpp
  const Region*& SlotOf(const abi::Frame* frame);
  Record RecordOf(abi::Access access, const abi::Frame* frame) const;
  bool IsPast(Record record) const;
  bool Supersedes(Record mine, Record first, Record second) const;
  bool TryRead(const Region& region, uintptr_t address, const abi::Frame* frame);
  bool TryWrite(const Region& region, uintptr_t address, const abi::Frame* frame);
  const Region* FindRegion(uintptr_t address, size_t bytes);
  const Region& RegionOf(Attempt& attempt);
  void CheckWritten(const Region& region, const Attempt& attempt);
  void CheckHeapBlock(const Attempt& attempt);
  Cell& CellOf(const Region& region, uintptr_t word);
  void Remember(Cell& cell, Record mine);

  // races.cpp
  bool Conflicts(Record other, Record mine) const;
  Verdict Judge(const Region& region, const Attempt& attempt, Record other, Record mine);
  void CheckConflicts(const Region& region, const Attempt& attempt, uintptr_t word, Cell& cell, Record mine);

  LaunchCheck& launch_;
  const std::atomic<bool>& is_stopped_;
  const RecordLayout layout_;
  const uintptr_t code_;
  LaunchCheck::Writer& writer_;
  uint64_t block_ = 0;
  unsigned thread_ = 0;
  // The current thread's part of a record, and that of thread 0 just after the last barrier.
  Record stamp_ = 0, level_stamp_ = 0;
  // The least record that may follow that barrier.
  Record floor_ = 0;
  uintptr_t last_atomic_ = 0;
  bool has_warned_ = false;
  // The region that each site used last.
  std::array<const Region*, kSiteSlots> slots_;
  Regions regions_;
  BlockClocks clocks_;
  BarrierWatch barriers_;
  // By warp, the lanes that are at __syncwarp.
  std::array<unsigned, abi::kMostThreads / abi::kWarpSize> syncing_{};

  std::vector<Doubt> doubts_;
  // By thread, a read that raced with an atomic, unless it only gives a first guess to a compare-and-swap.
  std::map<unsigned, Finding> guesses_;
  // It is held until the next barrier, since a write before that makes it a race, which says more.
  std::optional<Finding> uninitialised_;
  unsigned uninitialised_reads_ = 0;
  std::optional<Finding> reported_;
};

}  // namespace offload::host
