// What the addon and compiled kernels agree on. Both include it, and kernels have no standard headers.
#pragma once

namespace __gpu_offload {

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kWarpSize = 32;

// The 512 KiB of local memory that CUDA allows a thread, and room for the C library. The odd 320 bytes keep
// the tops of neighbouring stacks out of each other's cache sets.
constexpr unsigned long kFiberStackBytes = (512 + 64) * 1024 + 320;

struct Triple {
  unsigned x, y, z;
};

enum class FaultKind : int {
  kAssertion,
  kTrap,
  kDivisionByZero,
  kDeadlock,
  kBadFree,
  kBadAddress,
  kBadArithmetic,
  kBadInstruction,
  kWriteBefore,
  kWriteAfter,
  kNoMemory,
  kGridDeadlock,
  kBadSurfaceAccess,
  // The site's text says what the kernel did.
  kDescribed,
};

// `file` and `text` may be null.
struct FaultSite {
  FaultKind kind;
  Triple thread;
  const char* file;
  unsigned line;
  const char* text;
};

// The addon's functions. Each acts on the block that the calling thread is running.
struct Services {
  // Never returns.
  void (*fail)(const FaultSite& site);
  int (*print)(const char* format, __builtin_va_list arguments);
  void* (*allocate)(unsigned long bytes);
  // False if `allocate` did not return the pointer.
  bool (*free)(void* pointer);
  long long (*nanoseconds)();
  void (*sleep)(unsigned nanoseconds);
  // The lowest address of kMostThreads stacks.
  char* (*fiber_stacks)();
  // The portable switch. With `entry`, fiber `to` starts there on its own stack.
  void (*switch_fiber)(unsigned from, unsigned to, void (*entry)());
  // One thread of each block calls it. False if some block never will.
  bool (*wait_for_grid)();
  // Threads of the block keep polling, perhaps for a block that has yet to start.
  void (*spin)();
};

class Checker;

struct Launch {
  const Services* services;
  Triple grid;
  Triple block;
  const char* arguments;
  // The calling thread's own. Null unless the module was compiled for checking.
  Checker* checker;
  unsigned shared_bytes;
};

// Runs the threads of the current block whose ranks are in [first, end).
using ThreadLoop = void (*)(const char* arguments, unsigned first, unsigned end);

// A module's one export, named `__gpu_offload_module`.
struct Module {
  // Each native thread calls it before its first block of a launch.
  void (*enter)(const Launch& launch, ThreadLoop kernel);
  void (*run_block)(unsigned x, unsigned y, unsigned z);
  // The kernels' thread loops, then the globals.
  void* const* addresses;
};

}  // namespace __gpu_offload
