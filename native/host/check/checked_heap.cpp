#include "host/check/checked_heap.h"

#include <algorithm>

#include "host/memory.h"

namespace offload::host {

namespace {

constexpr size_t kAlignment = 16;
constexpr size_t kLeastGap = 32;
// With their gaps, the smallest blocks take three times their size.
constexpr size_t kRingPerCapacity = 4;

size_t Rounded(size_t bytes) {
  return (std::max<size_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
}

// With the gap that follows it.
size_t Footprint(size_t bytes) { return Rounded(bytes) + std::max(kLeastGap, Rounded(bytes / 4)); }

}  // namespace

void* CheckedHeap::Allocate(size_t bytes) {
  std::lock_guard lock(mutex_);
  if (bytes > capacity_ || Rounded(bytes) > capacity_ - used_) return nullptr;
  if (!ring_) {
    const size_t ring_bytes = kRingPerCapacity * capacity_ + 2 * kLeastGap;
    const char* start = MapBlock(ring_bytes);
    if (start == nullptr) return nullptr;
    ring_ = std::make_shared<Buffer>(uintptr_t(start), ring_bytes, Buffer::Kind::kUnwritten);
    cursor_ = ring_->start + kLeastGap;
  }
  uintptr_t start = FindRoom(cursor_, Footprint(bytes));
  if (start == 0) start = FindRoom(ring_->start + kLeastGap, Footprint(bytes));
  if (start == 0) return nullptr;
  cursor_ = start + Footprint(bytes);
  blocks_.erase(blocks_.lower_bound(start), blocks_.lower_bound(cursor_));
  blocks_[start] = {{Finding::Place::Kind::kHeap, 0, start, bytes}};
  used_ += Rounded(bytes);
  return reinterpret_cast<void*>(start);
}

uintptr_t CheckedHeap::FindRoom(uintptr_t from, size_t bytes) const {
  for (auto next = blocks_.lower_bound(from); next != blocks_.end() && next->first < from + bytes; ++next)
    if (!next->second.is_freed) from = next->first + Footprint(next->second.place.bytes);
  return from + bytes <= ring_->start + ring_->bytes ? from : 0;
}

bool CheckedHeap::Free(void* pointer) {
  std::lock_guard lock(mutex_);
  auto entry = blocks_.find(uintptr_t(pointer));
  if (entry == blocks_.end() || entry->second.is_freed) return false;
  auto& [place, is_freed] = entry->second;
  is_freed = true;
  used_ -= Rounded(place.bytes);
  ring_->written.Set(place.start - ring_->start, place.bytes, false);
  return true;
}

void CheckedHeap::Clear() {
  std::lock_guard lock(mutex_);
  if (ring_) UnmapBlock(reinterpret_cast<char*>(ring_->start), ring_->bytes);
  ring_.reset();
  blocks_.clear();
  used_ = 0;
}

std::shared_ptr<Buffer> CheckedHeap::ring() {
  std::lock_guard lock(mutex_);
  return ring_;
}

CheckedHeap::Block CheckedHeap::Nearest(uintptr_t address) {
  std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(address);
  const Block next = after == blocks_.end() ? Block{} : after->second;
  const Block previous = after == blocks_.begin() ? Block{} : std::prev(after)->second;
  return previous.place.DistanceTo(address) <= next.place.DistanceTo(address) ? previous : next;
}

}  // namespace offload::host
