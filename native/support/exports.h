#pragma once

#include <napi.h>

namespace offload {

// The object that lib/addon/support.ts describes.
Napi::Object ExportSupport(Napi::Env env);

}  // namespace offload
