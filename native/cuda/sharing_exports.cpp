// Memory of the virtual memory API, which lasts while any process has it mapped or has its descriptor. Each
// wrapper makes a few calls, so that a thread that ends between them leaves nothing behind.
#include <fcntl.h>

#include "cuda/driver.h"
#include "cuda/exports.h"
#include "cuda/scopes.h"
#include "sharing/children.h"
#include "sharing/holder.h"
#include "support/binding.h"

namespace offload::cuda {

namespace {

constexpr int kPosixDescriptor = 1;

// CUmemLocation
struct Location {
  explicit Location(int device) : device(device) {}
  int type = 1;
  int device;
};

// CUmemAllocationProp
struct Properties {
  explicit Properties(int device) : location(device) {}
  int type = 1;
  int handle_types = kPosixDescriptor;
  Location location;
  uint64_t others[2] = {};
};
static_assert(sizeof(Properties) == 32);

// The API came whole, in CUDA 10.2, so one of its calls stands for all.
int GetGranularity(int device, size_t* bytes) {
  const Properties properties(device);
  return cuMemCreate == nullptr ? kNotSupported : cuMemGetAllocationGranularity(bytes, &properties, 0);
}

// The driver takes no flag for FD_CLOEXEC, and does not promise to set it.
int ExportDescriptor(Handle memory, int* descriptor) {
  const auto no_children = sharing::HoldChildrenBack();
  const int status = cuMemExportToShareableHandle(descriptor, memory, kPosixDescriptor, 0);
  if (status == 0) fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
  return status;
}

int CreateShared(int device, size_t bytes, int* descriptor) {
  const Properties properties(device);
  Handle memory = 0;
  if (int status = cuMemCreate(&memory, bytes, &properties, 0)) return status;
  const int status = ExportDescriptor(memory, descriptor);
  cuMemRelease(memory);
  if (status != 0) return status;
  sharing::Own(*descriptor);
  return 0;
}

int Unmap(Handle address, size_t bytes) {
  ThreadResources::Remove(address);
  const int status = cuMemUnmap(address, bytes);
  const int next = cuMemAddressFree(address, bytes);
  return status != 0 ? status : next;
}

int MapShared(int device, int descriptor, size_t bytes, int is_writable, Handle* address) {
  // CUmemAccessDesc
  const struct {
    Location location;
    int protection;
  } access{Location(device), is_writable ? 3 : 1};
  Handle context = 0, memory = 0;
  if (cuMemCreate == nullptr) return kNotSupported;
  if (int status = cuCtxGetCurrent(&context)) return status;
  if (int status = cuMemImportFromShareableHandle(&memory, descriptor, kPosixDescriptor)) return status;
  int status = cuMemAddressReserve(address, bytes, 0, 0, 0);
  if (status == 0) {
    status = cuMemMap(*address, bytes, 0, memory, 0);
    if (status == 0) status = cuMemSetAccess(*address, bytes, &access, 1);
    if (status != 0) Unmap(*address, bytes);
  }
  cuMemRelease(memory);
  if (status != 0) return status;
  // A mapping is not destroyed with its context.
  ThreadResources::Add(*address, {ResourceKind::kDeviceMemory, [context, start = *address, bytes] {
                                    InContext(context).Call(cuMemUnmap, [=] { return Unmap(start, bytes); });
                                  }});
  return 0;
}

auto* get_granularity = &GetGranularity;
auto* create_shared = &CreateShared;
auto* map_shared = &MapShared;
auto* unmap = &Unmap;

template <auto& kFunction>
void Export(const char* name, Napi::Object driver, Napi::Object background) {
  driver[name] = Napi::Function::New<Binding<InContext, kFunction>::Now>(driver.Env());
  background[name] = Napi::Function::New<Binding<InContext, kFunction>::InBackground>(driver.Env());
}

}  // namespace

void ExportSharingCalls(Napi::Object driver, Napi::Object background) {
  Export<get_granularity>("cuMemGetAllocationGranularity", driver, background);
  Export<create_shared>("cuMemCreate", driver, background);
  Export<map_shared>("cuMemMap", driver, background);
  Export<unmap>("cuMemUnmap", driver, background);
}

}  // namespace offload::cuda
