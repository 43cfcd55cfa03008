#pragma once

#include <napi.h>

#include <cstddef>

namespace offload {

// An ArrayBuffer over memory that it does not own, as lib/addon/support.ts describes `ExposedMemory`.
Napi::Object ExposeMemory(Napi::Env env, void* start, size_t size);

}  // namespace offload
