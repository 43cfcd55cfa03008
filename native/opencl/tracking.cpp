#include "opencl/tracking.h"

#include <atomic>
#include <tuple>

#include "opencl/loader.h"
#include "support/holdings.h"
#include "support/interpose.h"

namespace offload::opencl {

namespace {

constexpr uint64_t kAllocateHostMemory = 16;
// Execution statuses count down from queued, through this, to 0.
constexpr int kRunning = 1;

std::atomic<bool> awaits_starts{false};

template <auto& kRelease>
Handle Hold(Resource resource, Handle handle) {
  if (handle == 0) return handle;
  Holding holding{resource, [handle] { kRelease(handle); }};
  if (resource == Resource::kEvent) {
    holding.is_busy = [handle] { return EventStatus(handle) > 0; };
    holding.is_unsafe_at_exit = [handle] { return awaits_starts && EventStatus(handle) > kRunning; };
  } else if (resource == Resource::kQueue) {
    // A queue cannot be asked, but the event of its latest command can, once that has been flushed.
    holding.is_busy = [handle] {
      clFlush(handle);
      return false;
    };
  }
  Holdings::Add(handle, std::move(holding));
  return handle;
}

template <auto& kRelease, auto&... kCreators>
void Track(Resource resource) {
  [[maybe_unused]] auto holding = [resource](auto create, auto... arguments) {
    return Hold<kRelease>(resource, create(arguments...));
  };
  (Interpose<kCreators>(holding), ...);
  Interpose<kRelease>([](auto release, Handle handle) {
    Holdings::Remove(handle);
    return release(handle);
  });
}

template <auto&... kCommands>
void TrackEventsOf() {
  auto holding = [](auto enqueue, auto... arguments) {
    int status = enqueue(arguments...);
    Handle* event = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
    if (status == 0 && event != nullptr) Hold<clReleaseEvent>(Resource::kEvent, *event);
    return status;
  };
  (Interpose<kCommands>(holding), ...);
  Track<clReleaseEvent>(Resource::kEvent);
}

void TrackBuffers() {
  Track<clReleaseMemObject, clCreateSubBuffer>(Resource::kDeviceMemory);
  Interpose<clCreateBuffer>([](auto create, Handle context, uint64_t flags, auto... rest) {
    Resource resource = flags & kAllocateHostMemory ? Resource::kHostMemory : Resource::kDeviceMemory;
    return Hold<clReleaseMemObject>(resource, create(context, flags, rest...));
  });
  Interpose<clEnqueueMapBuffer>([](auto map, Handle queue, Handle buffer, auto... rest) {
    Handle address = map(queue, buffer, rest...);
    auto unmap = [=] {
      clEnqueueUnmapMemObject(queue, buffer, address, 0, nullptr, nullptr);
      clFinish(queue);
    };
    if (address != 0) Holdings::Add(address, {Resource::kMapping, unmap});
    return address;
  });
  Interpose<clEnqueueUnmapMemObject>(
      [](auto unmap, Handle queue, Handle buffer, Handle address, auto... rest) {
        Holdings::Remove(address);
        return unmap(queue, buffer, address, rest...);
      });
}

}  // namespace

void TrackResources() {
  TrackEventsOf<clEnqueueWriteBuffer, clEnqueueReadBuffer, clEnqueueCopyBuffer, clEnqueueCopyBufferRect,
                clEnqueueFillBuffer, clEnqueueNDRangeKernel, clEnqueueMarkerWithWaitList,
                clEnqueueBarrierWithWaitList>();
  Track<clReleaseKernel, clCreateKernel>(Resource::kKernel);
  Track<clReleaseProgram, clCreateProgramWithSource, clCreateProgramWithBinary>(Resource::kModule);
  TrackBuffers();
  Track<clReleaseCommandQueue, clCreateCommandQueue>(Resource::kQueue);
  Track<clReleaseContext, clCreateContext>(Resource::kContext);
}

void AwaitStartsAtExit() { awaits_starts = true; }

}  // namespace offload::opencl
