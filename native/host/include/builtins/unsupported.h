// Using any of these is an error that names the feature.
#pragma once

#define __GPU_OFFLOAD_PRAGMA(text) _Pragma(#text)
#define __GPU_OFFLOAD_REFUSE(message) __GPU_OFFLOAD_PRAGMA(GCC error message)

#define __GPU_OFFLOAD_PTX __GPU_OFFLOAD_REFUSE("the host device does not support inline PTX") __asm
#define asm __GPU_OFFLOAD_PTX
#define __asm__ __GPU_OFFLOAD_PTX

#define __GPU_OFFLOAD_TEXTURE __GPU_OFFLOAD_REFUSE("the host device does not support textures and surfaces")
#define cudaTextureObject_t __GPU_OFFLOAD_TEXTURE unsigned long long
#define cudaSurfaceObject_t __GPU_OFFLOAD_TEXTURE unsigned long long
#define tex1D __GPU_OFFLOAD_TEXTURE tex1D
#define tex1Dfetch __GPU_OFFLOAD_TEXTURE tex1Dfetch
#define tex2D __GPU_OFFLOAD_TEXTURE tex2D
#define tex3D __GPU_OFFLOAD_TEXTURE tex3D
#define tex1DLod __GPU_OFFLOAD_TEXTURE tex1DLod
#define tex2DLod __GPU_OFFLOAD_TEXTURE tex2DLod
#define tex3DLod __GPU_OFFLOAD_TEXTURE tex3DLod
#define tex1DLayered __GPU_OFFLOAD_TEXTURE tex1DLayered
#define tex2DLayered __GPU_OFFLOAD_TEXTURE tex2DLayered
#define tex2Dgather __GPU_OFFLOAD_TEXTURE tex2Dgather
#define texCubemap __GPU_OFFLOAD_TEXTURE texCubemap
#define surf1Dread __GPU_OFFLOAD_TEXTURE surf1Dread
#define surf2Dread __GPU_OFFLOAD_TEXTURE surf2Dread
#define surf3Dread __GPU_OFFLOAD_TEXTURE surf3Dread
#define surf1Dwrite __GPU_OFFLOAD_TEXTURE surf1Dwrite
#define surf2Dwrite __GPU_OFFLOAD_TEXTURE surf2Dwrite
#define surf3Dwrite __GPU_OFFLOAD_TEXTURE surf3Dwrite
