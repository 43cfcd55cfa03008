#include "support/parallel_copy.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <thread>

#include "support/background.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace offload {

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kChunk = 128 << 10;
// Below this, waking helpers costs more than they save.
constexpr size_t kSmallestShared = 4 * kChunk;
// The next slice of a transfer usually comes within this time, and a wake-up costs a tenth of a slice.
constexpr std::chrono::microseconds kSpin{300};

void Relax() {
#ifdef __SSE2__
  _mm_pause();
#else
  std::this_thread::yield();
#endif
}

void CopyPastCache(char* target, const char* source, size_t size) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kLine = 64;
  done = std::min(size, -reinterpret_cast<uintptr_t>(target) % kLine);
  std::memcpy(target, source, done);
  for (; done + kLine <= size; done += kLine) {
    auto* from = reinterpret_cast<const __m128i*>(source + done);
    auto* to = reinterpret_cast<__m128i*>(target + done);
    for (int i = 0; i < 4; ++i) _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
  }
  _mm_sfence();
#endif
  std::memcpy(target + done, source + done, size - done);
}

// Chunks are claimed in order and always finished, so what has been copied is a prefix.
class Copy {
 public:
  explicit Copy(const CopyRequest& request) : request_(request), deadline_(Clock::now() + request.budget) {}

  void Help() {
    do {
      size_t start = claimed_.fetch_add(kChunk);
      if (start >= request_.size) return;
      size_t size = std::min(kChunk, request_.size - start);
      if (request_.bypass_cache) {
        CopyPastCache(request_.target + start, request_.source + start, size);
      } else {
        std::memcpy(request_.target + start, request_.source + start, size);
      }
    } while (Clock::now() < deadline_);
  }

  size_t copied() const { return std::min(claimed_.load(), request_.size); }

 private:
  const CopyRequest request_;
  const Clock::time_point deadline_;
  alignas(64) std::atomic<size_t> claimed_{0};
};

class Crew {
 public:
  // Works alone if another JS thread has the crew.
  void Run(Copy& copy, unsigned helpers) {
    std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return copy.Help();
    while (hired_ < helpers && StartThread([this] { Serve(); })) ++hired_;

    current_ = &copy;
    {
      std::lock_guard lock(mutex_);
      ++round_;
    }
    called_.notify_all();
    copy.Help();
    // A helper announces itself before it looks at current_, so none can enter after this wait.
    current_ = nullptr;
    for (int spins = 0; inside_ != 0; ++spins) spins < 4096 ? Relax() : std::this_thread::yield();
  }

 private:
  void Serve() {
    for (uint64_t seen = 0;;) {
      auto is_called = [&] { return round_ != seen; };
      for (auto until = Clock::now() + kSpin; !is_called() && Clock::now() < until;) Relax();
      if (!is_called()) {
        std::unique_lock lock(mutex_);
        called_.wait(lock, is_called);
      }
      seen = round_;
      ++inside_;
      if (Copy* copy = current_) copy->Help();
      --inside_;
    }
  }

  std::mutex turn_;
  unsigned hired_ = 0;
  std::mutex mutex_;
  std::condition_variable called_;
  alignas(64) std::atomic<uint64_t> round_{0};
  alignas(64) std::atomic<Copy*> current_{nullptr};
  std::atomic<int> inside_{0};
};

}  // namespace

size_t ParallelCopy(const CopyRequest& request) {
  static auto* crew = new Crew;  // leaked, as the background threads are
  Copy copy(request);
  if (request.threads > 1 && request.size >= kSmallestShared) {
    crew->Run(copy, request.threads - 1);
  } else {
    copy.Help();
  }
  return copy.copied();
}

}  // namespace offload
