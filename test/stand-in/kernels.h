#pragma once

#include <cstddef>
#include <string>

namespace stand_in {

// It does the work of a whole grid.
using Kernel = void (*)(const std::string& packed_arguments, size_t threads);

// Null if none of that name is built in.
Kernel FindKernel(const std::string& name);

}  // namespace stand_in
