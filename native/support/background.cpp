#include "support/background.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <thread>

namespace offload {

namespace {

Result Attempt(const std::function<Result()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    return [message = std::string(error.what())](Napi::Env env) -> Napi::Value {
      throw Napi::Error::New(env, message);
    };
  }
}

}  // namespace

bool StartThread(std::function<void()> body) {
  try {
    std::thread(std::move(body)).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

// Both sets are leaked: destroying a condition variable that has a waiter hangs process.exit().
Background& Background::ForDriver() {
  static auto* threads = new Background(64);
  return *threads;
}

Background& Background::ForCompiler() {
  static auto* threads = new Background(std::clamp(std::thread::hardware_concurrency() / 2, 2u, 8u));
  return *threads;
}

Napi::Promise Background::Run(Napi::Env env, std::function<Result()> work) {
  std::lock_guard lock(mutex_);
  if (idle_ <= jobs_.size() && threads_ < most_threads_ && StartThread([this] { Serve(); })) ++threads_;
  if (threads_ == 0) throw Napi::Error::New(env, "the system refused to start a thread");
  auto [promise, reply] = Mailbox::Of(env).Expect(env);
  jobs_.push_back({std::move(work), reply});
  arrived_.notify_one();
  return promise;
}

void Background::Serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    ++idle_;
    arrived_.wait(lock, [this] { return !jobs_.empty(); });
    --idle_;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    if (Mailbox::Activity activity{*job.reply.mailbox}) job.reply.Send(Attempt(job.work));
  }
}

}  // namespace offload
