#include <cstdlib>
#include <cstring>

#include "libraries/communicator.h"
#include "libraries/exports.h"
#include "support/background.h"
#include "support/values.h"

namespace offload {

namespace {

using Info = Napi::CallbackInfo;
using Shared = std::shared_ptr<Communicator>;

Shared CommunicatorOf(const Info& info) { return *info[0].As<Napi::External<Shared>>().Data(); }

Communicator::Duration ToDuration(const Napi::Value& value) {
  return Communicator::Duration(ToInteger<int64_t>(value));
}

// A worker's `process.env` is only a copy, and NCCL reads the process's own, once.
Napi::Value Configure(const Info& info) {
  static const auto* const settings = [](std::vector<std::string> given) {
    for (const std::string& setting : given) {
      const size_t sign = setting.find('=');
      if (sign == std::string::npos) {
        unsetenv(setting.c_str());
      } else {
        setenv(setting.substr(0, sign).c_str(), setting.c_str() + sign + 1, 1);
      }
    }
    return new std::vector<std::string>(std::move(given));
  }(ToStrings(info[0]));
  return ToArray(info.Env(), *settings);
}

Napi::Value Create(const Info& info) {
  auto address = [&](uint32_t index) { return ToInteger<uint64_t>(info[1].As<Napi::Array>().Get(index)); };
  auto communicator =
      std::make_shared<Communicator>(ToInteger<cuda::Handle>(info[0]),
                                     Communicator::Functions{address(0), address(1), address(2), address(3)});
  return Napi::External<Shared>::New(info.Env(), new Shared(std::move(communicator)),
                                     [](Napi::Env, Shared* shared) { delete shared; });
}

// The end of the JS thread stops the wait, which would otherwise hold it up.
Napi::Value Wait(const Info& info, std::function<Communicator::Outcome(Communicator&)> wait) {
  Shared communicator = CommunicatorOf(info);
  auto mailbox = Mailbox::Of(info.Env()).shared_from_this();
  return Background::ForDriver().Run(info.Env(), [communicator, mailbox, wait = std::move(wait)] {
    mailbox->RaiseOnClose(communicator->stop_flag(), true);
    Communicator::Outcome outcome = wait(*communicator);
    mailbox->RaiseOnClose(communicator->stop_flag(), false);
    return [outcome](Napi::Env env) {
      auto result = Napi::Object::New(env);
      result["status"] = outcome.status;
      result["message"] = outcome.message;
      result["handle"] = ToNumber(env, outcome.handle);
      return result;
    };
  });
}

Napi::Value Connect(const Info& info) {
  Communicator::Id id;
  const Bytes bytes(info[1]);
  if (bytes.size != id.size()) throw Napi::RangeError::New(info.Env(), "expected an id of 128 bytes");
  std::memcpy(id.data(), bytes.data, id.size());
  return Wait(info, [id, size = ToInteger<int>(info[2]), rank = ToInteger<int>(info[3]),
                     timeout = ToDuration(info[4])](Communicator& own) {
    return own.Connect(id, size, rank, timeout);
  });
}

Napi::Value Submit(const Info& info) {
  auto descriptions = info[1].As<Napi::Array>();
  std::vector<ForeignCall> calls;
  for (uint32_t i = 0; i < descriptions.Length(); ++i) calls.emplace_back(descriptions.Get(i));
  return Wait(info, [calls, timeout = ToDuration(info[2])](Communicator& own) mutable {
    return own.Submit(calls, timeout);
  });
}

Napi::Value Finish(const Info& info) {
  return Wait(info, [stream = ToInteger<cuda::Handle>(info[1]), timeout = ToDuration(info[2])](
                        Communicator& own) { return own.Finish(stream, timeout); });
}

Napi::Value Abort(const Info& info) {
  return Background::ForDriver().Run(info.Env(), [communicator = CommunicatorOf(info)] {
    communicator->Abort();
    return [](Napi::Env env) { return env.Undefined(); };
  });
}

}  // namespace

Napi::Object ExportNccl(Napi::Env env) {
  auto nccl = Napi::Object::New(env);
  nccl["configure"] = Napi::Function::New<Configure>(env);
  nccl["create"] = Napi::Function::New<Create>(env);
  nccl["connect"] = Napi::Function::New<Connect>(env);
  nccl["submit"] = Napi::Function::New<Submit>(env);
  nccl["finish"] = Napi::Function::New<Finish>(env);
  nccl["abort"] = Napi::Function::New<Abort>(env);
  return nccl;
}

}  // namespace offload
