#pragma once

#include <napi.h>

namespace offload::sharing {

// The object that lib/addon/sharing.ts describes.
Napi::Object ExportSharing(Napi::Env env);

}  // namespace offload::sharing
