// Derives a JavaScript function from a C function's signature. Integers and strings are inputs, in
// order. Pointers to numbers are outputs, stored in an array that follows the inputs. The status is
// the result.
#pragma once

#include <napi.h>

#include <string>
#include <tuple>
#include <type_traits>

#include "support/background.h"
#include "support/held_object.h"
#include "support/values.h"

namespace offload {

template <typename T>
struct Argument {
  static_assert(std::is_integral_v<T>);
  T value{};
  void Read(const Napi::CallbackInfo& info, size_t& next) { value = ToInteger<T>(info[next++]); }
  T Pass() { return value; }
  void Write(Napi::Object, uint32_t&) const {}
};

template <>
struct Argument<const char*> {
  std::string value;
  void Read(const Napi::CallbackInfo& info, size_t& next) { value = ToString(info[next++]); }
  const char* Pass() { return value.c_str(); }
  void Write(Napi::Object, uint32_t&) const {}
};

template <typename T>
struct Argument<T*> {
  T value{};
  void Read(const Napi::CallbackInfo&, size_t&) {}
  T* Pass() { return &value; }
  void Write(Napi::Object out, uint32_t& next) const {
    if constexpr (std::is_same_v<T, const char*>) {
      out.Set(next++, value == nullptr ? "" : value);
    } else {
      out.Set(next++, static_cast<double>(value));
    }
  }
};

// `Scope` is read from the leading JavaScript arguments and wraps the call, as a current context does.
template <typename Scope, auto& kFunction, typename = std::remove_reference_t<decltype(kFunction)>>
class Binding;

template <typename Scope, auto& kFunction, typename... Parameters>
class Binding<Scope, kFunction, int (*)(Parameters...)> {
 public:
  static Napi::Value Now(const Napi::CallbackInfo& info) {
    Binding call(info);
    int status = call.Invoke();
    return call.Finish(info.Env(), status, info[call.inputs_].template As<Napi::Object>());
  }

  static Napi::Value InBackground(const Napi::CallbackInfo& info) {
    Binding call(info);
    return Background::ForDriver().Run(info.Env(), [call, out = HeldObject(info[call.inputs_])]() mutable {
      int status = call.Invoke();
      return [call, status, out](Napi::Env env) { return call.Finish(env, status, out.Take(env)); };
    });
  }

 private:
  explicit Binding(const Napi::CallbackInfo& info) : scope_(info, inputs_) {
    std::apply([&](auto&... argument) { (argument.Read(info, inputs_), ...); }, arguments_);
  }

  int Invoke() {
    return scope_.Call(kFunction, [this] {
      return std::apply([](auto&... argument) { return kFunction(argument.Pass()...); }, arguments_);
    });
  }

  Napi::Value Finish(Napi::Env env, int status, [[maybe_unused]] Napi::Object out) const {
    [[maybe_unused]] uint32_t next = 0;
    if (status == 0) std::apply([&](auto&... argument) { (argument.Write(out, next), ...); }, arguments_);
    return Napi::Number::New(env, status);
  }

  size_t inputs_ = 0;
  Scope scope_;
  std::tuple<Argument<Parameters>...> arguments_;
};

}  // namespace offload
