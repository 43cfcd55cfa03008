#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace offload {

// In the order of release.
enum class Resource {
  kEvent,
  kGraph,
  kKernel,
  kModule,
  kDeviceMemory,
  // An ArrayBuffer over host memory needs everything from here on.
  kMapping,
  kHostMemory,
  kQueue,
  kContext,
};

struct Holding {
  Resource resource;
  std::function<void()> release;
  // The context that takes it along when that is destroyed, if there is one.
  uint64_t context = 0;
  // Neither may block. Nothing is released while any holding is busy.
  std::function<bool()> is_busy = nullptr;
  std::function<bool()> is_unsafe_at_exit = nullptr;
};

// What one JS thread has obtained and not given back. The thread owns it, and so does whatever still works
// for that thread. Once the last owner has gone, the rest is released in the background.
class Holdings {
 public:
  // Credits the calls of a native thread to the JS thread that it works for.
  class Errand {
   public:
    explicit Errand(std::shared_ptr<Holdings> holdings);
    ~Errand();
    Errand(const Errand&) = delete;
    Errand& operator=(const Errand&) = delete;

   private:
    const std::shared_ptr<Holdings> holdings_;
  };

  // The addon can be loaded more than once on a thread. Those loads end together.
  static std::shared_ptr<Holdings> OfJsThread();
  ~Holdings();

  // These act for the calling thread, and do nothing on one that works for no JS thread. A handle is
  // removed before it is released, since another thread may be given the same one straight afterwards.
  static void Add(uint64_t handle, Holding holding);
  static void Remove(uint64_t handle);
  // Removing the last reference to a context also removes what it takes along.
  static void RemoveContextReference(uint64_t handle);
  // An ArrayBuffer may outlive the thread, so its host memory must too.
  static void KeepHostMemory();

  // Gives up after a few seconds.
  void AwaitSafeExit();

 private:
  std::vector<Holding> List();

  std::mutex mutex_;
  std::unordered_multimap<uint64_t, Holding> entries_;
  bool keeps_host_memory_ = false;
};

}  // namespace offload
