#include "host/launch.h"

#include <algorithm>
#include <cstring>

#include "host/check/block_check.h"
#include "host/thread_pool.h"
#include "host/worker.h"

namespace offload::host {

namespace {

constexpr size_t kArgumentAlignment = 256;
// Blocks that wait for one another get a thread each, up to about what a large GPU keeps resident.
constexpr unsigned kMostResidentBlocks = 2112;
constexpr unsigned kMostResidentThreads = 132 * 2048;

}  // namespace

Launch::Launch(Kernel kernel, abi::Triple grid, abi::Triple block, unsigned shared_bytes,
               std::string_view arguments, std::vector<Guard> guards)
    : kernel_(kernel),
      guards_(std::move(guards)),
      storage_(arguments.size() + kArgumentAlignment),
      block_count_(uint64_t{grid.x} * grid.y * grid.z),
      dealer_(
          block_count_, kernel.is_cooperative ? 0 : ThreadPool::ForBlocks().most_threads() + 1,
          std::min(kMostResidentBlocks, kMostResidentThreads / std::max(1u, block.x * block.y * block.z))) {
  char* aligned = storage_.data() + -reinterpret_cast<uintptr_t>(storage_.data()) % kArgumentAlignment;
  std::memcpy(aligned, arguments.data(), arguments.size());
  shape_ = {&KernelServices(), grid, block, aligned, nullptr, shared_bytes};
}

void Launch::Check(DeviceCheck& device, CheckPlan plan) {
  check_ = std::make_unique<LaunchCheck>(device, std::move(plan), kernel_.id, shape_,
                                         storage_.size() - kArgumentAlignment);
}

void Launch::Run(Device& device) {
  if (block_count_ == 0) return;
  for (const Guard& guard : guards_) guard.Place();
  if (kernel_.is_cooperative) return RunTogether(device);
  ThreadPool& pool = ThreadPool::ForBlocks();
  for (uint64_t count = std::min<uint64_t>(block_count_ - 1, pool.most_threads()); count > 0; --count)
    pool.Post([self = shared_from_this(), &device] { self->Help(device); });
  Work(device);
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  helper_left_.wait(lock, [this] { return helpers_ == 0; });
  lock.unlock();
  Finish(device);
}

void Launch::RunTogether(Device& device) {
  // As on a GPU, such launches take turns. That bounds the number of threads.
  std::lock_guard turn(device.cooperative_turn());
  GridBarrier grid(block_count_, device.is_stopped());
  if (!AddHelpers(device, &grid, block_count_ - 1)) {
    Fault fault;
    fault.kind = abi::FaultKind::kNoMemory;
    fault.kernel = kernel_.id;
    device.Stop(std::move(fault));
  }
  Work(device, &grid);
  std::unique_lock lock(mutex_);
  helper_left_.wait(lock, [this] { return helpers_ == 0; });
  lock.unlock();
  Finish(device);
}

bool Launch::AddHelpers(Device& device, GridBarrier* grid, uint64_t count) {
  auto help = [self = shared_from_this(), &device, grid] {
    self->Work(device, grid);
    std::lock_guard lock(self->mutex_);
    if (--self->helpers_ == 0) self->helper_left_.notify_one();
  };
  std::lock_guard lock(mutex_);
  for (; count > 0 && ThreadPool::ForGrids().Start(help); --count) ++helpers_;
  return count == 0;
}

void Launch::Help(Device& device) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return;
  ++helpers_;
  lock.unlock();
  Work(device);
  lock.lock();
  if (--helpers_ == 0) helper_left_.notify_one();
}

void Launch::Work(Device& device, GridBarrier* grid) {
  std::optional<BlockCheck> check;
  abi::Launch shape = shape_;
  if (check_) shape.checker = &check.emplace(*check_, device.is_stopped());
  // A thread's first use of a module's thread-local storage calls malloc, which must not be interrupted.
  kernel_.module->enter(shape, kernel_.loop);
  Device::Presence presence(device);
  abi::Triple at = {};
  BlockDealer::Hand hand;
  const std::function<void()> on_spin = [&] {
    if (grid != nullptr) return;
    if (const unsigned count = dealer_.Spin(hand)) AddHelpers(device, nullptr, count);
  };
  const std::function<void()> body = [&] { RunBlocks(device.is_stopped(), hand, at); };
  std::optional<Fault> fault;
  while (!fault && !device.is_stopped() && dealer_.Deal(hand))
    fault = RunKernelCode(device.heap(), device.is_stopped(), grid, on_spin, body);
  if (fault) {
    fault->kernel = kernel_.id;
    fault->block = at;
    if (check) fault->finding = check->finding();
    device.Stop(std::move(fault));
  }
  // After the fault, which the other blocks would otherwise take for a deadlock.
  if (grid != nullptr) grid->Leave();
}

void Launch::RunBlocks(const std::atomic<bool>& is_stopped, BlockDealer::Hand& hand, abi::Triple& at) {
  const abi::Triple grid = shape_.grid;
  const auto run_block = kernel_.module->run_block;
  const uint64_t first = hand.next;
  at = {unsigned(first % grid.x), unsigned(first / grid.x % grid.y), unsigned(first / grid.x / grid.y)};
  while (!is_stopped.load(std::memory_order_relaxed)) {
    ++hand.next;
    run_block(at.x, at.y, at.z);
    if (hand.next == hand.end || dealer_.has_spun()) return;
    if (++at.x < grid.x) continue;
    at.x = 0;
    if (++at.y == grid.y) at = {0, 0, at.z + 1};
  }
}

// The launch may outlast the device, whose pages the checker holds.
void Launch::Finish(Device& device) {
  check_.reset();
  CheckGuards(device);
}

void Launch::CheckGuards(Device& device) const {
  for (const Guard& guard : guards_) {
    std::optional<int64_t> offset = guard.FindDamage();
    if (!offset) continue;
    Fault fault;
    fault.kind = *offset < 0 ? abi::FaultKind::kWriteBefore : abi::FaultKind::kWriteAfter;
    fault.kernel = kernel_.id;
    fault.parameter = guard.parameter;
    fault.position = *offset;
    return device.Stop(std::move(fault));
  }
}

}  // namespace offload::host
