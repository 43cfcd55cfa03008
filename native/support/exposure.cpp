#include "support/exposure.h"

#include "support/holdings.h"
#include "support/mailbox.h"

namespace offload {

namespace {

// It lasts as long as an ArrayBuffer refers to the memory, or until its thread ends.
struct Exposure {
  Mailbox::Reply on_release;
  Napi::Reference<Napi::ArrayBuffer> original = {};
};

// When a thread ends, Node detaches the original buffer. But `transfer()` and byte streams move the memory
// to another one, which can have been posted to a thread that lives on.
void KeepIfMoved(void* data) {
  auto& original = static_cast<Exposure*>(data)->original;
  Napi::HandleScope scope(original.Env());
  Napi::ArrayBuffer buffer = original.Value();
  if (buffer.IsEmpty() || buffer.IsDetached()) Holdings::KeepHostMemory();
}

void Finalize(Napi::Env env, void*, Exposure* exposure) {
  napi_remove_env_cleanup_hook(env, KeepIfMoved, exposure);
  exposure->on_release.Send([](Napi::Env env) { return env.Undefined(); });
  delete exposure;
}

}  // namespace

Napi::Object ExposeMemory(Napi::Env env, void* start, size_t size) {
  auto [released, reply] = Mailbox::Of(env).Expect(env, /*holds_loop=*/false);
  auto owned = std::make_unique<Exposure>(Exposure{reply});
  auto buffer = Napi::ArrayBuffer::New(env, start, size, Finalize, owned.get());
  Exposure* exposure = owned.release();
  exposure->original = Napi::Weak(buffer);
  // Hooks run last to first, so this one precedes Node's own for the buffer.
  napi_add_env_cleanup_hook(env, KeepIfMoved, exposure);

  auto result = Napi::Object::New(env);
  result["buffer"] = buffer;
  result["released"] = released;
  return result;
}

}  // namespace offload
