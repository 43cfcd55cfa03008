#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <optional>

#include "host/fault.h"
#include "host/grid_barrier.h"
#include "host/memory.h"

namespace offload::host {

struct Worker;

// Marks a stretch inside RunKernelCode that takes locks, and so must not be jumped out of.
class OutsideKernel {
 public:
  OutsideKernel();
  ~OutsideKernel();

  Worker& worker;
};

// The addon's functions, for a module that runs inside RunKernelCode.
const abi::Services& KernelServices();

// Runs `body` on this thread, and returns the fault that cut it short, if any. A fault or an interruption
// jumps out of it, so it holds nothing that needs a destructor. Only a cooperative launch has a `grid`.
std::optional<Fault> RunKernelCode(Heap& heap, const std::atomic<bool>& is_stopped, GridBarrier* grid,
                                   const std::function<void()>& on_spin, const std::function<void()>& body);

// This thread, made ready for Interrupt.
pthread_t InterruptibleThread();

// Makes a thread leave RunKernelCode, if its `is_stopped` is set and it holds no lock of
// ours. Otherwise this does nothing.
void Interrupt(pthread_t thread);

}  // namespace offload::host
