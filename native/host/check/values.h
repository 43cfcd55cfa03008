#pragma once

#include <napi.h>

#include "host/check/launch_check.h"

namespace offload::host {

CheckPlan ToCheckPlan(const Napi::Value& value);
Napi::Value FromFinding(Napi::Env env, uint32_t kernel, const Finding& finding);

}  // namespace offload::host
