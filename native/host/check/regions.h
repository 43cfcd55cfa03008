#pragma once

#include <list>
#include <map>

#include "host/check/launch_check.h"

namespace offload::host {

// Bytes that a kernel may use.
struct Region {
  bool Holds(uintptr_t address, size_t count) const {
    return address - start < bytes && bytes - (address - start) >= count;
  }
  bool is_shared() const { return place.kind == Finding::Place::Kind::kShared; }
  bool is_heap() const { return place.kind == Finding::Place::Kind::kHeap; }

  uintptr_t start = 0;
  size_t bytes = 0;
  // The address of the first word of the shadow, and of `written`.
  uintptr_t origin = 0;
  // Null if its accesses are not followed.
  const Page* pages = nullptr;
  Written::Word* written_words = nullptr;
  Finding::Place place;
  Shadow* shadow = nullptr;
  Written* written = nullptr;
};

// The regions that one native thread has met in a launch. Its shared memory is its own.
class Regions {
 public:
  // The thread runs the kernel below `stack_top`.
  Regions(LaunchCheck& launch, const void* stack_top);

  void Attach(const void* anchor) { anchor_ = uintptr_t(anchor); }
  // Forgets what has been done to shared memory.
  void StartBlock();

  // Neither takes a lock. The first gives null for a region that has yet to be met.
  const Region* Known(uintptr_t address, size_t bytes) const;
  bool IsOnStack(uintptr_t address) const { return stack_.Holds(address, 1) || fibers_.Holds(address, 1); }

  void NoteFibers(const char* stacks);
  // Null if the kernel must not use these bytes.
  const Region* Meet(uintptr_t address, size_t bytes);
  const Region* Heap();
  // Sets the finding's kind and place, for an address that has no region.
  void Explain(Finding& finding);

 private:
  struct Shared {
    Shared(PagePool& pool, size_t bytes) : bytes(bytes), shadow(pool, bytes), written(bytes, false) {}
    const size_t bytes;
    Shadow shadow;
    Written written;
  };

  const Region* Add(Finding::Place place, uintptr_t origin = 0, Shadow* shadow = nullptr,
                    Written* written = nullptr);
  const Region* Add(Finding::Place place, const std::shared_ptr<Buffer>& buffer);
  const Region* MeetVariable(uintptr_t address, size_t bytes);
  const Region* MeetBuffer(uintptr_t address, size_t bytes);
  Finding::Place PlaceOfVariable(size_t index) const;

  LaunchCheck& launch_;
  uintptr_t anchor_ = 0;
  Region stack_, fibers_;
  // Views can overlap, so they are searched one by one.
  std::list<Region> views_;
  std::map<uintptr_t, Region> others_;
  std::list<Shared> shared_;
};

}  // namespace offload::host
