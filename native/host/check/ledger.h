#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "host/check/finding.h"
#include "host/check/written.h"

namespace offload::host {

// One use of some memory: a pool's block is a new buffer each time that it is lent.
struct Buffer {
  enum class Kind : int {
    kUnwritten,
    kWritten,
    // Written, and a kernel may use all of it even if it is given only a part.
    kOpen,
    // Nothing about it is checked.
    kIgnored,
  };

  Buffer(uintptr_t start, size_t bytes, Kind kind)
      : start(start), bytes(bytes), kind(kind), written(bytes, kind != Kind::kUnwritten) {}

  Finding::Place place() const { return {Finding::Place::Kind::kBuffer, 0, start, bytes}; }

  const uintptr_t start;
  const size_t bytes;
  const Kind kind;
  Written written;
  // The launches that it is there for, by their numbers.
  uint64_t first_launch = 0;
  std::atomic<uint64_t> end_launch = UINT64_MAX;
  // The size of the largest buffer that has been at this address.
  size_t reach = bytes;
};

// A device's buffers. It changes as work is submitted, ahead of the kernels, so work keeps the buffers that
// it names.
class Ledger {
 public:
  void Add(uintptr_t start, size_t bytes, Buffer::Kind kind);
  // Later launches must not use it.
  void Retire(uintptr_t start);
  void Forget(uintptr_t start);
  void Clear();

  // Returns what a queue must call when it makes this copy. With no `source`, every byte counts as written.
  std::function<void()> PlanWrite(uintptr_t target, uintptr_t source, size_t bytes);

  uint64_t NumberLaunch();
  // The buffer whose reach has the address, or null.
  std::shared_ptr<Buffer> Find(uintptr_t address);
  Finding::Place Nearest(uintptr_t address);

 private:
  std::mutex mutex_;
  std::map<uintptr_t, std::shared_ptr<Buffer>> buffers_;
  uint64_t next_launch_ = 0;
};

}  // namespace offload::host
