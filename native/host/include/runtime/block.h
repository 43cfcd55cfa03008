// Runs one block. Its threads are a plain loop until one of them must wait; that one and all later ones then
// become fibers. Each runs until it waits or ends, and waits are settled only when no fiber is ready. So
// nothing is counted on arrival, and a thread that has ended holds nobody up.
#pragma once

#include "checks.h"
#include "fiber.h"

namespace __gpu_offload {

// Instrumented code must not take the runtime in with it. And a debugger that steps over a call stays in its
// thread, where it would follow an inlined switch into the next.
#if defined(__GPU_OFFLOAD_LOCKSTEP__) || defined(__GPU_OFFLOAD_CHECKED__) || !defined(__OPTIMIZE__)
#define __GPU_OFFLOAD_FAST_PATH [[gnu::noinline, gnu::no_sanitize_thread]]
#else
#define __GPU_OFFLOAD_FAST_PATH [[gnu::always_inline]]
#endif

constexpr unsigned kYieldsPerSpin = 64;

// A place in the program: the calls that led to it, outermost first.
struct Path {
  const void* const* calls;
  unsigned depth;
};

struct Warp {
  unsigned alive;
  // The lanes at an operation that names its partners, and those that wait for their turn.
  unsigned waiting;
  unsigned queueing;
  // Those that have yielded, and that the queueing ones still wait for.
  unsigned lingering;
  Path paths[kWarpSize];
  struct Request {
    unsigned mask;
    unsigned line;
    const char* file;
    unsigned long long value;
  } requests[kWarpSize];
  // The outcome of each lane's last operation. It lasts until every ready fiber has run.
  unsigned partners[kWarpSize];
  unsigned long long values[kWarpSize];
};

struct Tally {
  unsigned threads;
  unsigned votes;
};

struct Block {
  Fiber* current;
  Fiber* ready;
  // Those at the barrier, in order of arrival. The last link is set when they are released.
  Fiber* arrived;
  Fiber** arrived_end;
  // Those that spin. They go on when no other is ready.
  Fiber* yielded;
  Fiber** yielded_end;
  unsigned yields;
  // How long lanes have lingered, and the last kernel in which that was too long.
  unsigned lingered;
  ThreadLoop impatient_kernel;
  // The fiber on the native thread's own stack, which is resumed when all have ended.
  Fiber* first;
  unsigned waiting_warps;
  Tally open_tally;
  Tally closed_tally;
  ThreadLoop kernel;
  const char* arguments;
  void* first_frame;
  Warp warps[kMostThreads / kWarpSize];
  Fiber fibers[kMostThreads];
};

static thread_local Block block;
static thread_local bool has_fibers;

// The current thread has made a volatile access since it last waited.
static thread_local bool is_after_volatile;

// Appends a group of lanes to a list, and returns its new end.
[[gnu::always_inline]] inline Fiber** Release(unsigned warp_index, unsigned group, Fiber** end) {
  Warp& warp = block.warps[warp_index];
  warp.waiting &= ~group;
  warp.queueing &= ~group;
  for (unsigned rest = group; rest != 0; rest &= rest - 1) {
    unsigned lane = __builtin_ctz(rest);
    warp.partners[lane] = group;
    warp.values[lane] = warp.requests[lane].value;
    *end = &block.fibers[warp_index * kWarpSize + lane];
    end = &(*end)->next;
  }
  return end;
}

// The queueing lanes that are at the earliest place. Running those first is what makes a warp reconverge.
[[gnu::no_sanitize_thread]] inline unsigned EarliestLanes(const Warp& warp) {
  const Path* earliest = &warp.paths[__builtin_ctz(warp.queueing)];
  unsigned group = 0;
  for (unsigned rest = warp.queueing; rest != 0; rest &= rest - 1) {
    const Path* path = &warp.paths[__builtin_ctz(rest)];
    const unsigned depth = path->depth < earliest->depth ? path->depth : earliest->depth;
    unsigned level = 0;
    while (level < depth && path->calls[level] == earliest->calls[level]) ++level;
    if (level == depth) {
      group |= rest & -rest;
    } else if (path->calls[level] < earliest->calls[level]) {
      earliest = path;
      group = rest & -rest;
    }
  }
  return group;
}

// Releases the lanes whose partners have all arrived. Those may have yet to catch up with the queueing lanes,
// which go only when there are none.
[[gnu::no_sanitize_thread]] inline Fiber** ReleaseLanes(unsigned warp_index, Fiber** end) {
  Warp& warp = block.warps[warp_index];
  Fiber** const start = end;
  for (unsigned unseen = warp.waiting; unseen != 0;) {
    const unsigned mask = warp.requests[__builtin_ctz(unseen)].mask;
    unsigned group = 0;
    for (unsigned rest = unseen; rest != 0; rest &= rest - 1)
      if (warp.requests[__builtin_ctz(rest)].mask == mask) group |= rest & -rest;
    unseen &= ~group;
    if ((mask & warp.alive & ~group) != 0) continue;
    __GPU_OFFLOAD_CHECK(PassWarpOperation(warp_index, group));
    end = Release(warp_index, group, end);
  }
  if (end == start && warp.queueing != 0 && warp.lingering == 0)
    end = Release(warp_index, EarliestLanes(warp), end);
  if ((warp.waiting | warp.queueing) == 0) block.waiting_warps &= ~(1u << warp_index);
  return end;
}

[[noreturn, gnu::cold, gnu::no_sanitize_thread]] inline void FailWithDeadlock() {
  unsigned warp_index = __builtin_ctz(block.waiting_warps);
  const Warp& warp = block.warps[warp_index];
  unsigned lane = __builtin_ctz(warp.waiting);
  threadIdx = block.fibers[warp_index * kWarpSize + lane].index;
  Fail(FaultKind::kDeadlock, warp.requests[lane].file, warp.requests[lane].line);
}

// No fiber is ready. Returns a list of those that can go on.
[[gnu::noinline, gnu::no_sanitize_thread]] inline Fiber* SettleWaits() {
  if (block.waiting_warps != 0 || block.yielded_end != &block.yielded) {
    Fiber* released = nullptr;
    Fiber** end = &released;
    for (unsigned rest = block.waiting_warps; rest != 0; rest &= rest - 1)
      end = ReleaseLanes(__builtin_ctz(rest), end);
    *block.yielded_end = nullptr;
    block.yielded_end = &block.yielded;
    *end = block.yielded;
    if (released == nullptr) FailWithDeadlock();
    if (block.yielded != nullptr && ++block.yields % kYieldsPerSpin == 0) services->spin();
    return released;
  }
  __GPU_OFFLOAD_CHECK(PassBarrier());
  *block.arrived_end = nullptr;
  block.arrived_end = &block.arrived;
  block.closed_tally = block.open_tally;
  block.open_tally = {};
  return block.arrived != nullptr ? block.arrived : block.first;
}

[[gnu::always_inline]] inline void Suspend(Fiber* self) {
  Fiber* next = block.ready;
  if (__builtin_expect(next == nullptr, 0)) next = SettleWaits();
  block.ready = next->next;
  block.current = next;
  threadIdx = next->index;
  __GPU_OFFLOAD_CHECK(SwitchThread(next->rank));
  Switch(self, next);
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void EndThread() {
  is_after_volatile = false;
  Fiber* self = block.current;
  block.warps[self->rank / kWarpSize].alive &= ~(1u << self->rank % kWarpSize);
  Suspend(self);
}

[[gnu::no_sanitize_thread]] inline void RunFiber() {
#ifdef __GPU_OFFLOAD_LOCKSTEP__
  block.current->first_frame = __builtin_frame_address(0);
#endif
  block.kernel(block.arguments, block.current->rank, block.current->rank + 1);
  EndThread();
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void StartFibers() {
  const unsigned first = ThreadRank(), size = BlockSize();
  char* stacks = services->fiber_stacks();
  for (unsigned warp = 0; warp * kWarpSize < size; ++warp)
    block.warps[warp].alive = block.warps[warp].waiting = block.warps[warp].queueing =
        block.warps[warp].lingering = 0;
  uint3 index = threadIdx;
  for (unsigned rank = first; rank < size; ++rank) {
    Fiber& fiber = block.fibers[rank];
    fiber.rank = rank;
    fiber.index = index;
    fiber.next = rank + 1 < size ? &fiber + 1 : nullptr;
    PrepareFiber(fiber, stacks, rank == first ? nullptr : RunFiber);
    block.warps[rank / kWarpSize].alive |= 1u << rank % kWarpSize;
    if (++index.x < blockDim.x) continue;
    index.x = 0;
    if (++index.y == blockDim.y) index = {0, 0, index.z + 1};
  }
  block.first = block.current = &block.fibers[first];
  block.first->first_frame = block.first_frame;
  block.ready = block.first->next;
  block.yielded_end = &block.yielded;
  block.lingered = 0;
  block.arrived_end = &block.arrived;
  block.waiting_warps = 0;
  block.open_tally = {};
  has_fibers = true;
}

[[gnu::always_inline]] inline Fiber* ThisFiber() {
#ifdef __GPU_OFFLOAD_LOCKSTEP__
  is_after_volatile = false;
#endif
  if (__builtin_expect(!has_fibers, 0)) StartFibers();
  return block.current;
}

__GPU_OFFLOAD_FAST_PATH inline void WaitForBlock() {
  Fiber* self = ThisFiber();
  *block.arrived_end = self;
  block.arrived_end = &self->next;
  Suspend(self);
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void WaitForGrid(Site site) {
  NoticeBarrier(site);
  WaitForBlock();
  if (ThreadRank() == 0) {
    __GPU_OFFLOAD_CHECK(ReachGridBarrier());
    if (!services->wait_for_grid()) Fail(FaultKind::kGridDeadlock, site.file, site.line);
    __GPU_OFFLOAD_CHECK(PassGridBarrier());
  }
  WaitForBlock();
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline Tally VoteInBlock(bool vote) {
  ThisFiber();
  block.open_tally.threads += 1;
  block.open_tally.votes += vote;
  WaitForBlock();
  return block.closed_tally;
}

struct Exchange {
  unsigned lane;
  unsigned partners;
  // By lane; only the partners' are meaningful.
  const unsigned long long* values;
};

[[gnu::noinline, gnu::no_sanitize_thread]] inline Exchange ExchangeInWarp(unsigned mask,
                                                                          unsigned long long value,
                                                                          Site site) {
  __GPU_OFFLOAD_CHECK(ReachWarpOperation(mask, __GPU_OFFLOAD_FRAME));
  Fiber* self = ThisFiber();
  const unsigned lane = self->rank % kWarpSize;
  Warp& warp = block.warps[self->rank / kWarpSize];
  warp.requests[lane] = {mask, site.line, site.file, value};
  warp.waiting |= 1u << lane;
  block.waiting_warps |= 1u << self->rank / kWarpSize;
  Suspend(self);
  return {lane, warp.partners[lane], warp.values};
}

[[gnu::always_inline]] inline unsigned WaitForTurn(Fiber* self, Path path) {
  const unsigned lane = self->rank % kWarpSize;
  Warp& warp = block.warps[self->rank / kWarpSize];
  warp.paths[lane] = path;
  warp.queueing |= 1u << lane;
  block.waiting_warps |= 1u << self->rank / kWarpSize;
  Suspend(self);
  return warp.partners[lane];
}

[[gnu::noinline, gnu::no_sanitize_thread]] inline void Yield() {
  Fiber* self = ThisFiber();
  *block.yielded_end = self;
  block.yielded_end = &self->next;
  Suspend(self);
}

// Before glibc 2.40, a thread's first use of a module's thread-local storage can overwrite vector registers
// that the compiler counts on. This is that first use, and it holds nothing in them.
[[gnu::noinline, gnu::no_sanitize_thread]] inline void SetServices(const Services* given) {
  services = given;
}

[[gnu::no_sanitize_thread]] inline void Enter(const Launch& launch, ThreadLoop kernel) {
  SetServices(launch.services);
  __asm__ volatile("" ::: "memory");
  // A constructor would call hooks, and so the last launch's checker.
  gridDim.x = launch.grid.x, gridDim.y = launch.grid.y, gridDim.z = launch.grid.z;
  blockDim.x = launch.block.x, blockDim.y = launch.block.y, blockDim.z = launch.block.z;
  block.kernel = kernel;
  block.arguments = launch.arguments;
#ifdef __GPU_OFFLOAD_CHECKED__
  SetChecker(launch.checker);
#endif
}

[[gnu::no_sanitize_thread]] inline void RunBlock(unsigned x, unsigned y, unsigned z) {
#ifdef __GPU_OFFLOAD_LOCKSTEP__
  block.first_frame = __builtin_frame_address(0);
  is_after_volatile = false;
#endif
  blockIdx = {x, y, z};
  has_fibers = false;
  __GPU_OFFLOAD_CHECK(StartBlock(x, y, z));
  block.kernel(block.arguments, 0, BlockSize());
  if (has_fibers) EndThread();
  __GPU_OFFLOAD_CHECK(EndBlock());
}

}  // namespace __gpu_offload
