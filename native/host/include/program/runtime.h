// The common part of CUDA's runtime API, for host code where the toolkit's headers are missing. That code
// never runs, so nothing is defined, and functions take any arguments.
#pragma once
#pragma GCC system_header

#include <__compiler.h>

#define CUDART_CB

// clang-format off
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct CUgraph_st* cudaGraph_t;
typedef struct CUgraphExec_st* cudaGraphExec_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;
typedef struct CUmemPoolHandle_st* cudaMemPool_t;
typedef struct cudaArray* cudaArray_t;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

enum cudaError {
  cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorInitializationError,
  cudaErrorCudartUnloading, cudaErrorInvalidConfiguration = 9, cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100, cudaErrorInvalidDevice, cudaErrorNotReady = 600, cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources, cudaErrorLaunchTimeout, cudaErrorPeerAccessAlreadyEnabled = 704,
  cudaErrorAssert = 710, cudaErrorLaunchFailure = 719, cudaErrorNotSupported = 801, cudaErrorUnknown = 999,
};
typedef cudaError cudaError_t;
enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};
enum cudaLimit {
  cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize,
};
enum cudaFuncCache {
  cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual,
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout,
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte,
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed,
};
enum cudaComputeMode {
  cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess,
};
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy,
};
enum cudaMemLocationType {
  cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost,
};
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY,
  cudaDevAttrMaxBlockDimZ, cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ,
  cudaDevAttrMaxSharedMemoryPerBlock, cudaDevAttrTotalConstantMemory, cudaDevAttrWarpSize,
  cudaDevAttrMaxPitch, cudaDevAttrMaxRegistersPerBlock, cudaDevAttrClockRate,
  cudaDevAttrMultiProcessorCount = 16, cudaDevAttrComputeMode = 20, cudaDevAttrMemoryClockRate = 36,
  cudaDevAttrGlobalMemoryBusWidth, cudaDevAttrL2CacheSize, cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81, cudaDevAttrManagedMemory = 83,
  cudaDevAttrConcurrentManagedAccess = 89, cudaDevAttrCooperativeLaunch = 95,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
};
enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat,
  cudaChannelFormatKindNone,
};
enum cudaResourceType {
  cudaResourceTypeArray, cudaResourceTypeMipmappedArray, cudaResourceTypeLinear, cudaResourceTypePitch2D,
};
enum cudaTextureAddressMode {
  cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder,
};
enum cudaTextureFilterMode {
  cudaFilterModePoint, cudaFilterModeLinear,
};
enum cudaTextureReadMode {
  cudaReadModeElementType, cudaReadModeNormalizedFloat,
};
enum {
  cudaStreamDefault = 0, cudaStreamNonBlocking = 1, cudaEventDefault = 0, cudaEventBlockingSync = 1,
  cudaEventDisableTiming = 2, cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
  cudaHostAllocWriteCombined = 4, cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1,
  cudaHostRegisterMapped = 2, cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4,
  cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2,
  cudaDeviceScheduleBlockingSync = 4, cudaDeviceMapHost = 8, cudaArrayDefault = 0,
  cudaArraySurfaceLoadStore = 2, cudaCpuDeviceId = -1,
};

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor,
      memPitch, textureAlignment;
  int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], l2CacheSize,
      memoryBusWidth, integrated, canMapHostMemory, concurrentKernels, asyncEngineCount, unifiedAddressing,
      managedMemory, concurrentManagedAccess, pageableMemoryAccess, cooperativeLaunch, ECCEnabled, pciBusID,
      pciDeviceID, pciDomainID;
};
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};
struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
struct cudaMemcpy3DParms {
  cudaArray_t srcArray; cudaPos srcPos; cudaPitchedPtr srcPtr;
  cudaArray_t dstArray; cudaPos dstPos; cudaPitchedPtr dstPtr;
  cudaExtent extent; cudaMemcpyKind kind;
};
struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct { cudaArray_t array; } array;
    struct { void* devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear;
    struct { void* devPtr; cudaChannelFormatDesc desc; size_t width, height, pitchInBytes; } pitch2D;
  } res;
};
struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3]; cudaTextureFilterMode filterMode; cudaTextureReadMode readMode;
  int sRGB; float borderColor[4]; int normalizedCoords;
};

