#include "support/exports.h"

#include <chrono>
#include <thread>

#include "support/background.h"
#include "support/exposure.h"
#include "support/held_object.h"
#include "support/parallel_copy.h"
#include "support/populate.h"
#include "support/values.h"

namespace offload {

namespace {

// Reading the other arguments and the clock would take as long as a copy this small.
constexpr size_t kLargestPlainCopy = 64 << 10;

char* ToAddress(const Napi::Value& value) { return reinterpret_cast<char*>(ToInteger<uintptr_t>(value)); }

template <bool kIntoArray>
Napi::Value CopyArray(const Napi::CallbackInfo& info) {
  Bytes array(info[0]);
  char* address = ToAddress(info[1]);
  char* target = kIntoArray ? array.data : address;
  const char* source = kIntoArray ? address : array.data;
  if (array.size <= kLargestPlainCopy) {
    if (array.size > 0) std::memcpy(target, source, array.size);
    return ToNumber(info.Env(), array.size);
  }
  size_t copied = ParallelCopy({target, source, array.size, ToInteger<unsigned>(info[2]),
                                std::chrono::microseconds(ToInteger<int64_t>(info[3]))});
  return ToNumber(info.Env(), copied);
}

Napi::Value AddressOf(const Napi::CallbackInfo& info) {
  return ToNumber(info.Env(), reinterpret_cast<uintptr_t>(Bytes(info[0]).data));
}

Napi::Value Sleep(const Napi::CallbackInfo& info) {
  std::this_thread::sleep_for(std::chrono::microseconds(ToInteger<int64_t>(info[0])));
  return Napi::Boolean::New(info.Env(), true);
}

Napi::Value Zero(const Napi::CallbackInfo& info) {
  return Background::ForDriver().Run(info.Env(),
                                     [start = ToAddress(info[0]), size = ToInteger<size_t>(info[1])] {
                                       std::memset(start, 0, size);
                                       return [](Napi::Env env) { return env.Undefined(); };
                                     });
}

Napi::Value PopulateBuffer(const Napi::CallbackInfo& info) {
  auto buffer = info[0].As<Napi::ArrayBuffer>();
  return Background::ForDriver().Run(info.Env(),
                                     [start = static_cast<char*>(buffer.Data()), size = buffer.ByteLength(),
                                      threads = ToInteger<unsigned>(info[1]), held = HeldObject(buffer)] {
                                       Populate(start, size, threads);
                                       return [held](Napi::Env env) {
                                         held.Take(env);
                                         return env.Undefined();
                                       };
                                     });
}

Napi::Value Expose(const Napi::CallbackInfo& info) {
  return ExposeMemory(info.Env(), ToAddress(info[0]), ToInteger<size_t>(info[1]));
}

Napi::Value Detach(const Napi::CallbackInfo& info) {
  return Napi::Boolean::New(info.Env(), napi_detach_arraybuffer(info.Env(), info[0]) == napi_ok);
}

void RaiseAtExit(const Napi::CallbackInfo& info) {
  Mailbox::Of(info.Env())
      .RaiseOnClose(reinterpret_cast<uint32_t*>(ToAddress(info[0])), info[1].As<Napi::Boolean>().Value());
}

void PrepareForExit(const Napi::CallbackInfo& info) { Mailbox::Of(info.Env()).Close(); }

}  // namespace

Napi::Object ExportSupport(Napi::Env env) {
  auto support = Napi::Object::New(env);
  support["copyFromArray"] = Napi::Function::New<CopyArray<false>>(env);
  support["copyIntoArray"] = Napi::Function::New<CopyArray<true>>(env);
  support["addressOf"] = Napi::Function::New<AddressOf>(env);
  support["sleep"] = Napi::Function::New<Sleep>(env);
  support["zero"] = Napi::Function::New<Zero>(env);
  support["populate"] = Napi::Function::New<PopulateBuffer>(env);
  support["expose"] = Napi::Function::New<Expose>(env);
  support["detach"] = Napi::Function::New<Detach>(env);
  support["raiseAtExit"] = Napi::Function::New<RaiseAtExit>(env);
  support["prepareForExit"] = Napi::Function::New<PrepareForExit>(env);
  return support;
}

}  // namespace offload
