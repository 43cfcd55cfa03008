#pragma once

#include <napi.h>

namespace offload {

// Opens the vendors' numerical libraries, and calls those that work in a CUDA context.
Napi::Object ExportLibraries(Napi::Env env);

// What NCCL needs besides: its settings, and waits that can be stopped.
Napi::Object ExportNccl(Napi::Env env);

}  // namespace offload
