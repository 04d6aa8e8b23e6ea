#include "common/match/pattern_table.h"

#include <utf8proc.h>

#include <algorithm>
#include <set>
#include <vector>

#include "common/base/error.h"
#include "common/match/filters.h"
#include "common/match/fold.h"

namespace nnsim {
namespace {

constexpr int64_t kSlotsPerPattern = 2;
constexpr int64_t kLookahead = 16;

bool is_valid_utf8(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    utf8proc_int32_t code = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data() + i);
    const utf8proc_ssize_t size =
        *bytes < 0x80 ? 1 : utf8proc_iterate(bytes, text.size() - i, &code);
    if (size <= 0) return false;
    i += size;
  }
  return true;
}

InputError make_length_error(const Location& location, const std::string& subject) {
  return {location,
          subject + " is longer than the limit of " + std::to_string(kMaxPatternBytes) + " bytes",
          "Shorten it, or look for a missing line break. A lexicon has one entry a line."};
}

class TableBuilder {
 public:
  explicit TableBuilder(PatternTable& table) : table_(table) {}

  void fold_lines(const std::string& name) {
    const std::string_view text(table_.lines.data(), table_.lines.size());
    const int64_t count = std::ranges::count(text, '\n');
    if (count > kMaxLexiconLines)
      throw InputError({name}, "the lexicon has more than 100 million lines", "Split it.");
    lines_.resize(count);
    int64_t entry_count = 0;
    Location location{name};
    for (size_t start = 0; start < text.size(); start = text.find('\n', start) + 1) {
      ++location.line;
      const Line line = fold_line(start, location);
      if (line.pattern.size > 0) lines_[entry_count++] = line;
    }
    if (entry_count == 0) {
      throw InputError({name}, "the lexicon has no entries",
                       "Write a word or a phrase on each line.");
    }
    lines_.resize(entry_count);
  }

  void assign_pattern_ids() {
    Vocabulary& vocabulary = table_.vocabulary;
    vocabulary.reset_slots(kSlotsPerPattern * lines_.size());
    PatternTableView view{};
    // Allocating the maximum keeps the view's pointers valid, and untouched pages cost nothing.
    vocabulary.keys.resize(lines_.size());
    view.table = vocabulary.view();
    uint32_t* long_starts = table_.long_starts.resize(lines_.size() + 1);
    uint8_t* long_bytes = table_.long_bytes.resize(folded_.size());
    view.long_starts = long_starts;
    view.long_bytes = long_bytes;
    patterns_.resize(lines_.size());
    first_lines_.resize(lines_.size());

    uint32_t count = 0;
    for (int64_t i = 0; i < lines_.size(); ++i) {
      const uint64_t next_key = lines_[std::min(i + kLookahead, lines_.size() - 1)].key;
      __builtin_prefetch(view.table.slots + view.table.get_home_slot(next_key));
      const Line& line = lines_[i];
      const uint8_t* bytes = folded_.view().bytes + line.pattern.start;
      uint32_t& slot = view.table.slots[view.find_slot(line.key, bytes, line.pattern.size)];
      if (slot != 0) {
        add_duplicate(view.table.get_entry_id(slot), line.start);
        continue;
      }
      slot = view.table.make_entry(line.key, count);
      vocabulary.keys[count] = line.key;
      const int stored_size = line.pattern.size > kChunkBytes ? line.pattern.size : 0;
      std::copy_n(bytes, stored_size, long_bytes + long_starts[count]);
      long_starts[count + 1] = long_starts[count] + stored_size;
      patterns_[count] = line.pattern;
      first_lines_[count++] = line.start;
    }
    vocabulary.keys.resize(count);
    table_.long_bytes.resize(long_starts[count]);
    table_.long_starts.resize(count + 1);
  }

  void list_entries() {
    std::ranges::sort(extra_entries_);
    uint32_t* starts = table_.entry_starts.resize(table_.get_pattern_count() + 1);
    uint32_t* entries =
        table_.entries.resize(table_.get_pattern_count() + std::ssize(extra_entries_));
    uint32_t count = 0;
    auto extra = extra_entries_.begin();
    for (uint32_t pattern = 0; pattern < table_.get_pattern_count(); ++pattern) {
      entries[count++] = first_lines_[pattern];
      for (; extra != extra_entries_.end() && extra->first == pattern; ++extra)
        entries[count++] = extra->second;
      starts[pattern + 1] = count;
    }
  }

