// Conversions between JavaScript values and the plain data that native threads work on.
#pragma once

#include <napi.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace offload {

// Handles, addresses and sizes cross as doubles, which hold any user-space address exactly.
template <typename T>
T ToInteger(const Napi::Value& value) {
  return static_cast<T>(value.As<Napi::Number>().Int64Value());
}

template <typename T>
Napi::Number ToNumber(Napi::Env env, T value) {
  return Napi::Number::New(env, static_cast<double>(value));
}

inline std::string ToString(const Napi::Value& value) { return value.As<Napi::String>().Utf8Value(); }

inline std::vector<std::string> ToStrings(const Napi::Value& value) {
  auto array = value.As<Napi::Array>();
  std::vector<std::string> strings;
  for (uint32_t i = 0; i < array.Length(); ++i) strings.push_back(ToString(array.Get(i)));
  return strings;
}

// The bytes of a Uint8Array. Valid only until the native call returns: a reference does not stop
// an ArrayBuffer from being transferred or shrunk.
struct Bytes {
  char* data = nullptr;
  size_t size = 0;

  explicit Bytes(const Napi::Value& value) {
    void* start = nullptr;
    if (napi_get_typedarray_info(value.Env(), value, nullptr, &size, &start, nullptr, nullptr) != napi_ok) {
      throw Napi::TypeError::New(value.Env(), "expected a Uint8Array");
    }
    data = static_cast<char*>(start);
  }

  std::string Copy() const { return size == 0 ? std::string() : std::string(data, size); }
};

inline Napi::Uint8Array ToUint8Array(Napi::Env env, std::string_view bytes) {
  auto array = Napi::Uint8Array::New(env, bytes.size());
  if (!bytes.empty()) std::memcpy(array.Data(), bytes.data(), bytes.size());
  return array;
}

template <typename T>
Napi::Array ToArray(Napi::Env env, const std::vector<T>& items) {
  auto array = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); ++i) array.Set(i, items[i]);
  return array;
}

}  // namespace offload
