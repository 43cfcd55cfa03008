#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "host/check/clocks.h"
#include "host/check/device_check.h"

namespace offload::host {

// Where a launch's code and memory are.
struct CheckPlan {
  // A variable in the module's thread-local storage. Those of the runtime are not `is_shared`.
  struct Variable {
    intptr_t offset;
    size_t bytes;
    bool is_shared;
  };
  struct View {
    Finding::Place place;
    std::shared_ptr<Buffer> buffer;
  };

  uintptr_t code;
  size_t code_bytes;
  std::vector<Variable> variables;
  // Where an index may pass the end of its row.
  std::vector<unsigned> flat_lines;
  std::vector<View> views;
  // Its loads of vectors may run on into unwritten padding, or into the rest of a view's block.
  bool reads_padding;
};

// What the native threads of one checked launch share. Make it when the launch is submitted.
class LaunchCheck {
 public:
  // A plain write to global memory that has been recorded, and perhaps not yet made. 0 if there is none.
  struct alignas(64) Writer {
    Atomic<uintptr_t> address{};
  };

  LaunchCheck(DeviceCheck& device, CheckPlan plan, uint32_t kernel, const abi::Launch& shape,
              size_t argument_bytes);

  Shadow& ShadowOf(const std::shared_ptr<Buffer>& buffer);
  Writer& AddWriter();
  // Returns once the recorded writes near the address have been made.
  void AwaitWrites(uintptr_t address, const std::atomic<bool>& is_stopped);

  DeviceCheck& device;
  CheckPlan plan;
  const uint32_t kernel;
  const abi::Launch shape;
  const size_t argument_bytes;
  const unsigned threads;
  const uint64_t number;
  const RecordLayout layout;
  GridClocks clocks;

 private:
  std::mutex mutex_;
  std::map<std::shared_ptr<Buffer>, Shadow> shadows_;
  std::list<Writer> writers_;
};

}  // namespace offload::host
