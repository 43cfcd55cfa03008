#pragma once

#include <string>
#include <vector>

namespace offload::host {

struct Outcome {
  // Why the program did not start, or 0.
  int error = 0;
  // Its exit code, or 128 plus the signal that ended it.
  int status = 0;
  // Both of its output streams.
  std::string output;
};

// Blocks until the program ends. Node's own spawn forks on the JS thread, which takes longer the more memory
// the process has mapped.
Outcome RunProgram(std::vector<std::string> arguments, std::vector<std::string> environment);

}  // namespace offload::host
