#include "host/check/block_check.h"

#include <algorithm>
#include <cstring>

#include "host/worker.h"

namespace offload::host {

using Kind = Finding::Kind;

BlockCheck::BlockCheck(LaunchCheck& launch, const std::atomic<bool>& is_stopped)
    : launch_(launch),
      is_stopped_(is_stopped),
      layout_(launch.layout),
      regions_(launch, __builtin_frame_address(0)),
      clocks_(launch.clocks, launch.threads),
      barriers_(launch.threads) {
  thread_bits_ = layout_.thread_bits;
  warp_bits_ = layout_.warp_bits;
  block_bits_ = layout_.block_bits;
  thread_shift_ = layout_.thread_shift();
  code_ = launch.plan.code;
  writing_ = &launch.AddWriter().address;
  trails_ = barriers_.trails();
}

Finding::Side BlockCheck::SideAt(const abi::Frame* frame) const {
  Finding::Side side{{}, block_, thread_, {}};
  for (uint32_t& site : side.sites) {
    if (uintptr_t(frame->site) - code_ >= launch_.plan.code_bytes) break;
    site = uintptr_t(frame->site) - code_;
    // A fiber's first frame has no caller.
    if (uintptr_t(frame->caller) - uintptr_t(frame) >= abi::kFiberStackBytes) break;
    frame = frame->caller;
  }
  return side;
}

Finding BlockCheck::Describe(Kind kind, const Attempt& attempt, const Region* region) const {
  Finding finding;
  finding.kind = kind;
  finding.side = SideAt(attempt.frame);
  finding.side.access = attempt.access;
  finding.address = attempt.address;
  finding.number = attempt.bytes;
  finding.grid = launch_.shape.grid;
  finding.block = launch_.shape.block;
  if (region == nullptr) return finding;
  finding.place = region->place;
  if (region->is_heap())
    finding.place = (OutsideKernel(), launch_.device.heap.Nearest(attempt.address).place);
  return finding;
}

void BlockCheck::Report(const Finding& finding) {
  reported_ = uninitialised_ && finding.kind != Kind::kRace ? *uninitialised_ : finding;
  KernelServices().fail({abi::FaultKind::kTrap, {}, nullptr, 0, nullptr});
  __builtin_unreachable();
}

void BlockCheck::Restamp() {
  stamp_ = layout_.Stamp(clocks_.Of(thread_), block_, thread_);
  level_stamp_ = layout_.Stamp(clocks_.floor(), block_, 0);
  floor_ = layout_.Before(clocks_.floor());
  is_settled_ = clocks_.is_level() && doubts_.empty();
}

void BlockCheck::SettleDoubts() {
  writing_->Store(0);
  for (const auto& [finding, word, mask, bytes] : doubts_)
    for (unsigned at = 0; at < kWordBytes; ++at)
      if (mask >> at & 1 && reinterpret_cast<const volatile unsigned char*>(word)[at] != bytes[at])
        Report(finding);
  doubts_.clear();
}

void BlockCheck::StartBlock(unsigned x, unsigned y, unsigned z) {
  const abi::Triple grid = launch_.shape.grid;
  block_ = x + grid.x * (y + uint64_t{grid.y} * z);
  regions_.StartBlock();
  barriers_.StartBlock();
  clocks_.Start(block_);
  Restamp();
}

void BlockCheck::SettleBlock() {
  SettleDoubts();
  if (!guesses_.empty()) Report(guesses_.begin()->second);
  if (uninitialised_) Report(*uninitialised_);
}

void BlockCheck::FinishSwitch() {
  SettleDoubts();
  Restamp();
}

// A GPU keeps local arrays in registers where it can, and aligns them as their uses need.
void BlockCheck::NoteMisaligned(const void* pointer, unsigned long alignment, const abi::Frame* frame) {
  const uintptr_t address = uintptr_t(pointer);
  const Region* region = FindRegion(address, 1);
  if (!regions_.IsOnStack(address))
    Report(Describe(Kind::kMisaligned, {address, alignment, abi::Access::kRead, frame}, region));
}

// Other memory is left to its regions, which can name it.
void BlockCheck::NoteOutsideObject(const void* pointer, const abi::Frame* frame) {
  const uintptr_t address = uintptr_t(pointer);
  FindRegion(address, 1);
  if (!regions_.IsOnStack(address)) return;
  Finding finding = Describe(Kind::kOutOfBounds, {address, 0, abi::Access::kRead, frame});
  finding.place.kind = Finding::Place::Kind::kStack;
  Report(finding);
}

void BlockCheck::NoteBadIndex(long long index, const char* array_type, unsigned line,
                              const abi::Frame* frame) {
  const std::vector<unsigned>& lines = launch_.plan.flat_lines;
  if (std::binary_search(lines.begin(), lines.end(), line)) return;
  Finding finding = Describe(Kind::kBadIndex, {0, 0, abi::Access::kRead, frame});
  finding.number = index;
  std::strncpy(finding.text.data(), array_type, finding.text.size() - 1);
  Report(finding);
}

void BlockCheck::Fence(bool is_for_grid) {
  SettleDoubts();
  OutsideKernel outside;
  clocks_.Fence(thread_, is_for_grid);
  Restamp();
}

void BlockCheck::ReachWarpOperation(unsigned mask, const abi::Frame* frame) {
  if ((mask >> thread_ % abi::kWarpSize & 1) == 0)
    Report(Describe(Kind::kBadMask, {0, mask, abi::Access::kRead, frame}));
}

void BlockCheck::PassWarpOperation(unsigned warp, unsigned lanes) {
  OutsideKernel outside;
  clocks_.Meet(warp, lanes, (syncing_[warp] & lanes) != 0);
  syncing_[warp] &= ~lanes;
  is_settled_ = false;
}

void BlockCheck::ReachBarrier(const char* file, unsigned line, const abi::Frame* frame) {
  if (!barriers_.has_waiter()) barriers_.SetWaiter(SideAt(frame), file, line);
  if (barriers_.Reach(thread_, file, line)) return;
  Finding finding = Describe(Kind::kDivergentBarrier, {0, 0, abi::Access::kRead, frame});
  finding.other = barriers_.waiter();
  Report(finding);
}

void BlockCheck::PassBarrier() {
  SettleBlock();
  if (const auto skip = (OutsideKernel(), barriers_.Pass())) {
    const abi::Frame frame = {nullptr, skip->site};
    Finding finding = Describe(Kind::kSkippedBarrier, {0, 0, abi::Access::kRead, &frame});
    finding.side.thread = skip->thread;
    finding.other = skip->waiter;
    Report(finding);
  }
  clocks_.PassBarrier();
  Restamp();
}

void BlockCheck::ReachGridBarrier() {
  OutsideKernel outside;
  clocks_.ReachGridBarrier();
}

void BlockCheck::PassGridBarrier() {
  OutsideKernel outside;
  clocks_.PassGridBarrier();
  Restamp();
}

void* BlockCheck::Allocate(unsigned long bytes) {
  OutsideKernel outside;
  void* pointer = launch_.device.heap.Allocate(bytes);
  if (const Region* heap = pointer ? regions_.Heap() : nullptr)
    heap->shadow->Clear(uintptr_t(pointer) - heap->origin, bytes);
  return pointer;
}

void BlockCheck::Free(void* pointer, const abi::Frame* frame) {
  SettleDoubts();
  if (!(OutsideKernel(), launch_.device.heap.Free(pointer)))
    Report(Describe(Kind::kBadFree, {uintptr_t(pointer), 0, abi::Access::kRead, frame}));
}

}  // namespace offload::host
