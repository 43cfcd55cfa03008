#pragma once

#include <array>
#include <cstdint>

#include "host/include/runtime/abi.h"
#include "host/include/runtime/check_abi.h"

namespace offload::host {

namespace abi = ::__gpu_offload;

// What the checker saw. The wording is TypeScript's.
struct Finding {
  enum class Kind : int {
    kOutOfBounds,
    kFreed,
    kMisaligned,
    kUninitialised,
    kRace,
    kLockstep,
    kBadIndex,
    kDivergentBarrier,
    kSkippedBarrier,
    kBadMask,
    kBadFree,
    kLocalAtomic,
  };

  // One thread's part in it.
  struct Side {
    abi::Access access{};
    uint64_t block = 0;
    unsigned thread = 0;
    // Return addresses as offsets in the module's code, innermost first, and then zeros.
    std::array<uint32_t, 8> sites{};
  };

  // The memory that holds the address, or else lies nearest to it.
  struct Place {
    enum class Kind : int { kNone, kArgument, kBuffer, kShared, kHeap, kStack };
    Kind kind{};
    // Among the launch's pointers, or the module's shared variables.
    uint32_t index = 0;
    uintptr_t start = 0;
    uint64_t bytes = 0;

    uint64_t DistanceTo(uintptr_t address) const {
      if (kind == Kind::kNone) return UINT64_MAX;
      return address < start ? start - address : address - start < bytes ? 0 : address - start - bytes + 1;
    }
  };

  Kind kind{};
  Side side;
  // Of a race or a divergent barrier.
  Side other;
  Place place;
  uintptr_t address = 0;
  // The access's size, or the alignment, the index or the mask.
  int64_t number = 0;
  // An array's type. A report jumps past destructors, so this is no string.
  std::array<char, 96> text{};
  abi::Triple grid{}, block{};
};

}  // namespace offload::host
