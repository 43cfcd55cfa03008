#pragma once

#include <napi.h>

namespace offload::host {

Napi::Object ExportHost(Napi::Env env);

}  // namespace offload::host
