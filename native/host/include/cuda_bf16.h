#pragma once
#pragma GCC system_header

#include "builtins/narrow.h"
#include "cuda_fp16.h"

__GPU_OFFLOAD_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16, 7)

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
