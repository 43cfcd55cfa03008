#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "host/check/finding.h"

namespace offload::host {

using abi::kWholeWord;
using abi::kWordBytes;

// The bytes of the word at `word` that lie in [start, end).
inline unsigned BytesOfWord(uintptr_t word, uintptr_t start, uintptr_t end) {
  const unsigned from = start > word ? kWholeWord << (start - word) : kWholeWord;
  return from & (end < word + kWordBytes ? (1u << (end - word)) - 1 : kWholeWord);
}

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

// Zeros that take no memory until they are used. Null when out of memory.
template <class T>
using Zeros = std::unique_ptr<T[], FreeMemory>;

template <class T>
Zeros<T> MakeZeros(size_t count) {
  return Zeros<T>(static_cast<T*>(std::calloc(count, sizeof(T))));
}

// Which bytes of some memory have been written.
class Written {
 public:
  using Word = std::atomic<uint8_t>;

  Written(size_t bytes, bool is_whole);

  // By word. Null if every byte has been written.
  Word* words() const { return is_whole_ ? nullptr : words_.get(); }

  void Set(size_t offset, size_t bytes, bool is_written);
  // As a copy of the memory does. A null source is all written.
  void Copy(size_t offset, const Written* source, size_t source_offset, size_t bytes);
  bool HasAny(size_t offset, size_t bytes) const;

 private:
  const size_t bytes_;
  const Zeros<Word> words_;
  std::atomic<bool> is_whole_;
};

}  // namespace offload::host
