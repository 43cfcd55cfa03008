#include "host/check/ledger.h"

#include <algorithm>

namespace offload::host {

void Ledger::Add(uintptr_t start, size_t bytes, Buffer::Kind kind) {
  auto buffer = std::make_shared<Buffer>(start, bytes, kind);
  std::lock_guard lock(mutex_);
  std::shared_ptr<Buffer>& entry = buffers_[start];
  buffer->first_launch = next_launch_;
  if (entry) buffer->reach = std::max(bytes, entry->reach);
  entry = std::move(buffer);
}

void Ledger::Retire(uintptr_t start) {
  std::lock_guard lock(mutex_);
  if (auto entry = buffers_.find(start); entry != buffers_.end()) entry->second->end_launch = next_launch_;
}

void Ledger::Forget(uintptr_t start) {
  std::lock_guard lock(mutex_);
  buffers_.erase(start);
}

void Ledger::Clear() {
  std::lock_guard lock(mutex_);
  buffers_.clear();
}

std::function<void()> Ledger::PlanWrite(uintptr_t target, uintptr_t source, size_t bytes) {
  return [=, to = Find(target), from = Find(source)] {
    if (to)
      to->written.Copy(target - to->start, from ? &from->written : nullptr, from ? source - from->start : 0,
                       bytes);
  };
}

uint64_t Ledger::NumberLaunch() {
  std::lock_guard lock(mutex_);
  return next_launch_++;
}

std::shared_ptr<Buffer> Ledger::Find(uintptr_t address) {
  std::lock_guard lock(mutex_);
  auto after = buffers_.upper_bound(address);
  if (after == buffers_.begin()) return nullptr;
  const auto& [start, buffer] = *--after;
  return address - start < buffer->reach ? buffer : nullptr;
}

Finding::Place Ledger::Nearest(uintptr_t address) {
  std::lock_guard lock(mutex_);
  Finding::Place nearest;
  for (const auto& [start, buffer] : buffers_)
    if (buffer->kind != Buffer::Kind::kIgnored &&
        buffer->place().DistanceTo(address) < nearest.DistanceTo(address))
      nearest = buffer->place();
  return nearest;
}

}  // namespace offload::host
