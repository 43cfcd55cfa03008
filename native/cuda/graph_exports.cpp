// Builds an executable graph from a chain of nodes.
#include <string>
#include <variant>
#include <vector>

#include "cuda/driver.h"
#include "cuda/exports.h"
#include "cuda/launch_packet.h"
#include "support/background.h"

namespace offload::cuda {

namespace {

// CUDA_KERNEL_NODE_PARAMS_v1
struct KernelParameters {
  Handle function;
  unsigned grid[3], block[3], shared_bytes;
  void** pointers;
  void** extra;
};

// CUDA_MEMSET_NODE_PARAMS
struct Fill {
  Handle target;
  size_t pitch;
  unsigned value, element_size;
  size_t width, height;
};

// CUDA_MEMCPY3D
struct Copy {
  struct Side {
    static constexpr int kOnDevice = 2;
    explicit Side(Handle address) : address(address) {}

    size_t x = 0, y = 0, z = 0, level = 0;
    int memory_type = kOnDevice;
    void* host = nullptr;
    Handle address;
    Handle array = 0, reserved = 0;
    size_t pitch = 0, height = 0;
  } source, target;
  size_t width, height, depth;
};
static_assert(sizeof(Copy) == 200);

// A string is a launch packet.
using Node = std::variant<std::string, Fill, Copy>;

Node ReadNode(Napi::Object node) {
  auto number = [&](const char* name) { return ToInteger<size_t>(node.Get(name)); };
  if (node.Has("packet")) return CheckedPacket(node.Get("packet")).Copy();
  if (node.Has("source"))
    return Copy{Copy::Side(number("source")), Copy::Side(number("target")), number("bytes"), 1, 1};
  return Fill{number("target"),
              number("pitch"),
              static_cast<unsigned>(number("value")),
              static_cast<unsigned>(number("size")),
              number("width"),
              number("height")};
}

// `last` is the end of the chain, or 0 while it is empty.
int Append(Handle context, Handle graph, Node& node, Handle& last, const char*& call) {
  const Handle previous = last;
  const size_t count = previous == 0 ? 0 : 1;
  const Handle* after = count == 0 ? nullptr : &previous;
  if (auto* fill = std::get_if<Fill>(&node)) {
    call = "cuGraphAddMemsetNode";
    return cuGraphAddMemsetNode(&last, graph, after, count, fill, context);
  }
  if (auto* copy = std::get_if<Copy>(&node)) {
    call = "cuGraphAddMemcpyNode";
    return cuGraphAddMemcpyNode(&last, graph, after, count, copy, context);
  }
  PackedLaunch launch(std::get<std::string>(node).data());
  const LaunchHeader& header = launch.header;
  KernelParameters kernel{static_cast<Handle>(header.function),       {},      {},
                          static_cast<unsigned>(header.shared_bytes), nullptr, launch.extra()};
  for (int axis = 0; axis < 3; ++axis) {
    kernel.grid[axis] = header.grid[axis];
    kernel.block[axis] = header.block[axis];
  }
  call = "cuGraphAddKernelNode";
  return cuGraphAddKernelNode(&last, graph, after, count, &kernel);
}

int Instantiate(Handle context, Handle graph, std::vector<Node>& nodes, Handle& executable,
                const char*& call) {
  Handle last = 0;
  for (Node& node : nodes) {
    if (int status = Append(context, graph, node, last, call)) return status;
  }
  call = "cuGraphInstantiate";
  return cuGraphInstantiate(&executable, graph, 0);
}

Napi::Value BuildGraph(const Napi::CallbackInfo& info) {
  auto context = ToInteger<Handle>(info[0]);
  auto list = info[1].As<Napi::Array>();
  std::vector<Node> nodes;
  for (uint32_t i = 0; i < list.Length(); ++i) nodes.push_back(ReadNode(list.Get(i).As<Napi::Object>()));
  return Background::ForDriver().Run(info.Env(), [context, nodes = std::move(nodes)]() mutable {
    const char* call = "cuGraphCreate";
    Handle executable = 0;
    int status = InContext(context).Call(cuGraphInstantiate, [&] {
      Handle graph = 0;
      if (int refusal = cuGraphCreate(&graph, 0)) return refusal;
      int outcome = Instantiate(context, graph, nodes, executable, call);
      cuGraphDestroy(graph);
      return outcome;
    });
    return [status, call, executable](Napi::Env env) {
      auto result = Napi::Object::New(env);
      result["status"] = status;
      result["call"] = call;
      result["graph"] = static_cast<double>(executable);
      return result;
    };
  });
}

}  // namespace

void ExportGraphCalls(Napi::Object background) {
  background["buildGraph"] = Napi::Function::New<BuildGraph>(background.Env());
}

}  // namespace offload::cuda
