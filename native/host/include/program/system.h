// Precedes the prelude for a source that needs the system's C and C++ libraries. As under nvcc, some of their
// headers need no include. The prelude then leaves out what these declare.
#pragma once
#pragma GCC system_header

#define __GPU_OFFLOAD_PROGRAM__ 1
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDA_ARCH_LIST__ 800

// It would define printf.
#undef _FORTIFY_SOURCE

// The builtin crashes GCC 12's vectoriser.
#ifndef __clang__
#define __builtin_signbit(x) (__builtin_copysign(1.0, x) < 0)
#endif

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <utility>

// Code compiled with exceptions and type information names these, though no kernel can come to use them.
__asm(
    ".weak __gxx_personality_v0, _Unwind_Resume, __cxa_begin_catch, __cxa_pure_virtual, _ZSt9terminatev,"
    "_ZTVN10__cxxabiv117__class_type_infoE, _ZTVN10__cxxabiv120__si_class_type_infoE,"
    "_ZTVN10__cxxabiv121__vmi_class_type_infoE");
