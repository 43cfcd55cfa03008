// Keeps vendor calls that no JS thread waits for from overlapping the vendors' exit handlers.
#pragma once

#include <chrono>
#include <functional>

namespace offload {

// A driver call can wait on a kernel that never ends; exit must not.
constexpr std::chrono::seconds kLongestWaitAtExit{10};

// Makes the call and returns true, unless the process is ending.
bool UnlessExiting(const std::function<void()>& call);

// Called on a JS thread that is ending. If that is the main one, it shuts the gate and waits for the calls
// inside. For a worker, it has exit() do so.
void NoteEndOfJsThread();

}  // namespace offload
