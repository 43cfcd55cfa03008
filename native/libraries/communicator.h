#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cuda/driver.h"
#include "libraries/foreign_call.h"

namespace offload {

// A non-blocking NCCL communicator. Its waits end when another rank does not come, which NCCL's own never do.
// One that fails also aborts the communicator, since the JS thread may be in a driver call that waits for its
// kernel.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  using Id = std::array<char, 128>;
  using Duration = std::chrono::milliseconds;

  // The addresses of NCCL's functions.
  struct Functions {
    uint64_t init_rank_config, get_async_error, get_last_error, abort;
  };

  // An `ncclResult_t`, or one of the two below, what NCCL said of it, and the `ncclComm_t`.
  struct Outcome {
    int status;
    std::string message;
    uint64_t handle = 0;
  };
  static constexpr int kStopped = -1;
  static constexpr int kTimedOut = -2;

  Communicator(cuda::Handle context, Functions functions) : context_(context), functions_(functions) {}

  // Once this word is set, from any thread, the present wait and all later ones end.
  volatile uint32_t* stop_flag() { return &stop_; }

  Outcome Connect(const Id& id, int size, int rank, Duration timeout);
  // Makes every call, so that a group is always ended, and waits until their work is on its stream.
  Outcome Submit(std::vector<ForeignCall>& calls, Duration timeout);
  Outcome Finish(cuda::Handle stream, Duration timeout);
  void Abort();

 private:
  // Calls `start`, and then polls until NCCL has nothing in progress and `is_done` agrees.
  Outcome Await(Duration timeout, const std::function<int()>& start, const std::function<bool()>& is_done);
  int AsyncError() const;
  void AbortLocked();

  const cuda::Handle context_;
  const Functions functions_;
  // NCCL allows one thread at a time.
  std::mutex mutex_;
  uint64_t handle_ = 0;
  volatile uint32_t stop_ = 0;
};

}  // namespace offload
