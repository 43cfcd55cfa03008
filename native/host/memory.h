#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace offload::host {

// Zeroed pages with unused ones on both sides, so that a near miss cannot reach Node's own data. Null when
// out of memory.
char* MapBlock(size_t bytes);
// Likewise, with a descriptor's pages in the middle.
char* MapSharedBlock(int descriptor, size_t bytes, bool is_writable);
void UnmapBlock(char* block, size_t bytes);

// Known bytes just before a block and just after the part of it that is in use.
struct Guard {
  char* block;
  size_t used_bytes;
  uint32_t parameter;

  // Launches on other queues may be reading the same buffer; they write the same bytes.
  void Place() const;
  // The offset from the block of the nearest byte that has changed.
  std::optional<int64_t> FindDamage() const;
};

// What kernels get from malloc.
class Heap {
 public:
  explicit Heap(size_t capacity) : room_(capacity) {}
  ~Heap() { Clear(); }

  void* Allocate(size_t bytes);
  bool Free(void* pointer);
  void Clear();

 private:
  std::mutex mutex_;
  size_t room_;
  std::unordered_map<void*, size_t> sizes_;
};

}  // namespace offload::host
