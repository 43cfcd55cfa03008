#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "host/check/checked_heap.h"
#include "host/check/ledger.h"
#include "host/check/shadow.h"

namespace offload::host {

// What the checker keeps for one open of the device.
class DeviceCheck {
 public:
  // The first of each kernel, by its id.
  using Warnings = std::map<uint32_t, Finding>;

  explicit DeviceCheck(size_t heap_bytes) : heap(heap_bytes) {}

  void Warn(uint32_t kernel, const Finding& finding) {
    std::lock_guard lock(mutex_);
    warnings_.emplace(kernel, finding);
  }

  Warnings TakeWarnings() {
    std::lock_guard lock(mutex_);
    return std::exchange(warnings_, {});
  }

  // No kernel is running.
  void Clear() {
    ledger.Clear();
    heap.Clear();
    pages.records.Clear();
    pages.cells.Clear();
  }

  Ledger ledger;
  CheckedHeap heap;
  PagePool pages;

 private:
  std::mutex mutex_;
  Warnings warnings_;
};

}  // namespace offload::host
