#pragma once

#include <cstddef>

namespace offload {

// Maps the pages of fresh, zeroed memory by writing zeros to them, as huge pages where the system has any.
void Populate(char* start, size_t size, unsigned threads);

}  // namespace offload
