// Calls whose inputs or outputs have no fixed size, which Binding cannot derive.
#pragma once

#include <napi.h>

#include <optional>
#include <string>

#include "opencl/loader.h"
#include "support/background.h"
#include "support/held_object.h"
#include "support/values.h"

namespace offload::opencl {

// A status, and on success the one thing that the call gives, if any.
struct Answer {
  int status = 0;
  std::optional<std::string> bytes = std::nullopt;
  std::optional<Handle> handle = std::nullopt;

  Napi::Value Deliver(Napi::Env env, Napi::Object out) const {
    if (status == 0 && bytes) out.Set(0u, ToUint8Array(env, *bytes));
    if (status == 0 && handle) out.Set(0u, ToNumber(env, *handle));
    return ToNumber(env, status);
  }
};

template <typename Call>
Answer Ask(const Call& call) {
  return IsLoaderOpen() ? call() : Answer{kInvalidOperation};
}

// The last JavaScript argument is the array for the output, here and below.
template <typename Call>
Napi::Value AnswerNow(const Napi::CallbackInfo& info, const Call& call) {
  return Ask(call).Deliver(info.Env(), info[info.Length() - 1].As<Napi::Object>());
}

template <typename Call>
Napi::Value AnswerOn(Background& threads, const Napi::CallbackInfo& info, Call call) {
  return threads.Run(info.Env(), [call = std::move(call), out = HeldObject(info[info.Length() - 1])] {
    return [answer = Ask(call), out](Napi::Env env) { return answer.Deliver(env, out.Take(env)); };
  });
}

}  // namespace offload::opencl
