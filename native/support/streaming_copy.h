#pragma once

#include <cstddef>

namespace offload {

// A memcpy that writes past the cache where the processor can, which saves reading each line of the target
// first. A device also reads bytes sooner from memory than from the caches of several cores. The bytes are
// visible to other threads and to devices when it returns.
void StreamingCopy(char* target, const char* source, size_t size);

}  // namespace offload
