// The CUDA driver, opened at run time: many hosts have libcuda.so.1 but no stub to link against.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

// cuda.h maps names to their current versions (cuMemAlloc to cuMemAlloc_v2), so a name has to be
// expanded before it is quoted.
#define QUOTE(name) #name
#define DRIVER_FUNCTION(name) \
  const decltype(&::name) name = reinterpret_cast<decltype(&::name)>(Find(QUOTE(name)))

class Driver {
  // Declared first, because the members below are looked up in it.
  void* const library_ = Open();

 public:
  DRIVER_FUNCTION(cuCtxSetCurrent);
  DRIVER_FUNCTION(cuDeviceGet);
  DRIVER_FUNCTION(cuDeviceGetDefaultMemPool);
  DRIVER_FUNCTION(cuDevicePrimaryCtxRetain);
  DRIVER_FUNCTION(cuGetErrorName);
  DRIVER_FUNCTION(cuGraphDestroy);
  DRIVER_FUNCTION(cuGraphExecDestroy);
  DRIVER_FUNCTION(cuGraphInstantiateWithFlags);
  DRIVER_FUNCTION(cuGraphLaunch);
  DRIVER_FUNCTION(cuInit);
  DRIVER_FUNCTION(cuLaunchKernel);
  DRIVER_FUNCTION(cuMemAlloc);
  DRIVER_FUNCTION(cuMemAllocAsync);
  DRIVER_FUNCTION(cuMemAllocHost);
  DRIVER_FUNCTION(cuMemFree);
  DRIVER_FUNCTION(cuMemFreeAsync);
  DRIVER_FUNCTION(cuMemPoolSetAttribute);
  DRIVER_FUNCTION(cuMemcpyDtoDAsync);
  DRIVER_FUNCTION(cuMemcpyDtoHAsync);
  DRIVER_FUNCTION(cuMemcpyHtoDAsync);
  DRIVER_FUNCTION(cuMemsetD32Async);
  DRIVER_FUNCTION(cuModuleGetFunction);
  DRIVER_FUNCTION(cuModuleLoad);
  DRIVER_FUNCTION(cuStreamBeginCapture);
  DRIVER_FUNCTION(cuStreamCreate);
  DRIVER_FUNCTION(cuStreamEndCapture);
  DRIVER_FUNCTION(cuStreamSynchronize);

  void Check(CUresult status, const char* call) const {
    if (status == CUDA_SUCCESS) return;
    const char* name = nullptr;
    cuGetErrorName(status, &name);
    throw std::runtime_error(std::string(call) + " failed with " + (name ? name : std::to_string(status)));
  }

 private:
  static void* Open() {
    if (const char* path = std::getenv("GPU_OFFLOAD_LIBCUDA"); path && *path) {
      if (void* library = dlopen(path, RTLD_NOW)) return library;
      throw std::runtime_error(dlerror());
    }
    for (const char* folder :
         {"", "/usr/local/nvidia/lib64/", "/usr/local/nvidia/lib/", "/usr/lib/wsl/lib/"}) {
      if (void* library = dlopen((std::string(folder) + "libcuda.so.1").c_str(), RTLD_NOW)) return library;
    }
    throw std::runtime_error("libcuda.so.1 was not found; is the NVIDIA driver installed?");
  }

  void* Find(const char* name) const {
    if (void* function = dlsym(library_, name)) return function;
    throw std::runtime_error(std::string("The driver has no ") + name);
  }
};

// Calls a driver function through the `driver` in scope, and throws if it fails.
#define CU(name, ...) driver.Check(driver.name(__VA_ARGS__), #name)
