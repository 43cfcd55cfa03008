#include "host/check/regions.h"

namespace offload::host {

namespace {

using Place = Finding::Place;

// Further than this from any memory, an address is called wild.
constexpr uint64_t kFurthestMiss = 64 * 1024;

Region Unfollowed(uintptr_t start, size_t bytes) {
  Region region;
  region.start = start;
  region.bytes = bytes;
  return region;
}

bool Holds(const Place& place, uintptr_t address, size_t bytes) {
  return Unfollowed(place.start, place.bytes).Holds(address, bytes);
}

}  // namespace

Regions::Regions(LaunchCheck& launch, const void* stack_top)
    : launch_(launch),
      stack_(Unfollowed(uintptr_t(stack_top) - abi::kFiberStackBytes, abi::kFiberStackBytes)) {
  Add({Place::Kind::kNone, 0, uintptr_t(launch.shape.arguments), launch.argument_bytes});
  Add({Place::Kind::kNone, 0, uintptr_t(launch.shape.services), sizeof(abi::Services)});
}

void Regions::StartBlock() {
  for (Shared& shared : shared_) {
    shared.shadow.Clear(0, shared.bytes);
    shared.written.Set(0, shared.bytes, false);
  }
}

const Region* Regions::Known(uintptr_t address, size_t bytes) const {
  if (stack_.Holds(address, bytes)) return &stack_;
  if (fibers_.Holds(address, bytes)) return &fibers_;
  for (const Region& view : views_)
    if (view.Holds(address, bytes)) return &view;
  auto after = others_.upper_bound(address);
  return after != others_.begin() && (--after)->second.Holds(address, bytes) ? &after->second : nullptr;
}

void Regions::NoteFibers(const char* stacks) {
  fibers_ = Unfollowed(uintptr_t(stacks), abi::kMostThreads * abi::kFiberStackBytes);
}

const Region* Regions::Add(Place place, uintptr_t origin, Shadow* shadow, Written* written) {
  Region& region = place.kind == Place::Kind::kArgument ? views_.emplace_back() : others_[place.start];
  region = Unfollowed(place.start, place.bytes);
  if (shadow != nullptr)
    region = {place.start, place.bytes, origin, shadow->pages(), written->words(), place, shadow, written};
  return &region;
}

const Region* Regions::Add(Place place, const std::shared_ptr<Buffer>& buffer) {
  return Add(place, buffer->start - buffer->start % kWordBytes, &launch_.ShadowOf(buffer), &buffer->written);
}

const Region* Regions::Meet(uintptr_t address, size_t bytes) {
  for (const auto& [place, buffer] : launch_.plan.views)
    if (Holds(place, address, bytes)) return Add(place, buffer);
  if (const Region* region = MeetVariable(address, bytes)) return region;
  const Region* heap = Heap();
  return heap != nullptr && heap->Holds(address, bytes) ? heap : MeetBuffer(address, bytes);
}

const Region* Regions::Heap() {
  const std::shared_ptr<Buffer> ring = launch_.device.heap.ring();
  return ring ? Add({Place::Kind::kHeap, 0, ring->start, ring->bytes}, ring) : nullptr;
}

Place Regions::PlaceOfVariable(size_t index) const {
  const auto& [offset, bytes, is_shared] = launch_.plan.variables[index];
  return {is_shared ? Place::Kind::kShared : Place::Kind::kNone, uint32_t(index), anchor_ + offset, bytes};
}

const Region* Regions::MeetVariable(uintptr_t address, size_t bytes) {
  for (size_t index = 0; index < launch_.plan.variables.size(); ++index) {
    const Place place = PlaceOfVariable(index);
    if (!Holds(place, address, bytes)) continue;
    if (place.kind == Place::Kind::kNone) return Add(place);
    // One more word, so that `written` is never taken to be whole.
    Shared& shared = shared_.emplace_back(launch_.device.pages, place.bytes + kWordBytes);
    return Add(place, place.start - place.start % kWordBytes, &shared.shadow, &shared.written);
  }
  return nullptr;
}

// A pointer that the kernel has found in memory may lead to any buffer of which it was not given a part.
const Region* Regions::MeetBuffer(uintptr_t address, size_t bytes) {
  const std::shared_ptr<Buffer> buffer = launch_.device.ledger.Find(address);
  if (!buffer) return nullptr;
  const bool is_later = launch_.number < buffer->first_launch;
  for (const CheckPlan::View& view : launch_.plan.views) {
    if (view.buffer->start != buffer->start) continue;
    const bool is_open = view.buffer->kind == Buffer::Kind::kOpen;
    return is_open && Holds(view.buffer->place(), address, bytes) ? Add(view.buffer->place(), view.buffer)
                                                                  : nullptr;
  }
  if (is_later || buffer->kind == Buffer::Kind::kIgnored)
    return Add({Place::Kind::kNone, 0, buffer->start, buffer->reach});
  if (launch_.number >= buffer->end_launch || !Holds(buffer->place(), address, bytes)) return nullptr;
  return Add(buffer->place(), buffer);
}

void Regions::Explain(Finding& finding) {
  const uintptr_t address = finding.address;
  Place nearest;
  auto consider = [&](const Place& place) {
    if (place.DistanceTo(address) < nearest.DistanceTo(address)) nearest = place;
  };
  for (const CheckPlan::View& view : launch_.plan.views) consider(view.place);
  for (size_t index = 0; index < launch_.plan.variables.size(); ++index) consider(PlaceOfVariable(index));
  const Place buffer = launch_.device.ledger.Nearest(address);
  bool is_given = false;
  for (const CheckPlan::View& view : launch_.plan.views) is_given |= view.buffer->start == buffer.start;
  if (!is_given) consider(buffer);
  const bool is_freed = nearest.kind == Place::Kind::kBuffer && Holds(nearest, address, finding.number);
  finding.kind = is_freed ? Finding::Kind::kFreed : Finding::Kind::kOutOfBounds;
  if (is_given || nearest.DistanceTo(address) <= std::max(kFurthestMiss, nearest.bytes))
    finding.place = nearest;
}

}  // namespace offload::host
