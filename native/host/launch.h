#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "host/block_dealer.h"
#include "host/check/launch_check.h"
#include "host/device.h"
#include "host/grid_barrier.h"

namespace offload::host {

// One launch of a kernel.
class Launch : public std::enable_shared_from_this<Launch> {
 public:
  struct Kernel {
    // Names the kernel in a fault's report.
    uint32_t id;
    const abi::Module* module;
    abi::ThreadLoop loop;
    // Its blocks wait for one another, so all must run at once.
    bool is_cooperative;
  };

  Launch(Kernel kernel, abi::Triple grid, abi::Triple block, unsigned shared_bytes,
         std::string_view arguments, std::vector<Guard> guards);

  // For a module that was compiled for checking.
  void Check(DeviceCheck& device, CheckPlan plan);

  // Returns when every block has ended, or the device has stopped and no thread is left in the kernel.
  void Run(Device& device);

 private:
  // Each starts at once. False if the system has too few threads.
  bool AddHelpers(Device& device, GridBarrier* grid, uint64_t count);
  void Help(Device& device);
  void RunTogether(Device& device);
  void Work(Device& device, GridBarrier* grid = nullptr);
  void RunBlocks(const std::atomic<bool>& is_stopped, BlockDealer::Hand& hand, abi::Triple& at);
  void Finish(Device& device);
  void CheckGuards(Device& device) const;

  const Kernel kernel_;
  const std::vector<Guard> guards_;
  std::vector<char> storage_;
  abi::Launch shape_;
  const uint64_t block_count_;
  BlockDealer dealer_;
  std::unique_ptr<LaunchCheck> check_;

  std::mutex mutex_;
  std::condition_variable helper_left_;
  unsigned helpers_ = 0;
  // A helper that starts after this must not touch the device or the module, which may be gone.
  bool is_closed_ = false;
};

}  // namespace offload::host
