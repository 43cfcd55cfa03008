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
  // The caller goes on to run the kernel.
  BlockCheck(LaunchCheck& launch, const std::atomic<bool>& is_stopped);
  ~BlockCheck() { writing_->Store(0); }

  // What it has reported, or else what may have led the kernel to some other fault.
  const std::optional<Finding>& finding() const { return reported_ ? reported_ : uninitialised_; }

  void Attach(const void* anchor) override { regions_.Attach(anchor); }
  void StartBlock(unsigned x, unsigned y, unsigned z) override;
  void EndBlock() override { SettleBlock(); }
  void FinishSwitch() override;

  void TouchWord(const void* address, abi::Access access, const abi::Frame* frame) override;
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
  void SettleDoubts();
  // So has every thread of the block.
  void SettleBlock();

  // accesses.cpp
  bool Aim(unsigned slot, uintptr_t address);
  const Region* FindRegion(uintptr_t address, size_t bytes);
  const Region& RegionOf(Attempt& attempt);
  void CheckWritten(const Region& region, const Attempt& attempt);
  void CheckHeapBlock(const Attempt& attempt);
  // Null if the page's one record for the word has taken the access.
  Cell* CellFor(const Region& region, uintptr_t word, Record mine);
  void Remember(Cell& cell, Record mine);

  // races.cpp
  bool Conflicts(Record other, Record mine) const;
  Verdict Judge(const Region& region, const Attempt& attempt, Record other, Record mine);
  void CheckConflicts(const Region& region, const Attempt& attempt, uintptr_t word, Cell& cell, Record mine);

  LaunchCheck& launch_;
  const std::atomic<bool>& is_stopped_;
  const RecordLayout layout_;
  uint64_t block_ = 0;
  bool has_warned_ = false;
  // Those of the windows, or null.
  std::array<const Region*, kWindows> last_regions_{};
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