const char* cudaGetErrorName(cudaError_t);
const char* cudaGetErrorString(cudaError_t);
cudaExtent make_cudaExtent(size_t, size_t, size_t);
cudaPos make_cudaPos(size_t, size_t, size_t);
cudaPitchedPtr make_cudaPitchedPtr(void*, size_t, size_t, size_t);
cudaChannelFormatDesc cudaCreateChannelDesc(int, int, int, int, cudaChannelFormatKind);
template <class> cudaChannelFormatDesc cudaCreateChannelDesc();

#define __CALL(name) template <class... __A> cudaError_t cuda##name(__A...);
__CALL(GetLastError) __CALL(PeekAtLastError) __CALL(GetDevice) __CALL(SetDevice) __CALL(SetDeviceFlags)
__CALL(ChooseDevice) __CALL(GetDeviceCount) __CALL(GetDeviceProperties) __CALL(DriverGetVersion)
__CALL(RuntimeGetVersion) __CALL(DeviceSynchronize) __CALL(DeviceReset) __CALL(DeviceGetAttribute)
__CALL(DeviceGetLimit) __CALL(DeviceSetLimit) __CALL(DeviceSetCacheConfig) __CALL(DeviceSetSharedMemConfig)
__CALL(DeviceCanAccessPeer) __CALL(DeviceEnablePeerAccess) __CALL(DeviceDisablePeerAccess)
__CALL(DeviceGetPCIBusId) __CALL(DeviceGetStreamPriorityRange) __CALL(Malloc) __CALL(MallocAsync)
__CALL(MallocHost) __CALL(MallocManaged) __CALL(MallocPitch) __CALL(Malloc3D) __CALL(MallocArray)
__CALL(Malloc3DArray) __CALL(HostAlloc) __CALL(HostRegister) __CALL(HostUnregister)
__CALL(HostGetDevicePointer) __CALL(Free) __CALL(FreeAsync) __CALL(FreeHost) __CALL(FreeArray)
__CALL(MemGetInfo) __CALL(MemAdvise) __CALL(MemPrefetchAsync) __CALL(Memcpy) __CALL(MemcpyAsync)
__CALL(Memcpy2D) __CALL(Memcpy2DAsync) __CALL(Memcpy2DToArray) __CALL(Memcpy2DFromArray) __CALL(Memcpy3D)
__CALL(Memcpy3DAsync) __CALL(MemcpyPeer) __CALL(MemcpyPeerAsync) __CALL(MemcpyToSymbol)
__CALL(MemcpyToSymbolAsync) __CALL(MemcpyFromSymbol) __CALL(MemcpyFromSymbolAsync) __CALL(GetSymbolAddress)
__CALL(GetSymbolSize) __CALL(Memset) __CALL(MemsetAsync) __CALL(Memset2D) __CALL(Memset3D)
__CALL(StreamCreate) __CALL(StreamCreateWithFlags) __CALL(StreamCreateWithPriority) __CALL(StreamDestroy)
__CALL(StreamQuery) __CALL(StreamSynchronize) __CALL(StreamWaitEvent) __CALL(StreamAddCallback)
__CALL(StreamAttachMemAsync) __CALL(StreamBeginCapture) __CALL(StreamEndCapture) __CALL(EventCreate)
__CALL(EventCreateWithFlags) __CALL(EventDestroy) __CALL(EventRecord) __CALL(EventQuery)
__CALL(EventSynchronize) __CALL(EventElapsedTime) __CALL(GraphCreate) __CALL(GraphInstantiate)
__CALL(GraphLaunch) __CALL(GraphDestroy) __CALL(GraphExecDestroy) __CALL(FuncGetAttributes)
__CALL(FuncSetAttribute) __CALL(FuncSetCacheConfig) __CALL(LaunchKernel) __CALL(LaunchCooperativeKernel)
__CALL(LaunchHostFunc) __CALL(OccupancyMaxActiveBlocksPerMultiprocessor)
__CALL(OccupancyMaxPotentialBlockSize) __CALL(CreateTextureObject) __CALL(DestroyTextureObject)
__CALL(CreateSurfaceObject) __CALL(DestroySurfaceObject) __CALL(ProfilerStart) __CALL(ProfilerStop)
#undef __CALL
    // clang-format on
