#include "sharing/exports.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "sharing/holder.h"
#include "support/background.h"
#include "support/values.h"

namespace offload::sharing {

namespace {

using Info = Napi::CallbackInfo;

// The seals keep one holder from shrinking the memory under the others.
int CreateMemory(size_t bytes) {
  const int memory = memfd_create("gpu-offload", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (memory < 0) return -errno;
  Own(memory);
  if (ftruncate(memory, bytes) == 0 && fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
    return memory;
  const int error = errno;
  Close(memory);
  return -error;
}

Napi::Value Create(const Info& info) {
  return ToNumber(info.Env(), CreateMemory(ToInteger<size_t>(info[0])));
}

Napi::Value StartServing(const Info& info) {
  return ToNumber(info.Env(),
                  Serve(ToInteger<int>(info[0]), ToString(info[1]), ToString(info[2]), ToString(info[3])));
}

Napi::Value FetchInBackground(const Info& info) {
  return Background::ForDriver().Run(
      info.Env(),
      [name = ToString(info[0]), secret = ToString(info[1]), wait_ms = ToInteger<int>(info[2])]() -> Result {
        int memory = -1;
        std::string key;
        const int error = Fetch(name, secret, wait_ms, &memory, &key);
        return [error, memory, key](Napi::Env env) {
          auto result = Napi::Object::New(env);
          result["errno"] = error;
          result["descriptor"] = memory;
          result["key"] = key;
          return result;
        };
      });
}

void StopServing(const Info& info) { Withdraw(ToInteger<int>(info[0])); }

void CloseNow(const Info& info) { Close(ToInteger<int>(info[0])); }

Napi::Value CloseInBackground(const Info& info) {
  return Background::ForDriver().Run(info.Env(), [memory = ToInteger<int>(info[0])]() -> Result {
    Close(memory);
    return [](Napi::Env env) { return env.Undefined(); };
  });
}

}  // namespace

Napi::Object ExportSharing(Napi::Env env) {
  auto sharing = Napi::Object::New(env);
  sharing["createHostMemory"] = Napi::Function::New<Create>(env);
  sharing["serve"] = Napi::Function::New<StartServing>(env);
  sharing["fetch"] = Napi::Function::New<FetchInBackground>(env);
  sharing["withdraw"] = Napi::Function::New<StopServing>(env);
  sharing["close"] = Napi::Function::New<CloseNow>(env);
  sharing["closeInBackground"] = Napi::Function::New<CloseInBackground>(env);
  return sharing;
}

}  // namespace offload::sharing
