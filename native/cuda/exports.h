#pragma once

#include <napi.h>

namespace offload::cuda {

// The objects that lib/addon/cuda.ts and lib/addon/nvrtc.ts describe.
Napi::Object ExportDriver(Napi::Env env);
Napi::Object ExportNvrtc(Napi::Env env);

// These add to the driver's background calls.
void ExportImageCalls(Napi::Object background);
void ExportGraphCalls(Napi::Object background, Napi::Object launcher);
void ExportLaunchCalls(Napi::Object launcher);
void ExportSharingCalls(Napi::Object driver, Napi::Object background);
void ExportTextureCalls(Napi::Object driver, Napi::Object background);

}  // namespace offload::cuda
