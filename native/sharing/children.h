// Keeps a child process from starting while a descriptor lacks FD_CLOEXEC.
#pragma once

#include <pthread.h>

#include <mutex>

namespace offload::sharing {

// Hold it around posix_spawn, which runs no fork handlers.
inline std::mutex child_start;

// Forks, such as Node's, wait for the result's end. Call it only once the driver has started: handlers run
// latest first, and a fork must not hold a lock of the driver's while it waits here.
inline std::unique_lock<std::mutex> HoldChildrenBack() {
  constexpr auto unlock = [] { child_start.unlock(); };
  [[maybe_unused]] static const int registered = pthread_atfork([] { child_start.lock(); }, unlock, unlock);
  return std::unique_lock(child_start);
}

}  // namespace offload::sharing
