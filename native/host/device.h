#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "host/check/device_check.h"
#include "host/fault.h"
#include "host/memory.h"
#include "host/module.h"
#include "support/thread_resources.h"

namespace offload::host {

// One open of the host device: its queues, and everything that their work can touch. Busy queues share in its
// ownership, so whatever JavaScript leaves behind is freed only when no kernel can use it.
class Device : public std::enable_shared_from_this<Device> {
 public:
  // The moment when the first `count` commands of a queue have ended.
  struct Point {
    size_t queue;
    uint64_t count;
  };
  // Called once, on any thread, with the device's lock held.
  using Listener = std::function<void()>;

  // Marks this thread as running kernel code, which stopping the device interrupts.
  class Presence {
   public:
    explicit Presence(Device& device);
    ~Presence();
    Presence(const Presence&) = delete;
    Presence& operator=(const Presence&) = delete;

   private:
    Device& device_;
    std::list<pthread_t>::iterator entry_;
  };

  Device(size_t heap_bytes, bool is_checked, std::shared_ptr<ThreadResources> resources)
      : resources_(std::move(resources)),
        heap_(heap_bytes),
        check_(is_checked ? std::make_unique<DeviceCheck>(heap_bytes) : nullptr) {}
  ~Device() { FreeAll(); }

  size_t AddQueue();
  void Submit(size_t queue, std::function<void()> work);
  void SubmitWait(size_t queue, Point point);
  // With `is_timed`, the point's time is kept until ForgetTime.
  Point Mark(size_t queue, bool is_timed);
  bool HasReached(Point point);
  double MillisecondsBetween(Point start, Point end);
  void ForgetTime(Point point);

  // Each listener is also called if the device stops.
  void WhenReached(Point point, Listener listener);
  void WhenStopped(Listener listener);
  // Calls back once no thread is running any queue's work.
  void WhenQuiet(Listener listener);

  // Drops all work for good. Only the first call counts.
  void Stop(std::optional<Fault> fault);
  const std::atomic<bool>& is_stopped() const { return is_stopped_; }
  std::optional<Fault> fault();

  std::mutex& cooperative_turn() { return cooperative_turn_; }
  Heap& heap() { return heap_; }
  // Takes a block that was just mapped, or null, and returns it.
  char* Adopt(char* block, size_t bytes);
  // Null unless kernels are checked.
  DeviceCheck* check() { return check_.get(); }
  const abi::Module& Load(const std::string& bytes);
  // On a stopped device, waits return while kernels may still be running. These two then free nothing, and
  // FreeAll does it later.
  void Free(char* block);
  void Unload(const abi::Module* module);
  // Requires that no thread is running the device's work.
  void FreeAll();

 private:
  using Clock = std::chrono::steady_clock;

  struct Command {
    std::function<void()> work;
    std::optional<Point> awaited;
    bool is_timed = false;
  };

  struct Queue {
    std::deque<Command> commands;
    uint64_t submitted = 0;
    uint64_t ended = 0;
    // True while a thread serves the queue, and while it waits for another queue without one.
    bool is_active = false;
    std::multimap<uint64_t, Listener> listeners;
    std::map<uint64_t, std::optional<Clock::time_point>> times;
  };

  void Push(size_t queue, Command command);
  void Activate(Queue& queue);
  void Serve(Queue& queue);
  void StopLocked(std::optional<Fault> fault);
  void InterruptStragglers();

  // Keeps the JS thread's pinned and managed blocks allocated for as long as a kernel could touch them.
  const std::shared_ptr<ThreadResources> resources_;
  std::mutex cooperative_turn_;
  std::mutex mutex_;
  std::deque<Queue> queues_;
  size_t serving_ = 0;
  std::list<pthread_t> threads_in_kernels_;
  std::vector<Listener> on_stop_;
  std::vector<Listener> on_quiet_;
  std::atomic<bool> is_stopped_ = false;
  std::optional<Fault> fault_;

  Heap heap_;
  const std::unique_ptr<DeviceCheck> check_;
  std::unordered_map<char*, size_t> blocks_;
  std::unordered_map<const abi::Module*, std::unique_ptr<Module>> modules_;
};

}  // namespace offload::host
