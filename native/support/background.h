#pragma once

#include <napi.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "support/mailbox.h"

namespace offload {

// Threads for calls that block, so that they never hold one of libuv's four.
class Background {
 public:
  // Separate sets, so that a burst of compiles cannot delay a driver call.
  static Background& ForDriver();
  static Background& ForCompiler();

  // Runs `work` on a thread and resolves the promise with its result.
  Napi::Promise Run(Napi::Env env, std::function<Result()> work);

 private:
  struct Job {
    std::function<Result()> work;
    Mailbox::Reply reply;
  };

  explicit Background(size_t most_threads) : most_threads_(most_threads) {}
  void Serve();

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Job> jobs_;
  size_t threads_ = 0;
  size_t idle_ = 0;
};

// Starts a thread that lasts as long as the process. False if the system refuses.
bool StartThread(std::function<void()> body);

}  // namespace offload
