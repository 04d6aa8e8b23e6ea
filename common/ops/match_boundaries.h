// Where a match may begin and end in folded text, on either device. Compiled lexicons depend on it.
#pragma once

#include "common/ops/tokenise.h"

namespace nnsim {

// Folding maps every control character to a space, so this one cannot occur in a document.
constexpr uint8_t kDocumentEnd = '\n';

// Limits an entry both before and after folding. It bounds the work at one position.
constexpr int kMaxPatternBytes = 1000;

// Folded documents, with kDocumentEnd before and after each. kScanPaddingBytes after them can be
// read.
struct FoldedView {
  const uint8_t* bytes;
  int64_t size_bytes;
};

constexpr int64_t kScanPaddingBytes = 256;

// is_word_byte for text that may contain upper-case letters.
NN_HD inline bool is_in_word(uint8_t byte) { return is_word_byte(byte | 0x20); }

NN_HD inline bool is_same_token(uint8_t before, uint8_t after) {
  return (is_in_word(before) | (before == kCharacterStartMark)) &
         (is_in_word(after) | (after == kCharacterEndMark));
}

NN_HD inline bool starts_token(const uint8_t* cursor) {
  return (cursor[0] > ' ') & !is_same_token(cursor[-1], cursor[0]);
}

// Returns at most max_size + 1.
NN_HD inline int get_token_size(const uint8_t* token, int max_size = kMaxPatternBytes) {
  int size = 1;
  while (size <= max_size && is_same_token(token[size - 1], token[size])) ++size;
  return size;
}

}  // namespace nnsim