  void add_filters() {
    const PatternList patterns{folded_.view().bytes,
                               {patterns_.data(), patterns_.data() + table_.get_pattern_count()}};
    table_.min_pattern_bytes = kMaxPatternBytes;
    for (const PatternSpan pattern : patterns.spans) {
      table_.min_pattern_bytes = std::min(table_.min_pattern_bytes, pattern.size);
      table_.max_pattern_bytes = std::max(table_.max_pattern_bytes, pattern.size);
      const uint8_t first = patterns.bytes[pattern.start];
      table_.starts_with_words_only &= is_in_word(first) || first == kCharacterStartMark;
    }
    table_.filter = build_bloom_filter(patterns, table_.options.substrings);
    table_.shift_or_filter = build_shift_or_filter(patterns, table_.options.substrings);
  }

 private:
  struct Line {
    uint64_t key;
    uint32_t start;
    PatternSpan pattern;
  };

  Line fold_line(uint32_t start, const Location& location) {
    const LexiconEntry entry = table_.get_entry(start);
    if (entry.text.size() > kMaxPatternBytes) throw make_length_error(location, "the entry");
    if (entry.tag.size() > kMaxPatternBytes) throw make_length_error(location, "the tag");
    if (!is_valid_utf8(entry.text) || !is_valid_utf8(entry.tag)) {
      throw InputError(location, "the text is not UTF-8",
                       "Name its encoding, as in --lexicon-encoding CP1252, UTF-16 or GBK.");
    }
    const int64_t begin = folded_.size();
    folded_.append(entry.text, table_.options);
    const uint8_t* bytes = folded_.view().bytes + begin;
    auto size = static_cast<int>(folded_.size() - 1 - begin);
    if (bytes[size - 1] == ' ') --size;
    if (size > kMaxPatternBytes)
      throw make_length_error(location, "after normalisation, the entry");
    if (folded_.size() > UINT32_MAX)
      throw InputError(location, "after normalisation, the lexicon is over 4 GiB", "Split it.");
    return {size > 0 ? PrefixKeys{bytes}.advance_to(size) : 0,
            start,
            {static_cast<uint32_t>(begin), size}};
  }

  void add_duplicate(uint32_t pattern, uint32_t line_start) {
    const std::string_view tag = table_.get_entry(line_start).tag;
    if (tag != table_.get_entry(first_lines_[pattern]).tag &&
        extra_tags_.emplace(pattern, tag).second)
      extra_entries_.emplace_back(pattern, line_start);
  }

  PatternTable& table_;
  FoldedText folded_;
  Array<Line> lines_;
  Array<PatternSpan> patterns_;
  Array<uint32_t> first_lines_;  // by pattern
  std::set<std::pair<uint32_t, std::string_view>> extra_tags_;
  std::vector<std::pair<uint32_t, uint32_t>> extra_entries_;  // a pattern and a line offset
};

}  // namespace

LexiconEntry PatternTable::get_entry(uint32_t line_start) const {
  const char* const start = lines.data() + line_start;
  const char* end = start;
  while (*end != '\t' && *end != '\n') ++end;
  const char* const tag = *end == '\t' ? end + 1 : end;
  const char* line_end = tag;
  while (*line_end != '\n') ++line_end;
  return {{start, end}, {tag, line_end}};
}

PatternTableView PatternTable::get_device_view(Memory& memory, std::deque<Buffer>& copies) const {
  const auto mirror = [&]<class T>(const Array<T>& array) -> T* {
    if (array.size() == 0) return nullptr;
    copies.emplace_back(memory).mirror(array.get_bytes());
    return reinterpret_cast<T*>(const_cast<std::byte*>(copies.back().get_bytes().data()));
  };
  const auto get_log2 = [](int64_t size) { return std::countr_zero<uint64_t>(size); };
  return {.table = {mirror(vocabulary.keys), mirror(vocabulary.slots),
                    get_log2(vocabulary.slots.size())},
          .pattern_count = static_cast<uint32_t>(get_pattern_count()),
          .long_starts = mirror(long_starts),
          .long_bytes = mirror(long_bytes),
          .entry_starts = entries.size() > get_pattern_count() ? mirror(entry_starts) : nullptr,
          .filter = {mirror(filter), 64 - get_log2(filter.size())},
          .shift_or_filter = {mirror(shift_or_filter),
                              static_cast<uint32_t>(shift_or_filter.size() - 1)},
          .min_pattern_bytes = min_pattern_bytes,
          .max_pattern_bytes = max_pattern_bytes,
          .starts_with_words_only = starts_with_words_only,
          .substrings = options.substrings,
          .overlapping = false};
}

PatternTable build_pattern_table(Array<char> lines, MatchOptions options, const std::string& name) {
  if (lines.size() > 0 && lines[lines.size() - 1] != '\n')
    throw InputError({name}, "the lexicon is truncated", "Copy it again from its source.");
  PatternTable table;
  table.options = options;
  table.lines = std::move(lines);
  TableBuilder builder(table);
  builder.fold_lines(name);
  builder.assign_pattern_ids();
  builder.list_entries();
  builder.add_filters();
  return table;
}

}  // namespace nnsim
