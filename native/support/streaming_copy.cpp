#include "support/streaming_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace offload {

#ifdef __x86_64__

namespace {

constexpr size_t kLine = 64;
// The processor's own prefetching stops at the end of each page. Asking for the next one hides its first
// misses and the walk of its page tables, which is longer in a virtual machine.
constexpr size_t kPrefetchDistance = 4 << 10;

// It never faults, so the address may lie past the array.
void PrefetchAhead(const char* source) {
  _mm_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(source) + kPrefetchDistance),
               _MM_HINT_T1);
}

void StreamLinesInParts(char* target, const char* source, size_t size) {
  for (size_t at = 0; at < size; at += kLine) {
    PrefetchAhead(source + at);
    auto* from = reinterpret_cast<const __m128i*>(source + at);
    auto* to = reinterpret_cast<__m128i*>(target + at);
    for (int i = 0; i < 4; ++i) _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
  }
}

__attribute__((target("avx512f"))) void StreamWholeLines(char* target, const char* source, size_t size) {
  for (size_t at = 0; at < size; at += kLine) {
    PrefetchAhead(source + at);
    _mm512_stream_si512(reinterpret_cast<__m512i*>(target + at), _mm512_loadu_si512(source + at));
  }
}

}  // namespace

void StreamingCopy(char* target, const char* source, size_t size) {
  // Processors with AVX-512 but not this later part of it slow their clocks for a while after using it.
  static const auto stream = __builtin_cpu_supports("avx512vbmi2") ? StreamWholeLines : StreamLinesInParts;
  const size_t start = std::min(size, -reinterpret_cast<uintptr_t>(target) % kLine);
  const size_t end = start + (size - start) / kLine * kLine;
  std::memcpy(target, source, start);
  stream(target + start, source + start, end - start);
  _mm_sfence();
  std::memcpy(target + end, source + end, size - end);
}

#else

void StreamingCopy(char* target, const char* source, size_t size) { std::memcpy(target, source, size); }

#endif

}  // namespace offload
