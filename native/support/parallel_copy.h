#pragma once

#include <chrono>
#include <cstddef>

namespace offload {

struct CopyRequest {
  char* target;
  const char* source;
  size_t size;
  // How many threads may take part, the caller included.
  unsigned threads;
  // No new chunk is begun after this long.
  std::chrono::microseconds budget;
};

// Copies a prefix of the request, at least one chunk, and returns its length. No other thread touches
// either range after it returns.
size_t ParallelCopy(const CopyRequest& request);

}  // namespace offload
