// Normalises text for pattern matching. Compiled lexicons depend on its rules.
#pragma once

#include <string>
#include <string_view>

#include "common/base/memory.h"
#include "common/match/pattern_table.h"
#include "common/ops/match_boundaries.h"
#include "common/text/offset_map.h"

namespace nnsim {

// Concatenated documents, normalised as for the classifier, but with each run of white space
// collapsed to one space, no leading space, and the marks of ops/match_boundaries.h.
class FoldedText {
 public:
  FoldedText() { clear(); }

  void clear();
  // Appends a document of valid UTF-8. offset_map records the source offset of each new byte.
  void append(std::string_view text, MatchOptions options, OffsetMap* offset_map = nullptr);

  int64_t size() const { return size_; }
  FoldedView view() const { return {bytes_.data(), size_}; }

 private:
  void reserve(size_t extra_bytes);
  // These return the number of bytes of `text` that they consumed.
  size_t append_ascii(std::string_view text, bool case_sensitive);
  size_t append_unicode(std::string_view text, MatchOptions options, bool one_cluster);

  Array<uint8_t> bytes_;
  int64_t size_ = 0;
  std::string cluster_;
};

// Folds a prefix of the text, and returns its size. It stops at a second consecutive space, at DEL
// and at a non-ASCII byte. It may write up to 64 bytes past the result.
size_t fold_ascii_run(std::string_view text, bool case_sensitive, bool after_space, uint8_t* out);

// Whether this token is a letter, or a mark on one, of a script that is written without spaces.
bool is_unspaced_letter(const uint8_t* token);

}  // namespace nnsim
