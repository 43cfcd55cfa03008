#include "host/check/launch_check.h"

#include <thread>

namespace offload::host {

namespace {

// A write that starts further back than this is taken not to cover an address.
constexpr uintptr_t kLongestWrite = 256;

uint64_t Volume(abi::Triple sizes) { return uint64_t{sizes.x} * sizes.y * sizes.z; }

}  // namespace

LaunchCheck::LaunchCheck(DeviceCheck& device, CheckPlan given, uint32_t kernel, const abi::Launch& shape,
                         size_t argument_bytes)
    : device(device),
      plan(std::move(given)),
      kernel(kernel),
      shape(shape),
      argument_bytes(argument_bytes),
      threads(Volume(shape.block)),
      number(device.ledger.NumberLaunch()),
      layout(plan.code_bytes, threads, Volume(shape.grid)) {
  for (auto& [place, buffer] : plan.views) {
    buffer = device.ledger.Find(place.start);
    if (!buffer || buffer->kind == Buffer::Kind::kIgnored ||
        place.start + place.bytes > buffer->start + buffer->bytes)
      buffer = std::make_shared<Buffer>(place.start, place.bytes, Buffer::Kind::kWritten);
  }
}

Shadow& LaunchCheck::ShadowOf(const std::shared_ptr<Buffer>& buffer) {
  std::lock_guard lock(mutex_);
  return shadows_.try_emplace(buffer, device.pages, buffer->start % kWordBytes + buffer->bytes).first->second;
}

LaunchCheck::Writer& LaunchCheck::AddWriter() {
  std::lock_guard lock(mutex_);
  return writers_.emplace_back();
}

void LaunchCheck::AwaitWrites(uintptr_t address, const std::atomic<bool>& is_stopped) {
  std::vector<std::pair<const Writer*, uintptr_t>> busy;
  std::unique_lock lock(mutex_);
  for (const Writer& writer : writers_)
    if (const uintptr_t start = writer.address.Load(); address + kWordBytes - start < kLongestWrite)
      busy.emplace_back(&writer, start);
  lock.unlock();
  for (auto [writer, start] : busy)
    while (writer->address.Load() == start && !is_stopped) std::this_thread::yield();
}

}  // namespace offload::host
