#include "host/device.h"

#include <thread>
#include <utility>

#include "host/thread_pool.h"
#include "host/worker.h"
#include "support/background.h"

namespace offload::host {

namespace {

// A stopped device starts no more blocks. Only one that runs on for this long is interrupted.
constexpr std::chrono::milliseconds kGracePeriod{100};

void CallAll(std::vector<Device::Listener>& listeners) {
  for (const auto& listener : std::exchange(listeners, {})) listener();
}

}  // namespace

Device::Presence::Presence(Device& device) : device_(device) {
  pthread_t thread = InterruptibleThread();
  std::lock_guard lock(device.mutex_);
  entry_ = device.threads_in_kernels_.insert(device.threads_in_kernels_.end(), thread);
}

Device::Presence::~Presence() {
  std::lock_guard lock(device_.mutex_);
  device_.threads_in_kernels_.erase(entry_);
}

size_t Device::AddQueue() {
  std::lock_guard lock(mutex_);
  queues_.emplace_back();
  return queues_.size() - 1;
}

void Device::Submit(size_t queue, std::function<void()> work) {
  std::lock_guard lock(mutex_);
  Push(queue, {std::move(work), std::nullopt});
}

void Device::SubmitWait(size_t queue, Point point) {
  std::lock_guard lock(mutex_);
  if (queues_.at(point.queue).ended < point.count) Push(queue, {nullptr, point});
}

Device::Point Device::Mark(size_t index, bool is_timed) {
  std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(index);
  if (is_timed) {
    Push(index, {nullptr, std::nullopt, true});
    queue.times[queue.submitted];
  }
  return {index, queue.submitted};
}

bool Device::HasReached(Point point) {
  std::lock_guard lock(mutex_);
  return queues_.at(point.queue).ended >= point.count;
}

double Device::MillisecondsBetween(Point start, Point end) {
  std::lock_guard lock(mutex_);
  auto time_of = [this](Point point) { return queues_.at(point.queue).times.at(point.count).value(); };
  return std::chrono::duration<double, std::milli>(time_of(end) - time_of(start)).count();
}

void Device::ForgetTime(Point point) {
  std::lock_guard lock(mutex_);
  queues_.at(point.queue).times.erase(point.count);
}

void Device::WhenReached(Point point, Listener listener) {
  std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(point.queue);
  if (is_stopped_ || queue.ended >= point.count) return listener();
  queue.listeners.emplace(point.count, std::move(listener));
}

void Device::WhenStopped(Listener listener) {
  std::lock_guard lock(mutex_);
  on_stop_.push_back(std::move(listener));
  if (is_stopped_) CallAll(on_stop_);
}

void Device::WhenQuiet(Listener listener) {
  std::lock_guard lock(mutex_);
  on_quiet_.push_back(std::move(listener));
  if (serving_ == 0) CallAll(on_quiet_);
}

void Device::Stop(std::optional<Fault> fault) {
  std::lock_guard lock(mutex_);
  StopLocked(std::move(fault));
}

std::optional<Fault> Device::fault() {
  std::lock_guard lock(mutex_);
  return fault_;
}

char* Device::Adopt(char* block, size_t bytes) {
  std::lock_guard lock(mutex_);
  if (block != nullptr) blocks_[block] = bytes;
  return block;
}

const abi::Module& Device::Load(const std::string& bytes) {
  auto module = std::make_unique<Module>(bytes);
  const abi::Module& exports = module->exports();
  std::lock_guard lock(mutex_);
  modules_[&exports] = std::move(module);
  return exports;
}

void Device::Free(char* block) {
  std::unique_lock lock(mutex_);
  if (is_stopped_) return;
  auto entry = blocks_.extract(block);
  lock.unlock();
  if (entry) UnmapBlock(block, entry.mapped());
}

void Device::Unload(const abi::Module* module) {
  std::unique_lock lock(mutex_);
  if (is_stopped_) return;
  auto entry = modules_.extract(module);
  lock.unlock();
}

void Device::FreeAll() {
  std::unique_lock lock(mutex_);
  auto blocks = std::exchange(blocks_, {});
  auto modules = std::exchange(modules_, {});
  lock.unlock();
  for (auto [block, bytes] : blocks) UnmapBlock(block, bytes);
  heap_.Clear();
  if (check_) check_->Clear();
}

void Device::Push(size_t index, Command command) {
  Queue& queue = queues_.at(index);
  ++queue.submitted;
  if (is_stopped_) return;
  queue.commands.push_back(std::move(command));
  if (!std::exchange(queue.is_active, true)) Activate(queue);
}

void Device::Activate(Queue& queue) {
  if (is_stopped_) return;
  if (ThreadPool::ForQueues().Post([self = shared_from_this(), &queue] { self->Serve(queue); })) {
    ++serving_;
    return;
  }
  Fault fault;
  fault.kind = abi::FaultKind::kNoMemory;
  StopLocked(fault);
}

void Device::Serve(Queue& queue) {
  std::unique_lock lock(mutex_);
  while ((queue.is_active = !queue.commands.empty())) {
    std::optional<Point> awaited = queue.commands.front().awaited;
    if (awaited && queues_[awaited->queue].ended < awaited->count) {
      queues_[awaited->queue].listeners.emplace(awaited->count, [this, &queue] { Activate(queue); });
      break;
    }
    Command command = std::move(queue.commands.front());
    queue.commands.pop_front();
    if (command.work) {
      lock.unlock();
      std::exchange(command.work, nullptr)();
      lock.lock();
    }
    if (is_stopped_) break;
    ++queue.ended;
    if (command.is_timed && queue.times.count(queue.ended)) queue.times[queue.ended] = Clock::now();
    while (!queue.listeners.empty() && queue.listeners.begin()->first <= queue.ended)
      queue.listeners.extract(queue.listeners.begin()).mapped()();
  }
  if (--serving_ == 0) CallAll(on_quiet_);
}

void Device::StopLocked(std::optional<Fault> fault) {
  if (is_stopped_) return;
  fault_ = std::move(fault);
  is_stopped_ = true;
  CallAll(on_stop_);
  for (Queue& queue : queues_) {
    queue.commands.clear();
    for (auto& [count, listener] : std::exchange(queue.listeners, {})) listener();
  }
  if (!threads_in_kernels_.empty()) StartThread([self = shared_from_this()] { self->InterruptStragglers(); });
}

// A block may be spinning on a result that will now never come.
void Device::InterruptStragglers() {
  for (;;) {
    std::this_thread::sleep_for(kGracePeriod);
    std::lock_guard lock(mutex_);
    if (threads_in_kernels_.empty()) return;
    for (pthread_t thread : threads_in_kernels_) Interrupt(thread);
  }
}

}  // namespace offload::host
