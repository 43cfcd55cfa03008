// The part of the CUDA driver API that the library uses, declared here so that it builds with no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace offload::cuda {

// Opaque pointers and device addresses are passed exactly as 64-bit integers are.
using Handle = uint64_t;
static_assert(sizeof(void*) == sizeof(Handle));

constexpr int kInvalidValue = 1;
constexpr int kNotReady = 600;
constexpr int kNotSupported = 801;

// X(name, symbol, required, parameters...). The symbol pins the ABI that the parameters describe.

// clang-format off
#define CUDA_CALLS_WITHOUT_CONTEXT(X) \
  X(cuInit, "cuInit", true, unsigned) \
  X(cuDriverGetVersion, "cuDriverGetVersion", true, int*) \
  X(cuGetErrorName, "cuGetErrorName", true, int, const char**) \
  X(cuGetErrorString, "cuGetErrorString", true, int, const char**) \
  X(cuDeviceGetCount, "cuDeviceGetCount", true, int*) \
  X(cuDeviceGet, "cuDeviceGet", true, int*, int) \
  X(cuDeviceGetAttribute, "cuDeviceGetAttribute", true, int*, int, int) \
  X(cuDeviceCanAccessPeer, "cuDeviceCanAccessPeer", true, int*, int, int) \
  X(cuDeviceTotalMem, "cuDeviceTotalMem_v2", true, size_t*, int) \
  X(cuDevicePrimaryCtxGetState, "cuDevicePrimaryCtxGetState", true, int, unsigned*, int*) \
  X(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", true, Handle*, int) \
  X(cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease_v2", true, int)

#define CUDA_CALLS_IN_CONTEXT(X) \
  X(cuCtxGetLimit, "cuCtxGetLimit", true, size_t*, int) \
  X(cuCtxSetLimit, "cuCtxSetLimit", true, int, size_t) \
  X(cuCtxEnablePeerAccess, "cuCtxEnablePeerAccess", true, Handle, unsigned) \
  X(cuMemGetInfo, "cuMemGetInfo_v2", true, size_t*, size_t*) \
  X(cuMemAlloc, "cuMemAlloc_v2", true, Handle*, size_t) \
  X(cuMemAllocManaged, "cuMemAllocManaged", true, Handle*, size_t, unsigned) \
  X(cuMemFree, "cuMemFree_v2", true, Handle) \
  X(cuMemHostAlloc, "cuMemHostAlloc", true, Handle*, size_t, unsigned) \
  X(cuMemFreeHost, "cuMemFreeHost", true, Handle) \
  X(cuMemcpyPeerAsync, "cuMemcpyPeerAsync", true, Handle, Handle, Handle, Handle, size_t, Handle) \
  X(cuStreamCreate, "cuStreamCreate", true, Handle*, unsigned) \
  X(cuStreamDestroy, "cuStreamDestroy_v2", true, Handle) \
  X(cuStreamQuery, "cuStreamQuery", true, Handle) \
  X(cuStreamSynchronize, "cuStreamSynchronize", true, Handle) \
  X(cuStreamIsCapturing, "cuStreamIsCapturing", true, Handle, int*) \
  X(cuEventCreate, "cuEventCreate", true, Handle*, unsigned) \
  X(cuEventDestroy, "cuEventDestroy_v2", true, Handle) \
  X(cuEventQuery, "cuEventQuery", true, Handle) \
  X(cuEventSynchronize, "cuEventSynchronize", true, Handle) \
  X(cuEventElapsedTime, "cuEventElapsedTime", true, float*, Handle, Handle) \
  X(cuGraphDestroy, "cuGraphDestroy", true, Handle) \
  X(cuGraphExecDestroy, "cuGraphExecDestroy", true, Handle) \
  X(cuModuleUnload, "cuModuleUnload", true, Handle) \
  X(cuModuleGetFunction, "cuModuleGetFunction", true, Handle*, Handle, const char*) \
  X(cuModuleGetGlobal, "cuModuleGetGlobal_v2", true, Handle*, size_t*, Handle, const char*) \
  X(cuModuleGetFunctionCount, "cuModuleGetFunctionCount", false, unsigned*, Handle) \
  X(cuFuncGetName, "cuFuncGetName", false, const char**, Handle) \
  X(cuFuncGetParamInfo, "cuFuncGetParamInfo", false, Handle, size_t, size_t*, size_t*) \
  X(cuFuncGetAttribute, "cuFuncGetAttribute", true, int*, int, Handle) \
  X(cuFuncSetAttribute, "cuFuncSetAttribute", true, Handle, int, int) \
  X(cuArrayDestroy, "cuArrayDestroy", false, Handle) \
  X(cuTexObjectDestroy, "cuTexObjectDestroy", false, Handle) \
  X(cuSurfObjectDestroy, "cuSurfObjectDestroy", false, Handle) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "cuOccupancyMaxActiveBlocksPerMultiprocessor", false, \
    int*, Handle, int, size_t) \
  X(cuOccupancyMaxPotentialBlockSize, "cuOccupancyMaxPotentialBlockSize", true, \
    int*, int*, Handle, Handle, size_t, int)

