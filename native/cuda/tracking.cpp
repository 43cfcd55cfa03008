#include "cuda/tracking.h"

#include "cuda/driver.h"
#include "support/holdings.h"
#include "support/interpose.h"

namespace offload::cuda {

namespace {

template <auto& kFunction>
auto CallIn(Handle context, Handle handle) {
  return [=] { return InContext(context).Call(kFunction, [=] { return kFunction(handle); }); };
}

template <auto& kCreate, auto& kDestroy>
void TrackCreation(Resource resource) {
  Interpose<kCreate>([resource](auto create, Handle* handle, auto... rest) {
    Handle context = 0;
    int status = cuCtxGetCurrent(&context);
    if (status == 0) status = create(handle, rest...);
    if (status != 0) return status;
    Holding holding{resource, CallIn<kDestroy>(context, *handle), context};
    if (resource == Resource::kQueue)
      holding.is_busy = [query = CallIn<cuStreamQuery>(context, *handle)] { return query() == kNotReady; };
    Holdings::Add(*handle, std::move(holding));
    return status;
  });
}

template <auto& kCreate, auto& kDestroy>
void Track(Resource resource) {
  TrackCreation<kCreate, kDestroy>(resource);
  Interpose<kDestroy>([](auto destroy, Handle handle) {
    Holdings::Remove(handle);
    return destroy(handle);
  });
}

// A reference goes by its device's number, which no address can equal.
void TrackContexts() {
  Interpose<cuDevicePrimaryCtxRetain>([](auto retain, Handle* context, int device) {
    int status = retain(context, device);
    if (status == 0)
      Holdings::Add(device, {Resource::kContext, [device] { cuDevicePrimaryCtxRelease(device); }, *context});
    return status;
  });
  Interpose<cuDevicePrimaryCtxRelease>([](auto release, int device) {
    Holdings::RemoveContextReference(device);
    return release(device);
  });
}

}  // namespace

void TrackResources() {
  Track<cuEventCreate, cuEventDestroy>(Resource::kEvent);
  Track<cuGraphCreate, cuGraphDestroy>(Resource::kGraph);
  Track<cuGraphInstantiate, cuGraphExecDestroy>(Resource::kGraph);
  Track<cuModuleLoadDataEx, cuModuleUnload>(Resource::kModule);
  Track<cuMemAlloc, cuMemFree>(Resource::kDeviceMemory);
  TrackCreation<cuMemAllocManaged, cuMemFree>(Resource::kHostMemory);
  Track<cuMemHostAlloc, cuMemFreeHost>(Resource::kHostMemory);
  Track<cuStreamCreate, cuStreamDestroy>(Resource::kQueue);
  TrackContexts();
}

}  // namespace offload::cuda
