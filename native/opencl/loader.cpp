#include "opencl/loader.h"

#include <atomic>
#include <mutex>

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
  is_open = library.error().empty();
  return library.error();
}

bool IsLoaderOpen() { return is_open; }

}  // namespace offload::opencl
