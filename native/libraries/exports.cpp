#include "libraries/exports.h"

#include "cuda/scopes.h"
#include "libraries/foreign_call.h"
#include "support/background.h"
#include "support/library.h"
#include "support/values.h"

namespace offload {

namespace {

using cuda::Handle;
using Info = Napi::CallbackInfo;

Napi::Value Open(const Info& info) {
  return Background::ForDriver().Run(info.Env(), [file = ToString(info[0]), symbols = ToStrings(info[1])] {
    Library library(file);
    std::vector<double> functions;
    for (const std::string& symbol : symbols) {
      uintptr_t address = 0;
      library.Bind(address, symbol.c_str());
      functions.push_back(address);
    }
    return [library, functions](Napi::Env env) {
      auto result = Napi::Object::New(env);
      result["error"] = library.error();
      result["path"] = library.path();
      result["functions"] = ToArray(env, functions);
      return result;
    };
  });
}

// It stops at the first call that fails.
int MakeIn(Handle context, ForeignCall& call) {
  return cuda::InContext(context).Call(cuda::cuCtxGetCurrent, [&] {
    int status = 0;
    for (uint64_t turn = 0; turn < call.count() && status == 0; ++turn) status = call.Make(turn);
    return status;
  });
}

Napi::Value Call(const Info& info) {
  ForeignCall call(info[1]);
  return ToNumber(info.Env(), MakeIn(ToInteger<Handle>(info[0]), call));
}

Napi::Value CallInBackground(const Info& info) {
  return Background::ForDriver().Run(
      info.Env(), [context = ToInteger<Handle>(info[0]), call = ForeignCall(info[1])]() mutable {
        int status = MakeIn(context, call);
        return [status, call = std::move(call)](Napi::Env env) {
          auto result = Napi::Object::New(env);
          result["status"] = status;
          result["cells"] = call.Cells(env);
          return result;
        };
      });
}

// Some handles are small integers, so each is listed together with the function that destroys it.
struct Object {
  Handle context, destroy, handle;

  uint64_t key() const { return destroy << 16 ^ handle; }

  int Destroy() const {
    ForeignCall call(destroy, handle);
    return MakeIn(context, call);
  }
};

Napi::Value Create(const Info& info) {
  Object object{ToInteger<Handle>(info[0]), ToInteger<Handle>(info[2]), 0};
  return Background::ForDriver().Run(info.Env(), [object, create = ToInteger<Handle>(info[1])]() mutable {
    ForeignCall call(create, reinterpret_cast<uintptr_t>(&object.handle));
    int status = MakeIn(object.context, call);
    if (status == 0)
      ThreadResources::Add(object.key(),
                           {ResourceKind::kLibraryObject, [object] { object.Destroy(); }, object.context});
    return [status, handle = object.handle](Napi::Env env) {
      auto result = Napi::Object::New(env);
      result["status"] = status;
      result["handle"] = ToNumber(env, handle);
      return result;
    };
  });
}

Napi::Value Destroy(const Info& info) {
  Object object{ToInteger<Handle>(info[0]), ToInteger<Handle>(info[1]), ToInteger<Handle>(info[2])};
  return Background::ForDriver().Run(info.Env(), [object] {
    ThreadResources::Remove(object.key());
    return [status = object.Destroy()](Napi::Env env) { return ToNumber(env, status); };
  });
}

}  // namespace

Napi::Object ExportLibraries(Napi::Env env) {
  auto libraries = Napi::Object::New(env);
  libraries["open"] = Napi::Function::New<Open>(env);
  libraries["call"] = Napi::Function::New<Call>(env);
  libraries["callInBackground"] = Napi::Function::New<CallInBackground>(env);
  libraries["create"] = Napi::Function::New<Create>(env);
  libraries["destroy"] = Napi::Function::New<Destroy>(env);
  libraries["nccl"] = ExportNccl(env);
  return libraries;
}

}  // namespace offload
