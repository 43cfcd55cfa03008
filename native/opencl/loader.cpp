#include "opencl/loader.h"

#include <atomic>
#include <mutex>

#include "opencl/tracking.h"
#include "support/library.h"

namespace offload::opencl {

namespace {

std::atomic<bool> is_open{false};

}  // namespace

std::string OpenLoader(const std::string& file) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  if (is_open) return "";

  Library library(file);
#define BIND(name, ...) library.Bind(name, #name);
  OPENCL_PLAIN_CALLS(BIND)
  OPENCL_ADAPTED_CALLS(BIND)
#undef BIND
  if (!library.error().empty()) return library.error();
  TrackResources();
  is_open = true;
  return "";
}

bool IsLoaderOpen() { return is_open; }

int EventStatus(Handle event) {
  constexpr uint32_t kExecutionStatus = 0x11D3;
  int execution = 0;
  int status = clGetEventInfo(event, kExecutionStatus, sizeof execution, &execution, nullptr);
  return status != 0 ? status : execution;
}

}  // namespace offload::opencl
