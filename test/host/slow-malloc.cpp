// Preloaded, it makes the loader's large allocations slow, and prints "<" and ">" around each. Those are the
// blocks of thread-local storage that hold a kernel's shared memory.
#include <sys/auxv.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

extern "C" void* __libc_malloc(size_t bytes);

namespace {

constexpr size_t kLeastSlowBytes = 40'000;
constexpr uintptr_t kLoaderBytes = 1 << 18;

}  // namespace

extern "C" void* malloc(size_t bytes) {
  auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (bytes >= kLeastSlowBytes && caller - getauxval(AT_BASE) < kLoaderBytes) {
    if (write(STDOUT_FILENO, "<", 1) < 0) return nullptr;
    for (int naps = 0; naps < 60; ++naps) usleep(10'000);
    if (write(STDOUT_FILENO, ">", 1) < 0) return nullptr;
  }
  return __libc_malloc(bytes);
}
