#include "support/populate.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <system_error>
#include <thread>
#include <vector>

namespace offload {

namespace {

constexpr uintptr_t kPage = 4 << 10;
constexpr uintptr_t kHugePage = 2 << 20;

}  // namespace

void Populate(char* start, size_t size, unsigned threads) {
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + kHugePage - 1) & -kHugePage;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(start) + size) & -kHugePage;
  if (end <= first) return;
#ifdef MADV_HUGEPAGE
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif

  // Each huge page goes to one thread. Threads that fault on the same one each clear a copy of it.
  std::atomic<uintptr_t> next{first};
  auto touch = [&] {
    for (uintptr_t huge = 0; (huge = next.fetch_add(kHugePage)) < end;) {
      for (uintptr_t page = huge; page < huge + kHugePage; page += kPage)
        *reinterpret_cast<volatile char*>(page) = 0;
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back(touch);
  } catch (const std::system_error&) {
    // Fewer threads only take longer.
  }
  touch();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace offload
