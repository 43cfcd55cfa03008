#include <vector>

#include "cuda/driver.h"
#include "cuda/exports.h"
#include "cuda/launch_packet.h"
#include "cuda/scopes.h"
#include "support/binding.h"
#include "support/watcher.h"

namespace offload::cuda {

namespace {

Napi::Value Open(const Napi::CallbackInfo& info) {
  return Background::ForDriver().Run(info.Env(), [file = ToString(info[0])] {
    return [library = OpenDriver(file)](Napi::Env env) {
      auto result = Napi::Object::New(env);
      result["path"] = library.path;
      result["error"] = library.error;
      return result;
    };
  });
}

Napi::Value GetName(const Napi::CallbackInfo& info) {
  char name[256] = {};
  int status = cuDeviceGetName(name, sizeof name - 1, ToInteger<int>(info[0]));
  info[1].As<Napi::Object>().Set(0u, name);
  return ToNumber(info.Env(), status);
}

Napi::Value GetUuid(const Napi::CallbackInfo& info) {
  char uuid[16] = {};
  int status = cuDeviceGetUuid == nullptr ? kNotSupported : cuDeviceGetUuid(uuid, ToInteger<int>(info[0]));
  info[1].As<Napi::Object>().Set(0u, ToUint8Array(info.Env(), {uuid, sizeof uuid}));
  return ToNumber(info.Env(), status);
}

Napi::Value EnumerateFunctions(const Napi::CallbackInfo& info) {
  auto module = ToInteger<Handle>(info[1]);
  std::vector<Handle> functions(ToInteger<unsigned>(info[2]));
  int status = InContext(ToInteger<Handle>(info[0])).Call(cuModuleEnumerateFunctions, [&] {
    return cuModuleEnumerateFunctions(functions.data(), functions.size(), module);
  });
  auto out = info[3].As<Napi::Object>();
  for (uint32_t i = 0; i < functions.size(); ++i) out.Set(i, static_cast<double>(functions[i]));
  return ToNumber(info.Env(), status);
}

// One side of a CUDA_MEMCPY2D.
struct PitchedMemory {
  static constexpr int kOnDevice = 2;
  PitchedMemory(Handle address, size_t pitch) : address(address), pitch(pitch) {}

  size_t x = 0, y = 0;
  int memory_type = kOnDevice;
  void* host = nullptr;
  Handle address;
  Handle array = 0;
  size_t pitch;
};

int CopyRows(Handle target, size_t target_pitch, Handle source, size_t source_pitch, size_t width,
             size_t height, Handle stream) {
  struct {
    PitchedMemory source, target;
    size_t width, height;
  } copy{{source, source_pitch}, {target, target_pitch}, width, height};
  static_assert(sizeof copy == 128);
  return cuMemcpy2DAsync(&copy, stream);
}

auto* copy_rows = &CopyRows;

int Launch(char* packet) {
  PackedLaunch launch(packet);
  const LaunchHeader& header = launch.header;
  return Submitting(header.context).Call(cuLaunchKernel, [&] {
    return cuLaunchKernel(header.function, header.grid[0], header.grid[1], header.grid[2], header.block[0],
                          header.block[1], header.block[2], header.shared_bytes, header.stream, nullptr,
                          launch.extra());
  });
}

// This function and LaunchAgain share their callback data: a pointer to the packet that was launched last.
Napi::Value LaunchKernel(const Napi::CallbackInfo& info) {
  Bytes packet = CheckedPacket(info[0]);
  *static_cast<char**>(info.Data()) = packet.data;
  return ToNumber(info.Env(), Launch(packet.data));
}

// cuLaunchKernel runs enough code to evict ours from the instruction cache, so each Node-API call around it
// adds a percent or two to a launch. This function therefore takes no arguments, and uses the C API.
napi_value LaunchAgain(napi_env env, napi_callback_info info) {
  void* data = nullptr;
  napi_get_cb_info(env, info, nullptr, nullptr, nullptr, &data);
  char* packet = *static_cast<char**>(data);
  int status = packet == nullptr ? kInvalidValue : Launch(packet);
  napi_value result = nullptr;
  if (status != 0) napi_create_int32(env, status, &result);
  return result;
}

Napi::Value WatchEvent(const Napi::CallbackInfo& info) {
  InContext scope(ToInteger<Handle>(info[0]));
  return Watch(info.Env(), [scope, event = ToInteger<Handle>(info[1])]() -> std::optional<int> {
    int status = scope.Call(cuEventQuery, [event] { return cuEventQuery(event); });
    return status == kNotReady ? std::nullopt : std::optional(status);
  });
}

}  // namespace

Napi::Object ExportDriver(Napi::Env env) {
  auto driver = Napi::Object::New(env);
  auto background = Napi::Object::New(env);
#define EXPORT(Scope, name)                                            \
  driver[#name] = Napi::Function::New<Binding<Scope, name>::Now>(env); \
  background[#name] = Napi::Function::New<Binding<Scope, name>::InBackground>(env);
#define EXPORT_WITHOUT_CONTEXT(name, ...) EXPORT(WithoutContext, name)
#define EXPORT_IN_CONTEXT(name, ...) EXPORT(InContext, name)
#define EXPORT_SUBMITTING(name, ...) EXPORT(Submitting, name)
  CUDA_CALLS_WITHOUT_CONTEXT(EXPORT_WITHOUT_CONTEXT)
  CUDA_CALLS_IN_CONTEXT(EXPORT_IN_CONTEXT)
  CUDA_SUBMITTING_CALLS(EXPORT_SUBMITTING)
  ExportImageCalls(background);
  ExportSharingCalls(driver, background);
  ExportTextureCalls(driver, background);

  driver["background"] = background;
  driver["open"] = Napi::Function::New<Open>(env);
  driver["cuMemcpy2DAsync"] = Napi::Function::New<Binding<Submitting, copy_rows>::Now>(env);
  driver["cuDeviceGetName"] = Napi::Function::New<GetName>(env);
  driver["cuDeviceGetUuid"] = Napi::Function::New<GetUuid>(env);
  driver["cuModuleEnumerateFunctions"] = Napi::Function::New<EnumerateFunctions>(env);
  auto* last_packet = new char*();
  env.AddCleanupHook([last_packet] { delete last_packet; });
  auto launcher = Napi::Object::New(env);
  launcher["cuLaunchKernel"] = Napi::Function::New<LaunchKernel>(env, "cuLaunchKernel", last_packet);
  napi_value launch_again = nullptr;
  napi_create_function(env, nullptr, 0, LaunchAgain, last_packet, &launch_again);
  launcher["launchAgain"] = launch_again;
  launcher["lastPacket"] = env.Undefined();
  ExportLaunchCalls(launcher);
  ExportGraphCalls(background, launcher);
  driver["launcher"] = launcher;
  driver["watchEvent"] = Napi::Function::New<WatchEvent>(env);
  return driver;
}

}  // namespace offload::cuda
