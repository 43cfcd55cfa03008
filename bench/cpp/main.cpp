// The contender that calls the driver API directly. It speaks the protocol of ../protocol.ts, and its
// argument is the path of kernels/common.cu compiled to PTX.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iomanip>
#include <iostream>
#include <memory>

#include "gpu.h"

namespace {

constexpr uint32_t kFactor = 3;
constexpr uint32_t kOtherFactor = 5;
constexpr uint32_t kGraphKernels = 100;

struct Request {
  std::string workload;
  size_t bytes = 0;
  uint32_t calls = 0;
  uint32_t samples = 0;

  uint32_t length() const { return static_cast<uint32_t>(bytes / sizeof(uint32_t)); }
};

using Samples = std::vector<double>;

// Seconds per call, for each sample. A sample includes the wait for its calls, but not `before`.
template <typename Call>
Samples TimeBatches(const Gpu& gpu, const Request& request, Call call,
                    const std::function<void()>& before = {}) {
  Samples seconds;
  while (seconds.size() < request.samples) {
    if (before) before();
    const auto start = std::chrono::steady_clock::now();
    for (uint32_t i = 0; i < request.calls; i++) call();
    gpu.Wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    seconds.push_back(elapsed.count() / request.calls);
  }
  return seconds;
}

// Memory from the driver's stream-ordered pool, which is about a hundred times as fast as cuMemAlloc.
CUdeviceptr PoolAllocate(const Gpu& gpu, size_t bytes) {
  const Driver& driver = gpu.driver;
  CUdeviceptr address;
  CU(cuMemAllocAsync, &address, bytes, gpu.stream);
  return address;
}

void PoolFree(const Gpu& gpu, CUdeviceptr address) {
  const Driver& driver = gpu.driver;
  CU(cuMemFreeAsync, address, gpu.stream);
}

template <bool kWaitForEach>
Samples Launch(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  const CUfunction add_scaled = gpu.Kernel("addScaled");
  const Buffer x(gpu, n), y(gpu, n);
  x.WritePattern();
  const Samples seconds = TimeBatches(gpu, request, [&] {
    gpu.Launch(add_scaled, n, n, kFactor, x.address, y.address);
    if (kWaitForEach) gpu.Wait();
  });
  y.CheckMultiple(kFactor * request.calls * request.samples);
  return seconds;
}

// As TimeBatches, where each `group` makes `size` of the request's calls.
template <typename Group>
Samples TimeGroups(const Gpu& gpu, Request request, uint32_t size, Group group) {
  request.calls /= size;
  Samples seconds = TimeBatches(gpu, request, group);
  for (double& sample : seconds) sample /= size;
  return seconds;
}

Samples LaunchAlternating(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  const CUfunction add_scaled = gpu.Kernel("addScaled");
  const Buffer x(gpu, n), y(gpu, n), other_x(gpu, n), other_y(gpu, n);
  x.WritePattern();
  other_x.WritePattern();
  const Samples seconds = TimeGroups(gpu, request, 2, [&] {
    gpu.Launch(add_scaled, n, n, kFactor, x.address, y.address);
    gpu.Launch(add_scaled, n, n, kOtherFactor, other_x.address, other_y.address);
  });
  const uint32_t pairs = request.calls / 2 * request.samples;
  y.CheckMultiple(kFactor * pairs);
  other_y.CheckMultiple(kOtherFactor * pairs);
  return seconds;
}

Samples ReplayGraph(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  const CUfunction add_scaled = gpu.Kernel("addScaled");
  const Buffer x(gpu, n), y(gpu, n);
  x.WritePattern();
  const Graph graph(gpu, [&] {
    for (uint32_t i = 0; i < kGraphKernels; i++) gpu.Launch(add_scaled, n, n, kFactor, x.address, y.address);
  });
  // The first launch uploads the graph.
  graph.Launch();
  gpu.Wait();
  const Samples seconds = TimeGroups(gpu, request, kGraphKernels, [&] { graph.Launch(); });
  y.CheckMultiple(kFactor * (kGraphKernels + request.calls * request.samples));
  return seconds;
}

Samples CopyOnDevice(Gpu& gpu, const Request& request) {
  const Driver& driver = gpu.driver;
  const Buffer from(gpu, request.length()), to(gpu, request.length());
  from.WritePattern();
  const Samples seconds = TimeBatches(
      gpu, request, [&] { CU(cuMemcpyDtoDAsync, to.address, from.address, request.bytes, gpu.stream); });
  to.CheckPattern();
  return seconds;
}

Samples Alloc(Gpu& gpu, const Request& request) {
  const Samples seconds = TimeBatches(gpu, request, [&] { PoolFree(gpu, PoolAllocate(gpu, request.bytes)); });
  const uint32_t n = request.length();
  const CUdeviceptr recycled = PoolAllocate(gpu, request.bytes);
  std::vector<uint32_t> result(n);
  gpu.Launch(gpu.Kernel("writePattern"), n, n, recycled);
  gpu.Download(result.data(), recycled, n);
  PoolFree(gpu, recycled);
  CheckPattern(result.data(), n);
  return seconds;
}

template <bool kAllocateEachTime>
Samples Run(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  const CUfunction scale = gpu.Kernel("scale");
  const Buffer kept_x(gpu, n), kept_y(gpu, n);
  std::vector<uint32_t> x(n), y(n);
  WritePattern(x.data(), n);
  const Samples seconds = TimeBatches(gpu, request, [&] {
    const CUdeviceptr device_x = kAllocateEachTime ? PoolAllocate(gpu, request.bytes) : kept_x.address;
    const CUdeviceptr device_y = kAllocateEachTime ? PoolAllocate(gpu, request.bytes) : kept_y.address;
    gpu.StartUpload(device_x, x.data(), n);
    gpu.Launch(scale, n, n, kFactor, device_x, device_y);
    gpu.Download(y.data(), device_y, n);
    if (kAllocateEachTime) {
      PoolFree(gpu, device_x);
      PoolFree(gpu, device_y);
    }
  });
  CheckPattern(y.data(), n, kFactor);
  return seconds;
}

template <Memory kMemory>
Samples Upload(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  uint32_t* array = gpu.HostArray(kMemory, n);
  WritePattern(array, n);
  const Buffer buffer(gpu, n);
  const Samples seconds = TimeBatches(gpu, request, [&] { gpu.StartUpload(buffer.address, array, n); });
  buffer.CheckPattern();
  return seconds;
}

template <Memory kMemory>
Samples Download(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  uint32_t* array = gpu.HostArray(kMemory, n);
  std::fill_n(array, n, 0);
  const Buffer buffer(gpu, n);
  buffer.WritePattern();
  const Samples seconds = TimeBatches(gpu, request, [&] { gpu.Download(array, buffer.address, n); });
  CheckPattern(array, n);
  return seconds;
}

Samples DownloadNew(Gpu& gpu, const Request& request) {
  const uint32_t n = request.length();
  const Buffer buffer(gpu, n);
  buffer.WritePattern();
  std::unique_ptr<uint32_t[]> array;
  const auto download = [&] {
    // Not make_unique, which would spend time on zeroing the array.
    array.reset(new uint32_t[n]);
    gpu.Download(array.get(), buffer.address, n);
  };
  const Samples seconds = TimeBatches(gpu, request, download, [&] { array.reset(); });
  CheckPattern(array.get(), n);
  return seconds;
}

const std::map<std::string, Samples (*)(Gpu&, const Request&)> kWorkloads = {
    {"launch", Launch<false>},
    {"launch-wait", Launch<true>},
    {"launch-alternating", LaunchAlternating},
    {"graph", ReplayGraph},
    {"device-copy", CopyOnDevice},
    {"alloc", Alloc},
    {"run", Run<false>},
    {"run-alloc", Run<true>},
    {"upload", Upload<Memory::kPlain>},
    {"upload-pinned", Upload<Memory::kPinned>},
    {"download", Download<Memory::kPlain>},
    {"download-pinned", Download<Memory::kPinned>},
    {"download-new", DownloadNew},
};

void SendText(const char* key, const std::string& text) {
  std::cout << "{\"" << key << "\":" << std::quoted(text) << "}" << std::endl;
}

void SendSamples(const Samples& samples) {
  std::cout << "{\"samples\":[";
  for (size_t i = 0; i < samples.size(); i++) std::cout << (i ? "," : "") << samples[i];
  std::cout << "]}" << std::endl;
}

void Serve(const char* ptx_path) {
  Gpu gpu(ptx_path);
  SendText("version", "cuda.h " + std::to_string(CUDA_VERSION / 1000) + "." +
                          std::to_string(CUDA_VERSION % 1000 / 10) + ", compiler " __VERSION__);
  Request request;
  while (std::cin >> request.workload >> request.bytes >> request.calls >> request.samples) {
    const auto workload = kWorkloads.find(request.workload);
    if (workload == kWorkloads.end()) throw std::runtime_error("No workload is named " + request.workload);
    SendSamples(workload->second(gpu, request));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("Expected the path of a PTX file");
    Serve(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    SendText("error", error.what());
    return 1;
  }
}
