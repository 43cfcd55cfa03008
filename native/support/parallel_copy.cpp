#include "support/parallel_copy.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <mutex>
#include <thread>

#include "support/background.h"
#include "support/streaming_copy.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace offload {

namespace {

using Clock = std::chrono::steady_clock;

// Each thread gets a few chunks, so that one that comes late still finds some.
constexpr size_t kChunksPerThread = 2;
constexpr size_t kSmallestChunk = 16 << 10;
constexpr size_t kLargestChunk = 128 << 10;
// A helper takes about 60 microseconds to wake, and a copy smaller than this is over by then.
constexpr size_t kSmallestWaking = 512 << 10;
// One call makes fewer copies than this.
constexpr unsigned kShortestRun = 6;
// Helpers wait for the next copy for about as long as the bus and a kernel could take over the last one.
constexpr size_t kBytesPerSpinMicrosecond = 2 << 10;
constexpr size_t kMostSpinMicroseconds = 300;
// A helper that only copies and spins would keep its core from the garbage collector's threads for a whole
// time slice, and its CPU time would be booked up to a tick late.
constexpr std::chrono::microseconds kBetweenYields(100);
// One for each bit of a futex's mask.
constexpr unsigned kMostHelpers = 31;

void Relax() {
#ifdef __SSE2__
  _mm_pause();
#else
  std::this_thread::yield();
#endif
}

// Chunks are claimed in order and always finished, so what has been copied is a prefix.
class Copy {
 public:
  explicit Copy(const CopyRequest& request) : request_(request), deadline_(Clock::now() + request.budget) {}

  void Help() {
    do {
      const size_t chunk = ChunkAfter(claimed_.load(std::memory_order_relaxed));
      const size_t start = claimed_.fetch_add(chunk);
      if (start >= request_.size) return;
      const size_t size = std::min(chunk, request_.size - start);
      StreamingCopy(request_.target + start, request_.source + start, size);
    } while (Clock::now() < deadline_);
  }

  size_t copied() const { return std::min(claimed_.load(), request_.size); }

 private:
  // Chunks shrink towards the end, so that the threads finish together.
  size_t ChunkAfter(size_t claimed) const {
    const size_t left = request_.size - std::min(claimed, request_.size);
    const size_t share = left / (kChunksPerThread * std::max(request_.threads, 1u));
    return std::clamp(share & -kSmallestChunk, kSmallestChunk, kLargestChunk);
  }

  const CopyRequest request_;
  const Clock::time_point deadline_;
  alignas(64) std::atomic<size_t> claimed_{0};
};

// A copy calls on the first few helpers, so that small copies let the others sleep.
class Crew {
 public:
  // Works alone if another JS thread has the crew.
  void Run(Copy& copy, size_t size, unsigned helpers) {
    std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return copy.Help();
    // Waking is worth its cost for a large copy, or for the next ones if copies are coming in a run.
    run_ = Clock::now() < spin_end_ ? std::min(run_ + 1, kShortestRun) : 1;
    const bool wakes = size >= kSmallestWaking || run_ == kShortestRun;
    while (wakes && hired_ < helpers && StartThread([this, bit = 1u << hired_] { Serve(bit); })) ++hired_;

    const uint32_t called = (1u << helpers) - 1;
    const std::chrono::microseconds spin(std::min(size / kBytesPerSpinMicrosecond, kMostSpinMicroseconds));
    called_.store(called, std::memory_order_relaxed);
    spin_.store(spin, std::memory_order_relaxed);
    current_ = &copy;
    ++round_;
    if (wakes && (asleep_ & called)) Futex(FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, called);
    copy.Help();
    // A helper announces itself before it looks at current_, so none can enter after this wait.
    current_ = nullptr;
    for (int spins = 0; inside_ != 0; ++spins) spins < 4096 ? Relax() : std::this_thread::yield();
    spin_end_ = Clock::now() + spin;
  }

 private:
  void Futex(int operation, uint32_t value, uint32_t mask) {
    syscall(SYS_futex, &round_, operation, value, nullptr, nullptr, mask);
  }

  void Serve(uint32_t bit) {
    Clock::time_point until, yielded;
    for (uint32_t seen = 0;;) {
      while (round_ == seen && Clock::now() < until) Relax();
      if (round_ == seen) {
        asleep_ |= bit;
        Futex(FUTEX_WAIT_BITSET_PRIVATE, seen, bit);
        asleep_ &= ~bit;
      }
      seen = round_;
      if (!(called_.load(std::memory_order_relaxed) & bit)) continue;
      ++inside_;
      if (Copy* copy = current_) copy->Help();
      --inside_;
      const Clock::time_point now = Clock::now();
      until = now + spin_.load(std::memory_order_relaxed);
      if (now - yielded < kBetweenYields) continue;
      yielded = now;
      std::this_thread::yield();
    }
  }

  std::mutex turn_;
  unsigned hired_ = 0;
  unsigned run_ = 0;
  Clock::time_point spin_end_;
  alignas(64) std::atomic<uint32_t> round_{0};
  std::atomic<uint32_t> called_{0};
  std::atomic<std::chrono::microseconds> spin_{};
  alignas(64) std::atomic<Copy*> current_{nullptr};
  std::atomic<int> inside_{0};
  alignas(64) std::atomic<uint32_t> asleep_{0};
};

}  // namespace

size_t ParallelCopy(const CopyRequest& request) {
  static auto* crew = new Crew;  // leaked, as the background threads are
  Copy copy(request);
  if (request.threads > 1) {
    crew->Run(copy, request.size, std::min(request.threads - 1, kMostHelpers));
  } else {
    copy.Help();
  }
  return copy.copied();
}

}  // namespace offload
