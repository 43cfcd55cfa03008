#pragma once
#pragma GCC system_header

#include "builtins/narrow.h"

__GPU_OFFLOAD_NARROW(__half, __half2, half, 10)

typedef __half half;
typedef __half2 half2;
