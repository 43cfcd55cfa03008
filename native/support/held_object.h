#pragma once

#include <napi.h>

#include "support/mailbox.h"

namespace offload {

// Keeps an object until its background call ends. Taken at most once, on the JS thread.
class HeldObject {
 public:
  explicit HeldObject(const Napi::Value& value) {
    if (!value.IsObject()) return;
    napi_create_reference(value.Env(), value, 1, &reference_);
    Mailbox::Of(value.Env()).references().insert(reference_);
  }

  Napi::Object Take(Napi::Env env) const {
    if (reference_ == nullptr) return {};
    Mailbox::Of(env).references().erase(reference_);
    return Napi::ObjectReference(env, reference_).Value();
  }

 private:
  napi_ref reference_ = nullptr;
};

}  // namespace offload
