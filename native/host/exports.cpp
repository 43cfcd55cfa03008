#include "host/exports.h"

#include "host/check/values.h"
#include "host/device.h"
#include "host/launch.h"
#include "host/process.h"
#include "host/thread_pool.h"
#include "libraries/foreign_call.h"
#include "support/background.h"
#include "support/exit_gate.h"
#include "support/values.h"

namespace offload::host {

namespace {

using Info = Napi::CallbackInfo;

// JavaScript's reference to a device. Node finalises it when its thread ends, which stops what is still
// running.
struct Handle {
  std::shared_ptr<Device> device;
  ~Handle() { device->Stop(std::nullopt); }
};

// The start of a launch packet.
struct PacketHeader {
  double module, address_index, kernel_id;
  double grid[3], block[3];
  double shared_bytes, argument_bytes;
};

const std::shared_ptr<Device>& DeviceOf(const Info& info) {
  return info[0].As<Napi::External<Handle>>().Data()->device;
}

char* ToAddress(const Napi::Value& value) { return reinterpret_cast<char*>(ToInteger<uintptr_t>(value)); }

Napi::Value FromAddress(Napi::Env env, const void* address) {
  return ToNumber(env, reinterpret_cast<uintptr_t>(address));
}

size_t ToSize(const Napi::Value& value) { return ToInteger<size_t>(value); }

Device::Point PointAt(const Info& info, size_t index) {
  return {ToSize(info[index]), ToInteger<uint64_t>(info[index + 1])};
}

abi::Triple ToTriple(const double (&sizes)[3]) {
  return {unsigned(sizes[0]), unsigned(sizes[1]), unsigned(sizes[2])};
}

Napi::Value Nothing(Napi::Env env) { return env.Undefined(); }

template <typename Work>
Napi::Value InBackground(const Info& info, Work work) {
  return Background::ForDriver().Run(info.Env(), [work]() -> Result {
    work();
    return Nothing;
  });
}

template <typename Work>
Napi::Value AddressInBackground(const Info& info, Work work) {
  return Background::ForDriver().Run(info.Env(), [work]() -> Result {
    return [address = work()](Napi::Env env) { return FromAddress(env, address); };
  });
}

std::pair<Napi::Promise, Device::Listener> Expect(Napi::Env env, bool holds_loop) {
  auto [promise, reply] = Mailbox::Of(env).Expect(env, holds_loop);
  return {promise, [reply = reply] { reply.Send(Nothing); }};
}

Napi::Value Run(const Info& info) {
  return Background::ForCompiler().Run(
      info.Env(), [arguments = ToStrings(info[0]), environment = ToStrings(info[1])]() -> Result {
        return [outcome = RunProgram(arguments, environment)](Napi::Env env) {
          auto result = Napi::Object::New(env);
          result["errno"] = outcome.error;
          result["status"] = outcome.status;
          result["output"] = outcome.output;
          return result;
        };
      });
}

Napi::Value Cores(const Info& info) { return ToNumber(info.Env(), CoreCount()); }

Napi::Value Map(const Info& info) {
  return AddressInBackground(info, [bytes = ToSize(info[0])] {
    char* block = MapBlock(bytes);
    if (block != nullptr)
      ThreadResources::Add(reinterpret_cast<uintptr_t>(block),
                           {ResourceKind::kHostMemory, [=] { UnmapBlock(block, bytes); }});
    return block;
  });
}

Napi::Value Unmap(const Info& info) {
  return InBackground(info, [block = ToAddress(info[0]), bytes = ToSize(info[1])] {
    ThreadResources::Remove(reinterpret_cast<uintptr_t>(block));
    UnmapBlock(block, bytes);
  });
}

Napi::Value Open(const Info& info) {
  auto* handle = new Handle{
      std::make_shared<Device>(ToSize(info[0]), info[1].ToBoolean(), ThreadResources::OfJsThread())};
  return Napi::External<Handle>::New(info.Env(), handle, [](Napi::Env, Handle* handle) { delete handle; });
}

Napi::Value Close(const Info& info) {
  DeviceOf(info)->Stop(std::nullopt);
  return InBackground(info, [device = DeviceOf(info)] { device->FreeAll(); });
}

Napi::Value Allocate(const Info& info) {
  const size_t bytes = ToSize(info[1]);
  return FromAddress(info.Env(), DeviceOf(info)->Adopt(MapBlock(bytes), bytes));
}

Napi::Value MapShared(const Info& info) {
  const size_t bytes = ToSize(info[2]);
  char* block = MapSharedBlock(ToInteger<int>(info[1]), bytes, info[3].ToBoolean());
  return FromAddress(info.Env(), DeviceOf(info)->Adopt(block, bytes));
}

void Free(const Info& info) { DeviceOf(info)->Free(ToAddress(info[1])); }

Napi::Value FreeInBackground(const Info& info) {
  return InBackground(info, [device = DeviceOf(info), block = ToAddress(info[1])] { device->Free(block); });
}

Napi::Value Load(const Info& info) {
  return AddressInBackground(
      info, [device = DeviceOf(info), bytes = Bytes(info[1]).Copy()] { return &device->Load(bytes); });
}

Napi::Value AddressIn(const Info& info) {
  auto* module = reinterpret_cast<const abi::Module*>(ToAddress(info[0]));
  return FromAddress(info.Env(), module->addresses[ToSize(info[1])]);
}

Napi::Value Unload(const Info& info) {
  auto* module = reinterpret_cast<const abi::Module*>(ToAddress(info[1]));
  return InBackground(info, [device = DeviceOf(info), module] { device->Unload(module); });
}

Napi::Value AddQueue(const Info& info) { return ToNumber(info.Env(), DeviceOf(info)->AddQueue()); }

// Tells any checker of a write to the address that follows the queue among the arguments.
void NoteWrite(const Info& info, const char* source, size_t bytes) {
  Device& device = *DeviceOf(info);
  if (DeviceCheck* check = device.check())
    device.Submit(ToSize(info[1]), check->ledger.PlanWrite(ToSize(info[2]), uintptr_t(source), bytes));
}

void MarkWritten(const Info& info) { NoteWrite(info, nullptr, ToSize(info[3])); }

Ledger& LedgerOf(const Info& info) { return DeviceOf(info)->check()->ledger; }

void AddBuffer(const Info& info) {
  LedgerOf(info).Add(ToSize(info[1]), ToSize(info[2]), Buffer::Kind(ToSize(info[3])));
}

void RetireBuffer(const Info& info) { LedgerOf(info).Retire(ToSize(info[1])); }

void ForgetBuffer(const Info& info) { LedgerOf(info).Forget(ToSize(info[1])); }

Napi::Value TakeWarnings(const Info& info) {
  std::vector<Napi::Value> warnings;
  for (const auto& [kernel, finding] : DeviceOf(info)->check()->TakeWarnings())
    warnings.push_back(FromFinding(info.Env(), kernel, finding));
  return ToArray(info.Env(), warnings);
}

void Copy(const Info& info) {
  NoteWrite(info, ToAddress(info[3]), ToSize(info[4]));
  DeviceOf(info)->Submit(ToSize(info[1]), [target = ToAddress(info[2]), source = ToAddress(info[3]),
                                           bytes = ToSize(info[4])] { std::memmove(target, source, bytes); });
}

void Fill(const Info& info) {
  MarkWritten(info);
  uint64_t word = uint64_t{ToInteger<uint32_t>(info[5])} << 32 | ToInteger<uint32_t>(info[4]);
  DeviceOf(info)->Submit(ToSize(info[1]), [target = ToAddress(info[2]), bytes = ToSize(info[3]), word] {
    size_t whole = bytes - bytes % sizeof word;
    for (size_t offset = 0; offset < whole; offset += sizeof word)
      std::memcpy(target + offset, &word, sizeof word);
    std::memcpy(target + whole, &word, bytes - whole);
  });
}

void LaunchKernel(const Info& info) {
  Bytes packet(info[2]);
  PacketHeader header;
  std::memcpy(&header, packet.data, sizeof header);
  auto fields = info[3].As<Napi::Float64Array>();
  std::vector<Guard> guards(ToSize(info[4]));
  for (size_t i = 0; i < guards.size(); ++i)
    guards[i] = {reinterpret_cast<char*>(uintptr_t(fields[3 * i])), size_t(fields[3 * i + 1]),
                 uint32_t(fields[3 * i + 2])};
  auto* module = reinterpret_cast<const abi::Module*>(uintptr_t(header.module));
  Launch::Kernel kernel = {uint32_t(header.kernel_id), module,
                           reinterpret_cast<abi::ThreadLoop>(module->addresses[size_t(header.address_index)]),
                           info[5].ToBoolean()};
  auto launch = std::make_shared<Launch>(
      kernel, ToTriple(header.grid), ToTriple(header.block), unsigned(header.shared_bytes),
      std::string_view(packet.data + sizeof header, packet.size - sizeof header), std::move(guards));
  Device* device = DeviceOf(info).get();
  if (DeviceCheck* check = device->check()) launch->Check(*check, ToCheckPlan(info[6]));
  device->Submit(ToSize(info[1]), [launch, device] { launch->Run(*device); });
}

// A library cannot be interrupted, and its exit handlers would crash a call. So an exit that finds one under
// way skips them.
void CallLibrary(const Info& info) {
  Device* device = DeviceOf(info).get();
  device->Submit(ToSize(info[1]), [device, call = ForeignCall(info[2])]() mutable {
    if (!UnlessExiting([] { CountAwaitedCalls(1); })) return device->Stop(std::nullopt);
    for (uint64_t turn = 0; turn < call.count() && !device->is_stopped(); ++turn) call.Make(turn);
    CountAwaitedCalls(-1);
  });
}

Napi::Value Mark(const Info& info) {
  return ToNumber(info.Env(), DeviceOf(info)->Mark(ToSize(info[1]), info[2].As<Napi::Boolean>()).count);
}

void WaitFor(const Info& info) { DeviceOf(info)->SubmitWait(ToSize(info[1]), PointAt(info, 2)); }

Napi::Value HasReached(const Info& info) {
  Device& device = *DeviceOf(info);
  if (device.is_stopped()) return info.Env().Undefined();
  return Napi::Boolean::New(info.Env(), device.HasReached(PointAt(info, 1)));
}

Napi::Value MillisecondsBetween(const Info& info) {
  return ToNumber(info.Env(), DeviceOf(info)->MillisecondsBetween(PointAt(info, 1), PointAt(info, 3)));
}

void ForgetTime(const Info& info) { DeviceOf(info)->ForgetTime(PointAt(info, 1)); }

Napi::Value WhenReached(const Info& info) {
  auto [promise, listener] = Expect(info.Env(), true);
  DeviceOf(info)->WhenReached(PointAt(info, 1), listener);
  return promise;
}

Napi::Value WhenQuiet(const Info& info) {
  auto [promise, listener] = Expect(info.Env(), true);
  DeviceOf(info)->WhenQuiet(listener);
  return promise;
}

Napi::Value WhenStopped(const Info& info) {
  auto [promise, listener] = Expect(info.Env(), false);
  DeviceOf(info)->WhenStopped(listener);
  return promise;
}

Napi::Value FaultOf(const Info& info) {
  Napi::Env env = info.Env();
  std::optional<Fault> fault = DeviceOf(info)->fault();
  if (!fault) return env.Undefined();
  auto coordinates = [env](abi::Triple at) { return ToArray(env, std::vector{at.x, at.y, at.z}); };
  auto result = Napi::Object::New(env);
  result["kind"] = static_cast<int>(fault->kind);
  result["kernel"] = fault->kernel;
  if (fault->block) result["block"] = coordinates(*fault->block);
  if (fault->thread) result["thread"] = coordinates(*fault->thread);
  result["file"] = fault->file;
  result["line"] = fault->line;
  result["text"] = fault->text;
  result["parameter"] = fault->parameter;
  result["position"] = ToNumber(env, fault->position);
  if (fault->finding) result["finding"] = FromFinding(env, fault->kernel, *fault->finding);
  return result;
}

}  // namespace

Napi::Object ExportHost(Napi::Env env) {
  auto host = Napi::Object::New(env);
  host["run"] = Napi::Function::New<Run>(env);
  host["cores"] = Napi::Function::New<Cores>(env);
  host["map"] = Napi::Function::New<Map>(env);
  host["unmap"] = Napi::Function::New<Unmap>(env);
  host["open"] = Napi::Function::New<Open>(env);
  host["close"] = Napi::Function::New<Close>(env);
  host["allocate"] = Napi::Function::New<Allocate>(env);
  host["mapShared"] = Napi::Function::New<MapShared>(env);
  host["free"] = Napi::Function::New<Free>(env);
  host["freeInBackground"] = Napi::Function::New<FreeInBackground>(env);
  host["load"] = Napi::Function::New<Load>(env);
  host["addressIn"] = Napi::Function::New<AddressIn>(env);
  host["unload"] = Napi::Function::New<Unload>(env);
  host["addQueue"] = Napi::Function::New<AddQueue>(env);
  host["copy"] = Napi::Function::New<Copy>(env);
  host["fill"] = Napi::Function::New<Fill>(env);
  host["launch"] = Napi::Function::New<LaunchKernel>(env);
  host["callLibrary"] = Napi::Function::New<CallLibrary>(env);
  host["mark"] = Napi::Function::New<Mark>(env);
  host["waitFor"] = Napi::Function::New<WaitFor>(env);
  host["hasReached"] = Napi::Function::New<HasReached>(env);
  host["millisecondsBetween"] = Napi::Function::New<MillisecondsBetween>(env);
  host["forgetTime"] = Napi::Function::New<ForgetTime>(env);
  host["whenReached"] = Napi::Function::New<WhenReached>(env);
  host["whenQuiet"] = Napi::Function::New<WhenQuiet>(env);
  host["whenStopped"] = Napi::Function::New<WhenStopped>(env);
  host["fault"] = Napi::Function::New<FaultOf>(env);
  host["addBuffer"] = Napi::Function::New<AddBuffer>(env);
  host["retireBuffer"] = Napi::Function::New<RetireBuffer>(env);
  host["forgetBuffer"] = Napi::Function::New<ForgetBuffer>(env);
  host["markWritten"] = Napi::Function::New<MarkWritten>(env);
  host["takeWarnings"] = Napi::Function::New<TakeWarnings>(env);
  return host;
}

}  // namespace offload::host
