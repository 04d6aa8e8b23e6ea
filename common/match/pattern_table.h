// A user's lexicon, as the flat arrays that both devices search.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/mapped_file.h"
#include "common/ops/match.h"
#include "common/text/turkish_i.h"

namespace nnsim {

constexpr int64_t kMaxLexiconBytes = int64_t{1} << 30;
constexpr int64_t kMaxLexiconLines = 100'000'000;

// The options with which a table is built.
struct MatchOptions {
  bool case_sensitive = false;
  bool substrings = false;
  TurkishI turkish_i = TurkishI::kMerged;

  bool operator==(const MatchOptions&) const = default;
};

// An entry as written in the lexicon, before folding.
struct LexiconEntry {
  std::string_view text;
  std::string_view tag;  // may be empty
};

// On the host. Patterns are numbered by first appearance, and have an entry for each distinct tag.
struct PatternTable {
  int64_t get_pattern_count() const { return vocabulary.size(); }
  std::span<const uint32_t> get_entries(uint32_t pattern) const {
    return {entries.data() + entry_starts[pattern], entries.data() + entry_starts[pattern + 1]};
  }
  LexiconEntry get_entry(uint32_t line_start) const;

  // Returns the table in `memory`. On a device the arrays are owned by `copies`.
  PatternTableView get_device_view(Memory& memory, std::deque<Buffer>& copies) const;

  std::shared_ptr<const void> storage;  // the owner of any bytes that the arrays borrow
  const MappedFile* mapping = nullptr;  // the file of those bytes, if it is mapped
  MatchOptions options;
  int min_pattern_bytes = 0;
  int max_pattern_bytes = 0;
  bool starts_with_words_only = true;

  Array<char> lines;      // the source text of the lexicon
  Vocabulary vocabulary;  // a key for each pattern
  // The bytes of the patterns that are longer than a chunk. Keys identify the shorter ones.
  Array<uint32_t> long_starts;
  Array<uint8_t> long_bytes;
  Array<uint32_t> entry_starts;  // by pattern, with a final end offset
  Array<uint32_t> entries;       // offsets into lines
  Array<uint64_t> filter;
  Array<uint64_t> shift_or_filter;
};

// Each line ends in a line feed, and is empty, an entry, or an entry, a tab and a tag. `name` is
// the file name for error messages.
PatternTable build_pattern_table(Array<char> lines, MatchOptions options, const std::string& name);

}  // namespace nnsim
