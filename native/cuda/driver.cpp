#include "cuda/driver.h"

#include <mutex>

#include "cuda/tracking.h"
#include "support/library.h"

namespace offload::cuda {

OpenedLibrary OpenDriver(const std::string& file) {
  static std::mutex mutex;
  static auto* path = new std::string;
  std::lock_guard lock(mutex);
  if (!path->empty()) return {*path, ""};

  Library library(file);
#define BIND(name, symbol, required, ...) library.Bind(name, symbol, required);
  CUDA_CALLS(BIND)
#undef BIND
  if (library.error().empty()) {
    TrackResources();
    *path = library.path();
  }
  return {library.path(), library.error()};
}

}  // namespace offload::cuda
