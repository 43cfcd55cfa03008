// Exports of memory, which cannot be mapped. Each takes long after it has opened an inheritable descriptor.
#include <sys/mman.h>

#include <chrono>

#include "device.h"

namespace stand_in {

EXPORT cuMemGetAllocationGranularity(size_t* bytes, const void*, int) {
  *bytes = 2 << 20;
  return kSuccess;
}

EXPORT cuMemCreate(Handle*, size_t, const void*, unsigned long long) { return kSuccess; }

EXPORT cuMemRelease(Handle) { return kSuccess; }

EXPORT cuMemExportToShareableHandle(int* descriptor, Handle, int, unsigned long long) {
  *descriptor = memfd_create("exported", 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  return kSuccess;
}

EXPORT cuMemImportFromShareableHandle(Handle*, Handle, int) { return kNotSupported; }

}  // namespace stand_in
