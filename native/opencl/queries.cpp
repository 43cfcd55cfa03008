// Calls that are made twice: for the size of their answer, then for its bytes.
#include <mutex>
#include <tuple>

#include "opencl/answer.h"
#include "opencl/exports.h"

namespace offload::opencl {

namespace {

constexpr uint64_t kAllDeviceTypes = 0xFFFFFFFF;

template <auto& kFunction, typename... Keys>
class Query {
 public:
  static void Export(Napi::Object calls, Napi::Object background, const char* name) {
    calls[name] = Napi::Function::New<Now>(calls.Env());
    background[name] = Napi::Function::New<InBackground>(calls.Env());
  }

  Answer operator()() const {
    return std::apply(
        [](Keys... keys) -> Answer {
          size_t size = 0;
          int status = kFunction(keys..., 0, nullptr, &size);
          std::string bytes(status == 0 ? size : 0, '\0');
          if (!bytes.empty()) status = kFunction(keys..., size, bytes.data(), nullptr);
          return {status, std::move(bytes)};
        },
        keys_);
  }

 private:
  explicit Query(const Napi::CallbackInfo& info) {
    size_t next = 0;
    std::apply([&](Keys&... keys) { ((keys = ToInteger<Keys>(info[next++])), ...); }, keys_);
  }

  static Napi::Value Now(const Napi::CallbackInfo& info) { return AnswerNow(info, Query(info)); }

  static Napi::Value InBackground(const Napi::CallbackInfo& info) {
    return AnswerOn(Background::ForDriver(), info, Query(info));
  }

  std::tuple<Keys...> keys_;
};

// Loaders and drivers initialise in their first listing, and some not safely from two threads.
std::mutex listing;

template <typename List>
Answer ListHandles(List list) {
  std::lock_guard lock(listing);
  uint32_t count = 0;
  int status = list(0, nullptr, &count);
  std::vector<Handle> handles(status == 0 ? count : 0);
  if (handles.empty()) return {status, std::string()};
  status = list(count, handles.data(), nullptr);
  return {status, std::string(reinterpret_cast<const char*>(handles.data()), count * sizeof(Handle))};
}

Napi::Value GetPlatforms(const Napi::CallbackInfo& info) {
  return AnswerOn(Background::ForDriver(), info, [] { return ListHandles(clGetPlatformIDs); });
}

Napi::Value GetDevices(const Napi::CallbackInfo& info) {
  return AnswerOn(Background::ForDriver(), info, [platform = ToInteger<Handle>(info[0])] {
    return ListHandles([platform](uint32_t room, Handle* devices, uint32_t* count) {
      return clGetDeviceIDs(platform, kAllDeviceTypes, room, devices, count);
    });
  });
}

}  // namespace

void ExportQueries(Napi::Object calls, Napi::Object background) {
#define EXPORT(name, ...) Query<name, __VA_ARGS__>::Export(calls, background, #name)
  EXPORT(clGetPlatformInfo, Handle, uint32_t);
  EXPORT(clGetDeviceInfo, Handle, uint32_t);
  EXPORT(clGetProgramInfo, Handle, uint32_t);
  EXPORT(clGetProgramBuildInfo, Handle, Handle, uint32_t);
  EXPORT(clGetKernelInfo, Handle, uint32_t);
  EXPORT(clGetKernelArgInfo, Handle, uint32_t, uint32_t);
  EXPORT(clGetKernelWorkGroupInfo, Handle, Handle, uint32_t);
#undef EXPORT
  background["clGetPlatformIDs"] = Napi::Function::New<GetPlatforms>(calls.Env());
  background["clGetDeviceIDs"] = Napi::Function::New<GetDevices>(calls.Env());
}

}  // namespace offload::opencl
