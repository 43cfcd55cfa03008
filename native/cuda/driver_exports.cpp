#include <vector>

#include "cuda/driver.h"
#include "cuda/exports.h"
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

// Mirrors lib/base/launch-packet.ts. The kernel's packed arguments follow it.
struct LaunchHeader {
  double context, function, stream, grid[3], block[3], shared_bytes, argument_bytes;
};

Napi::Value LaunchKernel(const Napi::CallbackInfo& info) {
  Bytes packet(info[0]);
  LaunchHeader header;
  if (packet.size < sizeof header) throw Napi::RangeError::New(info.Env(), "the launch has no header");
  std::memcpy(&header, packet.data, sizeof header);
  auto size = static_cast<size_t>(header.argument_bytes);
  if (size > packet.size - sizeof header) throw Napi::RangeError::New(info.Env(), "the launch is cut short");

  // Unlike the list of pointers, the packed form tells the driver how much it may read.
  void* const kBuffer = reinterpret_cast<void*>(1);
  void* const kBufferSize = reinterpret_cast<void*>(2);
  void* extra[] = {kBuffer, packet.data + sizeof header, kBufferSize, &size, nullptr};
  int status = InContext(header.context).Call(cuLaunchKernel, [&] {
    return cuLaunchKernel(header.function, header.grid[0], header.grid[1], header.grid[2], header.block[0],
                          header.block[1], header.block[2], header.shared_bytes, header.stream, nullptr,
                          size == 0 ? nullptr : extra);
  });
  return ToNumber(info.Env(), status);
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
  CUDA_CALLS_WITHOUT_CONTEXT(EXPORT_WITHOUT_CONTEXT)
  CUDA_CALLS_IN_CONTEXT(EXPORT_IN_CONTEXT)
  ExportImageCalls(background);

  driver["background"] = background;
  driver["open"] = Napi::Function::New<Open>(env);
  driver["cuDeviceGetName"] = Napi::Function::New<GetName>(env);
  driver["cuDeviceGetUuid"] = Napi::Function::New<GetUuid>(env);
  driver["cuModuleEnumerateFunctions"] = Napi::Function::New<EnumerateFunctions>(env);
  driver["cuLaunchKernel"] = Napi::Function::New<LaunchKernel>(env);
  driver["watchEvent"] = Napi::Function::New<WatchEvent>(env);
  return driver;
}

}  // namespace offload::cuda
