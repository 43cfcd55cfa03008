#include "host/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace offload::host {

namespace {

constexpr size_t kMarginBytes = 64 * 1024;
constexpr int64_t kGuardBytes = 256;
constexpr size_t kHeapAlignment = 16;

// It differs between blocks, so copying one guard over another shows. Aligned words read as floats near 0.01,
// which arithmetic changes; a huge or tiny value would absorb or lose an addition.
class Pattern {
 public:
  explicit Pattern(const char* block) {
    uint32_t hash = reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15 >> 40;
    std::fill(std::begin(words_), std::end(words_), 0x3c808080 | (hash & 0x3f7f7f));
  }

  const char* At(size_t offset) const { return reinterpret_cast<const char*>(words_) + offset % 4; }

 private:
  uint32_t words_[kGuardBytes / 4 + 1];
};

}  // namespace

char* MapBlock(size_t bytes) {
  void* start =
      mmap(nullptr, bytes + 2 * kMarginBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start) + kMarginBytes;
}

char* MapSharedBlock(int descriptor, size_t bytes, bool is_writable) {
  char* block = MapBlock(bytes);
  if (block == nullptr) return nullptr;
  const int protection = is_writable ? PROT_READ | PROT_WRITE : PROT_READ;
  if (mmap(block, bytes, protection, MAP_SHARED | MAP_FIXED, descriptor, 0) != MAP_FAILED) return block;
  UnmapBlock(block, bytes);
  return nullptr;
}

void UnmapBlock(char* block, size_t bytes) { munmap(block - kMarginBytes, bytes + 2 * kMarginBytes); }

void Guard::Place() const {
  Pattern pattern(block);
  std::memcpy(block - kGuardBytes, pattern.At(0), kGuardBytes);
  std::memcpy(block + used_bytes, pattern.At(used_bytes), kGuardBytes);
}

std::optional<int64_t> Guard::FindDamage() const {
  Pattern pattern(block);
  const char *after = block + used_bytes, *before = block - kGuardBytes;
  if (std::memcmp(after, pattern.At(used_bytes), kGuardBytes) != 0)
    return std::mismatch(after, after + kGuardBytes, pattern.At(used_bytes)).first - block;
  if (std::memcmp(before, pattern.At(0), kGuardBytes) == 0) return std::nullopt;
  int64_t index = kGuardBytes - 1;
  while (index > 0 && before[index] == pattern.At(0)[index]) --index;
  return index - kGuardBytes;
}

void* Heap::Allocate(size_t bytes) {
  std::lock_guard lock(mutex_);
  if (bytes > room_) return nullptr;
  size_t size = (std::max<size_t>(bytes, 1) + kHeapAlignment - 1) / kHeapAlignment * kHeapAlignment;
  void* pointer = size <= room_ ? std::aligned_alloc(kHeapAlignment, size) : nullptr;
  if (pointer == nullptr) return nullptr;
  sizes_[pointer] = size;
  room_ -= size;
  return pointer;
}

bool Heap::Free(void* pointer) {
  std::lock_guard lock(mutex_);
  auto entry = sizes_.extract(pointer);
  if (!entry) return false;
  room_ += entry.mapped();
  std::free(pointer);
  return true;
}

void Heap::Clear() {
  std::lock_guard lock(mutex_);
  for (auto [pointer, size] : sizes_) {
    room_ += size;
    std::free(pointer);
  }
  sizes_.clear();
}

}  // namespace offload::host
