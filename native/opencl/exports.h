#pragma once

#include <napi.h>

namespace offload::opencl {

// The object that lib/addon/opencl.ts describes.
Napi::Object ExportOpenCl(Napi::Env env);

// Each adds its calls to that object, and to its `background` member.
void ExportQueries(Napi::Object calls, Napi::Object background);
void ExportPrograms(Napi::Object calls, Napi::Object background);

}  // namespace offload::opencl
