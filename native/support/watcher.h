#pragma once

#include <napi.h>

#include <functional>
#include <optional>

namespace offload {

// Returns a status once the wait is over. It must not block.
using Probe = std::function<std::optional<int>()>;

// Resolves with the probe's status. One thread serves every wait in the process: it sleeps between
// probes for a small fraction of the time already waited, and for good while nothing is awaited.
//
// CUDA's blocking events are no substitute. Each needs a thread of its own, cannot be given up at
// exit, and the 57th one pending on a stream blocks the thread that records it.
Napi::Promise Watch(Napi::Env env, Probe probe);

}  // namespace offload