// These only add work to a stream, which a capture on another stream does not forbid.
#define CUDA_SUBMITTING_CALLS(X) \
  X(cuMemcpyHtoDAsync, "cuMemcpyHtoDAsync_v2", true, Handle, Handle, size_t, Handle) \
  X(cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2", true, Handle, Handle, size_t, Handle) \
  X(cuMemcpyDtoDAsync, "cuMemcpyDtoDAsync_v2", true, Handle, Handle, size_t, Handle) \
  X(cuMemsetD8Async, "cuMemsetD8Async", true, Handle, unsigned char, size_t, Handle) \
  X(cuMemsetD16Async, "cuMemsetD16Async", true, Handle, unsigned short, size_t, Handle) \
  X(cuMemsetD32Async, "cuMemsetD32Async", true, Handle, unsigned, size_t, Handle) \
  X(cuMemsetD2D32Async, "cuMemsetD2D32Async", true, Handle, size_t, unsigned, size_t, size_t, Handle) \
  X(cuStreamWaitEvent, "cuStreamWaitEvent", true, Handle, Handle, unsigned) \
  X(cuEventRecord, "cuEventRecord", true, Handle, Handle) \
  X(cuGraphLaunch, "cuGraphLaunch", true, Handle, Handle)

// JavaScript does not call these directly. Only the addon uses them, or their wrappers are written by hand.
#define CUDA_OTHER_CALLS(X) \
  X(cuCtxGetCurrent, "cuCtxGetCurrent", true, Handle*) \
  X(cuCtxSetCurrent, "cuCtxSetCurrent", true, Handle) \
  X(cuThreadExchangeStreamCaptureMode, "cuThreadExchangeStreamCaptureMode", true, int*) \
  X(cuDeviceGetName, "cuDeviceGetName", true, char*, int, int) \
  X(cuDeviceGetUuid, "cuDeviceGetUuid_v2", false, char*, int) \
  X(cuMemcpy2DAsync, "cuMemcpy2DAsync_v2", true, const void*, Handle) \
  X(cuMemGetAllocationGranularity, "cuMemGetAllocationGranularity", false, size_t*, const void*, int) \
  X(cuMemCreate, "cuMemCreate", false, Handle*, size_t, const void*, unsigned long long) \
  X(cuMemRelease, "cuMemRelease", false, Handle) \
  X(cuMemExportToShareableHandle, "cuMemExportToShareableHandle", false, int*, Handle, int, unsigned long long) \
  X(cuMemImportFromShareableHandle, "cuMemImportFromShareableHandle", false, Handle*, Handle, int) \
  X(cuMemAddressReserve, "cuMemAddressReserve", false, Handle*, size_t, size_t, Handle, unsigned long long) \
  X(cuMemAddressFree, "cuMemAddressFree", false, Handle, size_t) \
  X(cuMemMap, "cuMemMap", false, Handle, size_t, size_t, Handle, unsigned long long) \
  X(cuMemUnmap, "cuMemUnmap", false, Handle, size_t) \
  X(cuMemSetAccess, "cuMemSetAccess", false, Handle, size_t, const void*, size_t) \
  X(cuLaunchKernel, "cuLaunchKernel", true, \
    Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**) \
  X(cuLaunchKernelEx, "cuLaunchKernelEx", false, const void*, Handle, void**, void**) \
  X(cuOccupancyMaxActiveClusters, "cuOccupancyMaxActiveClusters", false, int*, Handle, const void*) \
  X(cuArray3DCreate, "cuArray3DCreate_v2", false, Handle*, const void*) \
  X(cuTexObjectCreate, "cuTexObjectCreate", false, Handle*, const void*, const void*, const void*) \
  X(cuSurfObjectCreate, "cuSurfObjectCreate", false, Handle*, const void*) \
  X(cuMemcpy3DAsync, "cuMemcpy3DAsync_v2", false, const void*, Handle) \
  X(cuGraphKernelNodeSetAttribute, "cuGraphKernelNodeSetAttribute", false, Handle, int, const void*) \
  X(cuGraphCreate, "cuGraphCreate", true, Handle*, unsigned) \
  X(cuGraphExecKernelNodeSetParams, "cuGraphExecKernelNodeSetParams", false, Handle, Handle, const void*) \
  X(cuGraphAddKernelNode, "cuGraphAddKernelNode", true, Handle*, Handle, const Handle*, size_t, const void*) \
  X(cuGraphAddMemcpyNode, "cuGraphAddMemcpyNode", true, \
    Handle*, Handle, const Handle*, size_t, const void*, Handle) \
  X(cuGraphAddMemsetNode, "cuGraphAddMemsetNode", true, \
    Handle*, Handle, const Handle*, size_t, const void*, Handle) \
  X(cuGraphAddDependencies, "cuGraphAddDependencies_v2", false, \
    Handle, const Handle*, const Handle*, const void*, size_t) \
  X(cuGraphInstantiate, "cuGraphInstantiateWithFlags", false, Handle*, Handle, unsigned long long) \
  X(cuModuleEnumerateFunctions, "cuModuleEnumerateFunctions", false, Handle*, unsigned, Handle) \
  X(cuModuleLoadDataEx, "cuModuleLoadDataEx", true, Handle*, const void*, unsigned, int*, void**) \
  X(cuLinkCreate, "cuLinkCreate_v2", true, unsigned, int*, void**, Handle*) \
  X(cuLinkAddData, "cuLinkAddData_v2", true, Handle, int, void*, size_t, const char*, unsigned, int*, void**) \
  X(cuLinkComplete, "cuLinkComplete", true, Handle, void**, size_t*) \
  X(cuLinkDestroy, "cuLinkDestroy", true, Handle)

#define CUDA_CALLS(X) \
  CUDA_CALLS_WITHOUT_CONTEXT(X) CUDA_CALLS_IN_CONTEXT(X) CUDA_SUBMITTING_CALLS(X) CUDA_OTHER_CALLS(X)
// clang-format on

#define DECLARE(name, symbol, required, ...) inline int (*name)(__VA_ARGS__) = nullptr;
CUDA_CALLS(DECLARE)
#undef DECLARE

struct OpenedLibrary {
  std::string path;
  std::string error;
};

// Binds every call. The first library that opens serves the whole process.
OpenedLibrary OpenDriver(const std::string& file);

}  // namespace offload::cuda
