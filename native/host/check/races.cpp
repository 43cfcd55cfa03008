// Which of the accesses that nothing orders are bugs.
#include "host/check/block_check.h"
#include "host/worker.h"

namespace offload::host {

namespace {

using abi::Access;

// A shared variable of at most this size that is used through `volatile` is taken for a flag.
constexpr size_t kLargestFlag = 8;

bool IsPlain(Access access) { return access <= Access::kWrite; }

bool IsAtomic(Access access) { return access >= Access::kAtomicLoad; }

}  // namespace

bool BlockCheck::Conflicts(Record other, Record mine) const {
  if ((other & mine & kWholeWord) == 0 || ((other | mine) & kWrites) == 0) return false;
  return ((other ^ mine) & thread_bits_) != 0;
}

BlockCheck::Verdict BlockCheck::Judge(const Region& region, const Attempt& attempt, Record other,
                                      Record mine) {
  const Access earlier = RecordLayout::AccessOf(other), later = RecordLayout::AccessOf(mine);
  const bool has_atomic = IsAtomic(earlier) || IsAtomic(later);
  const bool has_plain = IsPlain(earlier) || IsPlain(later);
  const bool both_write = (other & mine & kWrites) != 0;
  if (!has_plain && (has_atomic || !region.is_shared())) return Verdict::kHarmless;
  if ((OutsideKernel(), clocks_.HasSeen(thread_, layout_.BlockOf(other), layout_.ThreadOf(other),
                                        layout_.ClockOf(other), !IsPlain(earlier))))
    return Verdict::kHarmless;

  if (has_atomic) {
    // A thread that finds itself last by a counter may reset it.
    if (later == Access::kWrite && attempt.address == last_atomic_ && !region.is_shared())
      return Verdict::kHarmless;
    // Code looks at a value to spare itself an atomicMax, or as a first guess for an atomicCAS.
    if (both_write || (earlier != Access::kAtomicUpdate && later != Access::kAtomicUpdate))
      return Verdict::kRace;
    if (region.is_shared()) return Verdict::kUnlessSwapped;
    clocks_.Acquire(thread_);
    return Verdict::kHarmless;
  }
  if (!has_plain && clocks_.has_fence()) return Verdict::kHarmless;
  const bool has_volatile = !IsPlain(earlier) || !IsPlain(later);
  if (((other ^ mine) & warp_bits_) == 0 &&
      (has_volatile || clocks_.HasMet(thread_, layout_.ThreadOf(other), layout_.ClockOf(other))))
    return Verdict::kLockstep;
  if (!has_plain && !both_write && region.bytes <= kLargestFlag) return Verdict::kHarmless;
  return both_write ? Verdict::kUnlessUnchanged : Verdict::kRace;
}

void BlockCheck::CheckConflicts(const Region& region, const Attempt& attempt, uintptr_t word, Cell& cell,
                                Record mine) {
  for (const Record other : {cell.write.Load(), cell.others[0].Load(), cell.others[1].Load()}) {
    const Verdict verdict = Conflicts(other, mine) ? Judge(region, attempt, other, mine) : Verdict::kHarmless;
    if (verdict == Verdict::kHarmless || (verdict == Verdict::kLockstep && has_warned_)) continue;
    Finding finding = Describe(Finding::Kind::kRace, attempt, &region);
    finding.other = {RecordLayout::AccessOf(other),
                     layout_.BlockOf(other),
                     layout_.ThreadOf(other),
                     {layout_.SiteOf(other)}};
    if (verdict == Verdict::kRace) Report(finding);
    OutsideKernel outside;
    if (verdict == Verdict::kLockstep) {
      finding.kind = Finding::Kind::kLockstep;
      launch_.device.Warn(launch_.kernel, finding);
      has_warned_ = true;
      continue;
    }
    if (verdict == Verdict::kUnlessSwapped) {
      guesses_.emplace(mine & kWrites ? finding.other.thread : thread_, finding);
      continue;
    }
    if (finding.other.block != block_) {
      writing_->Store(0);
      launch_.AwaitWrites(word, is_stopped_);
      writing_->Store(attempt.address);
    }
    Doubt doubt = {finding, word, unsigned(other & mine & kWholeWord), {}};
    for (unsigned at = 0; at < kWordBytes; ++at)
      if (doubt.mask >> at & 1) doubt.bytes[at] = reinterpret_cast<const volatile unsigned char*>(word)[at];
    doubts_.push_back(doubt);
    is_settled_ = false;
    // If the value stays, the threads that have read it lose nothing either.
    return;
  }
}

}  // namespace offload::host
