// What a module compiled for checking tells the addon.
#pragma once

#include "recorder.h"

namespace __gpu_offload {

// The odd ones write. The last two are the same as an earlier one, but for what they ask of memory that was
// never written: a copy may take padding along, and a store takes nothing.
enum class Access : unsigned {
  kRead = 0,
  kWrite = 1,
  kVolatileRead = 2,
  kVolatileWrite = 3,
  kAtomicLoad = 4,
  kAtomicUpdate = 5,
  kAtomicAdd = 7,
  kCopy = 8 + kRead,
  kAtomicStore = 8 + kAtomicUpdate,
};

#ifdef __OPTIMIZE__
constexpr bool kIsOptimised = true;
#else
constexpr bool kIsOptimised = false;
#endif

// Watches one native thread. A `frame` is that of a function which the kernel has called, and a call that
// finds a bug does not return.
class Checker : public Recorder {
 public:
  __GPU_OFFLOAD_USUAL void SwitchThread(unsigned rank) {
    if (!TrySwitch(rank)) FinishSwitch();
  }
  __GPU_OFFLOAD_USUAL void ReadWord(const void* address, const Frame* frame) {
    if (!kIsOptimised || !TryRead((unsigned long)address, frame)) TouchWord(address, Access::kRead, frame);
  }
  __GPU_OFFLOAD_USUAL void WriteWord(const void* address, const Frame* frame) {
    if (!kIsOptimised || !TryWrite((unsigned long)address, frame)) TouchWord(address, Access::kWrite, frame);
  }

  // Shared variables lie at known offsets from `anchor`.
  virtual void Attach(const void* anchor) = 0;
  virtual void StartBlock(unsigned x, unsigned y, unsigned z) = 0;
  virtual void EndBlock() = 0;
  // What is left to do when `TrySwitch` is false.
  virtual void FinishSwitch() = 0;

  // Each comes just before the access. The first is for a plain one to a word, which the recorder has not
  // taken.
  virtual void TouchWord(const void* address, Access access, const Frame* frame) = 0;
  virtual void Touch(const void* address, unsigned long bytes, Access access, const Frame* frame) = 0;

  // What the compiler's own checks have found.
  virtual void NoteMisaligned(const void* address, unsigned long alignment, const Frame* frame) = 0;
  virtual void NoteOutsideObject(const void* address, const Frame* frame) = 0;
  virtual void NoteBadIndex(long long index, const char* array_type, unsigned line, const Frame* frame) = 0;

  virtual void Fence(bool is_for_grid) = 0;
  // The warp operation that follows orders memory, as a shuffle or a vote does not.
  virtual void ReachWarpBarrier() = 0;
  virtual void ReachWarpOperation(unsigned mask, const Frame* frame) = 0;
  virtual void PassWarpOperation(unsigned warp, unsigned lanes) = 0;
  virtual void ReachBarrier(const char* file, unsigned line, const Frame* frame) = 0;
  virtual void PassBarrier() = 0;
  // Between two of the block's barriers.
  virtual void ReachGridBarrier() = 0;
  virtual void PassGridBarrier() = 0;

  virtual void* Allocate(unsigned long bytes) = 0;
  virtual void Free(void* pointer, const Frame* frame) = 0;

 protected:
  ~Checker() = default;
};

}  // namespace __gpu_offload
