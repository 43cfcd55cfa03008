#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "host/check/ledger.h"

namespace offload::host {

// What checked kernels get from malloc. Blocks have gaps between them and go round a ring, so that freed
// memory stays unused for as long as possible.
class CheckedHeap {
 public:
  struct Block {
    Finding::Place place;
    bool is_freed = false;
  };

  explicit CheckedHeap(size_t capacity) : capacity_(capacity) {}
  ~CheckedHeap() { Clear(); }

  void* Allocate(size_t bytes);
  bool Free(void* pointer);
  void Clear();

  // Null before the first block. Only the bytes of blocks in use are ever marked as written.
  std::shared_ptr<Buffer> ring();
  Block Nearest(uintptr_t address);

 private:
  uintptr_t FindRoom(uintptr_t from, size_t bytes) const;

  const size_t capacity_;
  std::mutex mutex_;
  std::shared_ptr<Buffer> ring_;
  std::map<uintptr_t, Block> blocks_;
  uintptr_t cursor_ = 0;
  size_t used_ = 0;
};

}  // namespace offload::host
