#include <napi.h>

#include "cuda/exports.h"
#include "host/exports.h"
#include "libraries/exports.h"
#include "opencl/exports.h"
#include "sharing/exports.h"
#include "support/exports.h"
#include "support/mailbox.h"

namespace {

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  offload::Mailbox::Install(env);
  exports["support"] = offload::ExportSupport(env);
  exports["cuda"] = offload::cuda::ExportDriver(env);
  exports["nvrtc"] = offload::cuda::ExportNvrtc(env);
  exports["opencl"] = offload::opencl::ExportOpenCl(env);
  exports["host"] = offload::host::ExportHost(env);
  exports["vendorLibraries"] = offload::ExportLibraries(env);
  exports["sharing"] = offload::sharing::ExportSharing(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(gpu_offload, Init)
