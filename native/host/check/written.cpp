#include "host/check/written.h"

#include <algorithm>

namespace offload::host {

namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

Written::Written(size_t bytes, bool is_whole)
    : bytes_(bytes),
      words_(is_whole ? nullptr : MakeZeros<Word>(bytes / kWordBytes + 1)),
      is_whole_(words_ == nullptr) {}

void Written::Set(size_t offset, size_t bytes, bool is_written) {
  if (is_written && offset == 0 && bytes >= bytes_) is_whole_ = true;
  if (is_whole_) return;
  const size_t end = std::min(offset + bytes, bytes_);
  for (size_t at = offset - offset % kWordBytes; at < end; at += kWordBytes) {
    Word& word = words_[at / kWordBytes];
    const unsigned mask = BytesOfWord(at, offset, end);
    if (mask == kWholeWord)
      word.store(is_written ? kWholeWord : 0, kRelaxed);
    else if (is_written)
      word.fetch_or(mask, kRelaxed);
    else
      word.fetch_and(~mask, kRelaxed);
  }
}

// Bytes that were once written stay so, which makes overlapping copies harmless.
void Written::Copy(size_t offset, const Written* source, size_t source_offset, size_t bytes) {
  if (source == nullptr || source->is_whole_) return Set(offset, bytes, true);
  for (size_t done = 0; done < bytes && !is_whole_;) {
    const size_t from = source_offset + done;
    const bool is_word = from % kWordBytes == 0 && bytes - done >= kWordBytes && from < source->bytes_ &&
                         source->words_[from / kWordBytes].load(kRelaxed) == kWholeWord;
    const size_t step = is_word ? kWordBytes : 1;
    if (is_word || source->HasAny(from, 1)) Set(offset + done, step, true);
    done += step;
  }
}

bool Written::HasAny(size_t offset, size_t bytes) const {
  if (is_whole_) return true;
  const size_t end = std::min(offset + bytes, bytes_);
  for (size_t at = offset - offset % kWordBytes; at < end; at += kWordBytes)
    if (words_[at / kWordBytes].load(kRelaxed) & BytesOfWord(at, offset, end)) return true;
  return false;
}

}  // namespace offload::host
