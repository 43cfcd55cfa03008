#include "host/check/values.h"

#include "support/values.h"

namespace offload::host {

namespace {

std::vector<int64_t> ToNumbers(const Napi::Value& value) {
  const auto array = value.As<Napi::Array>();
  std::vector<int64_t> numbers(array.Length());
  for (uint32_t index = 0; index < numbers.size(); ++index)
    numbers[index] = array.Get(index).As<Napi::Number>().Int64Value();
  return numbers;
}

Napi::Value Coordinates(Napi::Env env, uint64_t rank, abi::Triple sizes) {
  return ToArray(env, std::vector{unsigned(rank % sizes.x), unsigned(rank / sizes.x % sizes.y),
                                  unsigned(rank / sizes.x / sizes.y)});
}

Napi::Value FromSide(Napi::Env env, const Finding::Side& side, const Finding& finding) {
  auto result = Napi::Object::New(env);
  result["access"] = unsigned(side.access);
  result["block"] = Coordinates(env, side.block, finding.grid);
  result["thread"] = Coordinates(env, side.thread, finding.block);
  result["sites"] = ToArray(env, std::vector(side.sites.begin(), side.sites.end()));
  return result;
}

}  // namespace

CheckPlan ToCheckPlan(const Napi::Value& value) {
  const auto object = value.As<Napi::Object>();
  CheckPlan plan;
  plan.code = ToInteger<uintptr_t>(object.Get("code"));
  plan.code_bytes = ToInteger<size_t>(object.Get("codeBytes"));
  plan.reads_padding = object.Get("readsPadding").ToBoolean();
  const std::vector variables = ToNumbers(object.Get("variables")), views = ToNumbers(object.Get("views"));
  for (size_t at = 0; at < variables.size(); at += 3)
    plan.variables.push_back({variables[at], size_t(variables[at + 1]), variables[at + 2] != 0});
  for (size_t at = 0; at < views.size(); at += 3)
    plan.views.push_back({{Finding::Place::Kind::kArgument, uint32_t(views[at]), uintptr_t(views[at + 1]),
                           uint64_t(views[at + 2])},
                          nullptr});
  for (int64_t line : ToNumbers(object.Get("flatLines"))) plan.flat_lines.push_back(line);
  return plan;
}

Napi::Value FromFinding(Napi::Env env, uint32_t kernel, const Finding& finding) {
  auto place = Napi::Object::New(env);
  place["kind"] = int(finding.place.kind);
  place["index"] = finding.place.index;
  place["start"] = ToNumber(env, finding.place.start);
  place["bytes"] = ToNumber(env, finding.place.bytes);
  auto result = Napi::Object::New(env);
  result["kind"] = int(finding.kind);
  result["kernel"] = kernel;
  result["side"] = FromSide(env, finding.side, finding);
  result["other"] = FromSide(env, finding.other, finding);
  result["place"] = place;
  result["address"] = double(intptr_t(finding.address));
  result["number"] = double(finding.number);
  result["text"] = finding.text.data();
  return result;
}

}  // namespace offload::host
