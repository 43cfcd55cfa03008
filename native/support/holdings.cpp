#include "support/holdings.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "support/background.h"
#include "support/exit_gate.h"

namespace offload {

namespace {

// Also the pause before the first call, in which a process that ends its workers in order to exit does so.
constexpr std::chrono::milliseconds kBetweenPolls{50};
// A command can be stuck behind a kernel that never ends.
constexpr std::chrono::seconds kLongestWaitForSafety{5};

thread_local std::weak_ptr<Holdings> current;

bool AnyAnswersYes(const std::vector<Holding>& holdings, std::function<bool()> Holding::*question) {
  bool answer = false;
  for (const Holding& holding : holdings) answer |= holding.*question && (holding.*question)();
  return answer;
}

void ReleaseWhenIdle(const std::vector<Holding>& holdings, bool keeps_host_memory) {
  for (bool is_busy = true; is_busy;) {
    std::this_thread::sleep_for(kBetweenPolls);
    if (!UnlessExiting([&] { is_busy = AnyAnswersYes(holdings, &Holding::is_busy); })) return;
  }
  for (const Holding& holding : holdings) {
    if (keeps_host_memory && holding.resource >= Resource::kMapping) return;
    if (!UnlessExiting(holding.release)) return;
  }
}

}  // namespace

Holdings::Errand::Errand(std::shared_ptr<Holdings> holdings) : holdings_(std::move(holdings)) {
  current = holdings_;
}

Holdings::Errand::~Errand() { current.reset(); }

std::shared_ptr<Holdings> Holdings::OfJsThread() {
  std::shared_ptr<Holdings> holdings = current.lock();
  if (!holdings) current = holdings = std::make_shared<Holdings>();
  return holdings;
}

// Each has a thread of its own, since a kernel that never ends must hold up no other's release.
Holdings::~Holdings() {
  if (entries_.empty()) return;
  std::vector<Holding> rest = List();
  std::sort(rest.begin(), rest.end(), [](auto& a, auto& b) { return a.resource < b.resource; });
  UnlessExiting([&] {
    StartThread([rest = std::move(rest), keeps = keeps_host_memory_] { ReleaseWhenIdle(rest, keeps); });
  });
}

void Holdings::Add(uint64_t handle, Holding holding) {
  if (auto self = current.lock()) {
    std::lock_guard lock(self->mutex_);
    self->entries_.emplace(handle, std::move(holding));
  }
}

void Holdings::Remove(uint64_t handle) {
  if (auto self = current.lock()) {
    std::lock_guard lock(self->mutex_);
    self->entries_.extract(handle);
  }
}

void Holdings::RemoveContextReference(uint64_t handle) {
  auto self = current.lock();
  if (!self) return;
  std::lock_guard lock(self->mutex_);
  auto& entries = self->entries_;
  auto reference = entries.extract(handle);
  if (!reference || entries.count(handle) != 0) return;
  for (auto entry = entries.begin(); entry != entries.end();)
    entry = entry->second.context == reference.mapped().context ? entries.erase(entry) : std::next(entry);
}

void Holdings::KeepHostMemory() {
  if (auto self = current.lock()) self->keeps_host_memory_ = true;
}

void Holdings::AwaitSafeExit() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForSafety;
  const std::vector<Holding> holdings = List();
  while (AnyAnswersYes(holdings, &Holding::is_unsafe_at_exit) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::vector<Holding> Holdings::List() {
  std::lock_guard lock(mutex_);
  std::vector<Holding> holdings;
  for (const auto& [handle, holding] : entries_) holdings.push_back(holding);
  return holdings;
}

}  // namespace offload
