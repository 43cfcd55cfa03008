#include "support/mailbox.h"

#include "support/exit_gate.h"

namespace offload {

struct Mailbox::Letter {
  Reply reply;
  Result result;
};

Mailbox::Activity::Activity(Mailbox& mailbox) : mailbox_(mailbox) {
  std::lock_guard lock(mailbox_.mutex_);
  if (mailbox_.channel_ == nullptr) return;
  attribution_.emplace(mailbox_.resources_);
  ++mailbox_.activities_;
  CountAwaitedCalls(1);
}

Mailbox::Activity::~Activity() {
  if (!attribution_) return;
  CountAwaitedCalls(-1);
  std::lock_guard lock(mailbox_.mutex_);
  if (--mailbox_.activities_ == 0) mailbox_.quiet_.notify_all();
}

void Mailbox::Install(Napi::Env env) {
  auto mailbox = std::make_shared<Mailbox>();
  napi_status status =
      napi_create_threadsafe_function(env, nullptr, nullptr, Napi::String::New(env, "gpu-offload"), 0, 1,
                                      nullptr, nullptr, nullptr, Deliver, &mailbox->channel_);
  NAPI_THROW_IF_FAILED_VOID(env, status);
  napi_unref_threadsafe_function(env, mailbox->channel_);
  // Hooks run last to first, so this one precedes the channel's own.
  env.AddCleanupHook([mailbox, env] {
    mailbox->Close();
    for (napi_ref reference : mailbox->references_) napi_delete_reference(env, reference);
    mailbox->resources_.reset();
  });
  env.SetInstanceData(new std::shared_ptr<Mailbox>(mailbox));
}

Mailbox& Mailbox::Of(Napi::Env env) { return **env.GetInstanceData<std::shared_ptr<Mailbox>>(); }

std::pair<Napi::Promise, Mailbox::Reply> Mailbox::Expect(Napi::Env env, bool holds_loop) {
  napi_deferred deferred;
  napi_value promise;
  if (napi_create_promise(env, &deferred, &promise) != napi_ok) throw Napi::Error::New(env);
  if (holds_loop && awaited_++ == 0 && channel_ != nullptr) napi_ref_threadsafe_function(env, channel_);
  return {Napi::Promise(env, promise), Reply{shared_from_this(), deferred, holds_loop}};
}

void Mailbox::RaiseOnClose(volatile uint32_t* flag, bool armed) {
  std::lock_guard lock(mutex_);
  if (armed) {
    if (channel_ == nullptr) *flag = 1;
    flags_.insert(flag);
  } else {
    flags_.erase(flag);
  }
}

void Mailbox::Close() {
  std::unique_lock lock(mutex_);
  if (channel_ == nullptr) return;
  channel_ = nullptr;
  for (volatile uint32_t* flag : flags_) *flag = 1;
  quiet_.wait_for(lock, kLongestWaitAtExit, [this] { return activities_ == 0; });
  lock.unlock();
  resources_->AwaitSafeExit();
  NoteEndOfJsThread();
}

void Mailbox::Post(const Reply& reply, Result result) {
  auto letter = std::make_unique<Letter>(Letter{reply, std::move(result)});
  std::lock_guard lock(mutex_);
  if (channel_ == nullptr) return;
  if (napi_call_threadsafe_function(channel_, letter.get(), napi_tsfn_nonblocking) == napi_ok)
    letter.release();
}

void Mailbox::Deliver(napi_env env, napi_value, void*, void* data) {
  std::unique_ptr<Letter> letter(static_cast<Letter*>(data));
  const Reply& reply = letter->reply;
  Mailbox& mailbox = *reply.mailbox;
  if (env == nullptr || mailbox.channel_ == nullptr) return;
  if (reply.holds_loop && --mailbox.awaited_ == 0) napi_unref_threadsafe_function(env, mailbox.channel_);
  try {
    napi_resolve_deferred(env, reply.deferred, letter->result(env));
  } catch (const Napi::Error& error) {
    napi_reject_deferred(env, reply.deferred, error.Value());
  }
}

}  // namespace offload
