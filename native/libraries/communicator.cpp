#include "libraries/communicator.h"

#include <algorithm>
#include <climits>
#include <thread>
#include <utility>

#include "cuda/scopes.h"
#include "support/thread_resources.h"

namespace offload {

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kInProgress = 7;
// A sleep takes longer than a small collective does, so a wait yields at first. Then it sleeps for a share of
// its age.
constexpr std::chrono::microseconds kYieldFor{300};
constexpr std::chrono::milliseconds kLongestSleep{2};
constexpr int kSleepsPerAge = 128;

// `ncclConfig_t` as 2.17 has it. Later versions copy `size` bytes, and give the fields that they added their
// defaults.
struct Config {
  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 21700;
  int blocking = 0;
  int cluster_size = INT_MIN;
  int min_blocks = INT_MIN;
  int max_blocks = INT_MIN;
  const char* network = nullptr;
};

template <typename Result, typename... Arguments>
Result Call(uint64_t function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

bool Always() { return true; }

}  // namespace

Communicator::Outcome Communicator::Connect(const Id& id, int size, int rank, Duration timeout) {
  auto start = [&] {
    Config config;
    int status = Call<int>(functions_.init_rank_config, &handle_, size, id, rank, &config);
    if (handle_ != 0)
      ThreadResources::Add(
          handle_, {ResourceKind::kLibraryObject, [self = shared_from_this()] { self->Abort(); }, context_});
    return status;
  };
  return Await(timeout, start, Always);
}

Communicator::Outcome Communicator::Submit(std::vector<ForeignCall>& calls, Duration timeout) {
  auto start = [&] {
    int first = 0;
    for (ForeignCall& call : calls) {
      int status = call.Make();
      if (first == 0 && status != kInProgress) first = status;
    }
    return first;
  };
  return Await(timeout, start, Always);
}

// A fault of the device ends the wait too. The caller's next driver call reports it.
Communicator::Outcome Communicator::Finish(cuda::Handle stream, Duration timeout) {
  return Await(
      timeout, [] { return 0; }, [stream] { return cuda::cuStreamQuery(stream) != cuda::kNotReady; });
}

void Communicator::Abort() {
  stop_ = 1;
  std::lock_guard lock(mutex_);
  cuda::InContext(context_).Call(cuda::cuCtxGetCurrent, [this] {
    AbortLocked();
    return 0;
  });
}

Communicator::Outcome Communicator::Await(Duration timeout, const std::function<int()>& start,
                                          const std::function<bool()>& is_done) {
  std::lock_guard lock(mutex_);
  Outcome outcome{kStopped, ""};
  cuda::InContext(context_).Call(cuda::cuCtxGetCurrent, [&] {
    const auto began = Clock::now();
    int status = stop_ ? kStopped : start();
    while (status == 0 || status == kInProgress) {
      status = AsyncError();
      if (status == 0 && is_done()) break;
      if (status != 0 && status != kInProgress) break;
      const Clock::duration age = Clock::now() - began;
      if (stop_ || age > timeout) {
        status = stop_ ? kStopped : kTimedOut;
      } else if (age < kYieldFor) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<Clock::duration>(age / kSleepsPerAge, kLongestSleep));
      }
    }
    outcome.status = status;
    if (status > 0) outcome.message = Call<const char*>(functions_.get_last_error, handle_);
    if (status != 0) AbortLocked();
    outcome.handle = handle_;
    return 0;
  });
  return outcome;
}

int Communicator::AsyncError() const {
  int state = 0;
  int status = Call<int>(functions_.get_async_error, handle_, &state);
  return status != 0 ? status : state;
}

void Communicator::AbortLocked() {
  stop_ = 1;
  if (handle_ == 0) return;
  ThreadResources::Remove(handle_);
  Call<int>(functions_.abort, std::exchange(handle_, 0));
}

}  // namespace offload
