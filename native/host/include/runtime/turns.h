// Threads that take turns: one that spins lets the others run, and the lanes of a warp can keep in step.
#pragma once

#include "block.h"

namespace __gpu_offload {

// A thread is taken to spin once it has seen the same value in the same place this often. A volatile read is
// seldom a wait.
constexpr unsigned kAtomicPatience = 16;
constexpr unsigned kVolatilePatience = 256;
// The polls of a block, about a tenth of a second's, after which its lanes stop waiting for those that spin.
constexpr unsigned kLongestLinger = 1 << 18;
// Enough turns for every other lane that spins, in a loop of its own, to step aside too.
constexpr unsigned kTurnsAside = 256;
// A prime, so that in a loop of several polls each comes to be watched.
constexpr unsigned kPollsPerWatch = 61;

struct Watch {
  unsigned long long sight;
  unsigned repeats;
  unsigned misses;
};

static thread_local Watch watches[kMostThreads];

// Lets other warps and blocks run. The loop may well end by itself, so the lanes that are past it wait on. If
// it does not, it may be waiting for them, and they go ahead as they would on a GPU. `cost` is in polls.
[[gnu::noinline, gnu::no_sanitize_thread]] inline void Spin([[maybe_unused]] unsigned cost) {
#ifdef __GPU_OFFLOAD_LOCKSTEP__
  const unsigned rank = ThisFiber()->rank, lane_bit = 1u << rank % kWarpSize;
  Warp& warp = block.warps[rank / kWarpSize];
  if (block.impatient_kernel != block.kernel && (block.lingered += cost) < kLongestLinger) {
    warp.lingering |= lane_bit;
    Yield();
    warp.lingering &= ~lane_bit;
    return;
  }
  block.impatient_kernel = block.kernel;
  unsigned turns = 0;
  do Yield();
  while (++turns < kTurnsAside && (warp.queueing != 0 || turns == 1));
#else
  Yield();
#endif
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void Poll(const volatile void* address,
                                                            unsigned long long value, unsigned patience) {
  constexpr unsigned long long kOdd = 0x9e3779b97f4a7c15;
  const unsigned long long place = blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
  const unsigned long long sight = (place * kOdd + (unsigned long long)address) * kOdd + value;
  Watch& watch = watches[threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)];
  if (sight == watch.sight) {
    watch.misses = 0;
    if (watch.repeats < patience) ++watch.repeats;
    if (watch.repeats == patience) Spin(1);
  } else if (++watch.misses == kPollsPerWatch) {
    watch = {sight, 0, 0};
  }
}

// Wraps any read that a thread might repeat until another thread has changed the value. An atomic whose
// `operand` keeps changing, as in a search for a maximum, is at work.
template <class T>
T Polled(const volatile void* address, T value, T operand = T()) {
  constexpr unsigned long kBytes = sizeof value < 8 ? sizeof value : 8;
  unsigned long long seen = 0, given = 0;
  __builtin_memcpy(&seen, &value, kBytes);
  __builtin_memcpy(&given, &operand, kBytes);
  Poll(address, seen + 0x9e3779b97f4a7c15 * given, kAtomicPatience);
  return value;
}

#ifdef __GPU_OFFLOAD_LOCKSTEP__

// Waits until no lane of the warp is at an earlier place, and returns the lanes that are at this one. The
// code is unoptimised, so addresses follow the source's order. `place` stands for the caller's own address.
[[gnu::noinline, gnu::no_sanitize_thread]] inline unsigned TakeTurn(const void* place = nullptr) {
  Fiber* self = ThisFiber();
  // On x86-64 and AArch64 alike, a frame starts with its caller's frame and the address to return to.
  void** const own = (void**)__builtin_frame_address(0);
  unsigned depth = 0;
  for (void** frame = own; frame != self->first_frame; frame = (void**)frame[0]) ++depth;
  const void** const calls = (const void**)__builtin_alloca(depth * sizeof(void*));
  unsigned level = depth;
  for (void** frame = own; level > 0; frame = (void**)frame[0]) calls[--level] = frame[1];
  if (place != nullptr) calls[depth - 2] = place;
  // The outermost call tells only whether the thread began on a stack of its own.
  return WaitForTurn(self, {calls + 1, depth - 1});
}

#else

// The first pass looks for calls of this, and has their module compiled in lockstep.
[[gnu::noinline]] inline unsigned TakeTurn(const void* = nullptr) { __builtin_trap(); }

#endif

}  // namespace __gpu_offload
