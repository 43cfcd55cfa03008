#include "support/exit_gate.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace offload {

namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable emptied;
  int inside = 0;
  bool is_shut = false;
};

Gate& TheGate() {
  static auto* gate = new Gate;  // leaked, as the background threads are
  return *gate;
}

void Shut() {
  Gate& gate = TheGate();
  std::unique_lock lock(gate.mutex);
  if (std::exchange(gate.is_shut, true)) return;
  gate.emptied.wait_for(lock, kLongestWaitAtExit, [&] { return gate.inside == 0; });
}

}  // namespace

bool UnlessExiting(const std::function<void()>& call) {
  Gate& gate = TheGate();
  std::unique_lock lock(gate.mutex);
  if (gate.is_shut) return false;
  ++gate.inside;
  lock.unlock();
  call();
  lock.lock();
  if (--gate.inside == 0) gate.emptied.notify_all();
  return true;
}

// The main thread may never have loaded the addon. Exit handlers run last to first, and vendors add theirs
// at any time, so only one that is added now is sure to precede those of the libraries that this worker used.
void NoteEndOfJsThread() {
  if (syscall(SYS_gettid) == getpid() || std::atexit(Shut) != 0) Shut();
}

}  // namespace offload
