#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/check/finding.h"

namespace offload::host {

// Why a device was lost. The wording is TypeScript's.
struct Fault {
  abi::FaultKind kind{};
  uint32_t kernel = 0;
  std::optional<abi::Triple> block;
  std::optional<abi::Triple> thread;
  std::string file;
  unsigned line = 0;
  std::string text;
  uint32_t parameter = 0;
  // The address that faulted, or the offset of a stray write from the start of its buffer.
  int64_t position = 0;
  std::optional<Finding> finding;
};

}  // namespace offload::host
