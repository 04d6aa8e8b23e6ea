// Rows of `labels index:value ...`: the libsvm format and, with a header of counts, that of the
// Extreme Classification Repository.

#include <fmt/format.h>

#include <algorithm>

#include "data/formats/parser.h"
#include "data/numbers/decimal.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim {
namespace {

bool is_space_or_tab(char byte) { return byte == ' ' || byte == '\t'; }

std::string_view get_first_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if(text, is_space_or_tab)};
}

std::string_view strip_comment(std::string_view line) {
  size_t cursor = line.find('#');
  // A '#' within a word, as in the label C#, does not start a comment.
  while (cursor != std::string_view::npos && cursor > 0 && !is_space_or_tab(line[cursor - 1]) &&
         !is_digit(line[cursor - 1]))
    cursor = line.find('#', cursor + 1);
  return trim_whitespace(line.substr(0, cursor));
}

struct SparseHeader {
  uint64_t row_count = 0;
  uint64_t feature_count = 0;
  uint64_t label_count = 0;
};

std::optional<SparseHeader> parse_sparse_header(std::string_view row) {
  SparseHeader header;
  for (uint64_t* count : {&header.row_count, &header.feature_count, &header.label_count}) {
    const std::string_view word = get_first_word(row);
    const std::optional<uint64_t> number = parse_integer<uint64_t>(word);
    if (!number) return {};
    *count = *number;
    row = trim_whitespace(row.substr(word.size()));
  }
  return row.empty() ? std::optional(header) : std::nullopt;
}

// Appends the row's labels, and returns the text after them and after any qid.
std::string_view split_labels(std::string_view row, std::vector<std::string_view>& labels) {
  for (bool has_more = true; has_more && !row.empty();) {
    std::string_view word = get_first_word(row);
    if (word.contains(':')) break;
    row = trim_whitespace(row.substr(word.size()));
    has_more = word.ends_with(',');
    while (!word.empty()) {
      std::string_view label = word.substr(0, word.find(','));
      word.remove_prefix(std::min(word.size(), label.size() + 1));
      if (label.size() > 1 && label[0] == '+' && is_digit(label[1])) label.remove_prefix(1);
      if (!label.empty()) labels.push_back(label);
    }
  }
  return row.starts_with("qid:") ? trim_whitespace(row.substr(get_first_word(row).size())) : row;
}

ParseError make_pair_error(std::string_view rest, const char* cause) {
  return {quote_excerpt(get_first_word(rest)) + cause,
          "Write each row as its labels, joined by commas, and then pairs such as 12:0.5."};
}

// Replaces `pairs` by those in `text`, sorted by index and including zero values.
void read_pairs(std::string_view text, std::vector<IndexedValue>& pairs) {
  pairs.clear();
  bool is_sorted = true;
  int64_t previous_index = -1;
  for (const char *cursor = text.begin(), *end = text.end(); cursor != end;) {
    uint64_t index = 0;
    float value = 0;
    const char* colon = read_digits(cursor, end, 18, index);
    const char* stop = colon != cursor && colon != end && *colon == ':'
                           ? read_decimal(colon + 1, end, value)
                           : nullptr;
    if (stop == nullptr || (stop != end && !is_space_or_tab(*stop)))
      throw make_pair_error({cursor, end}, " is not a pair of an index and a number");
    if (index > UINT32_MAX)
      throw make_pair_error({cursor, end}, " has an index above the limit of 4294967295");
    if (!std::isfinite(value)) throw make_pair_error({cursor, end}, " has no finite 32-bit value");
    is_sorted &= std::exchange(previous_index, index) < static_cast<int64_t>(index);
    pairs.push_back({static_cast<uint32_t>(index), value});
    for (cursor = stop; cursor != end && is_space_or_tab(*cursor);) ++cursor;
  }
  if (is_sorted) return;
  std::ranges::sort(pairs, {}, &IndexedValue::index);
  const auto duplicate = std::ranges::adjacent_find(pairs, {}, &IndexedValue::index);
  if (duplicate != pairs.end()) {
    throw ParseError{fmt::format("index {} occurs twice in the row", duplicate->index),
                     "Give each index one value."};
  }
}

void validate_index(const char* noun, uint64_t number, uint64_t count) {
  if (number < count) return;
  throw ParseError{
      fmt::format("{0} {1} is not below the header's count of {2} {0}s", noun, number, count),
      number == count ? "If the numbers start at 1, add 1 to the count or remove the header."
                      : "Correct the row, or the count in the header."};
}

class SparseParser final : public RecordParser {
 public:
  using RecordParser::RecordParser;

  void parse(Lines lines, Arena& arena, ParsedRecord& out) override {
    out.record.raw = get_first_line(lines.bytes);
    const std::string_view row = strip_comment(trim_whitespace(out.record.raw));
    if (row.empty()) {
      out.kind =
          trim_whitespace(out.record.raw).empty() ? ParsedRecord::kEmpty : ParsedRecord::kComment;
      blank_row_count_ += out.kind == ParsedRecord::kEmpty ? 1 : 0;
      return;
    }
    // A later header is recognised only after a first one, as in concatenated files.
    if (const auto header = parse_sparse_header(row); header && (header_ || row_count_ == 0)) {
      finish();
      out.kind = header_ ? ParsedRecord::kHeader : ParsedRecord::kComment;
      header_ = header;
      ++state_version_;
      header_line_ = out.record.line;
      row_count_ = blank_row_count_ = 0;
      return;
    }
    ++row_count_;
    read_pairs(split_labels(row, out.labels), pairs_);
    if (header_) {
      if (!pairs_.empty()) validate_index("feature", pairs_.back().index, header_->feature_count);
      for (const std::string_view label : out.labels) {
        if (const auto number = parse_integer<uint64_t>(label))
          validate_index("label", *number, header_->label_count);
      }
    }
    std::erase_if(pairs_, [](IndexedValue pair) { return pair.value == 0; });
    out.text = row;
    out.numbers = arena.copy_values<IndexedValue>(pairs_);
  }

  // The header may count blank lines, as rows without labels or pairs.
  void finish() const override {
    if (!header_ ||
        (header_->row_count >= row_count_ && header_->row_count <= row_count_ + blank_row_count_))
      return;
    throw InputError({file_schema_.name, header_line_},
                     fmt::format("the header declares {} rows, and {} follow it",
                                 header_->row_count, row_count_),
                     "If the file is complete, correct the count or remove the header.");
  }

  std::string get_label_hint() const override {
    return "A sparse row starts with its labels, as in: 3,23 0:1 5:0.25";
  }

  std::unique_ptr<RecordParser> fork() const override {
    auto forked = std::make_unique<SparseParser>(*this);
    forked->row_count_ = forked->blank_row_count_ = 0;
    return forked;
  }

  void join(const RecordParser& forked) override {
    row_count_ += static_cast<const SparseParser&>(forked).row_count_;
    blank_row_count_ += static_cast<const SparseParser&>(forked).blank_row_count_;
  }

 private:
  std::optional<SparseHeader> header_;
  int64_t header_line_ = 0;
  uint64_t row_count_ = 0;
  uint64_t blank_row_count_ = 0;
  std::vector<IndexedValue> pairs_;
};

}  // namespace

bool holds_sparse_rows(std::string_view bytes, bool is_expected) {
  constexpr int kSampledRows = 16;
  int sparse_count = 0;
  int other_count = 0;
  std::vector<std::string_view> labels;
  for (; !bytes.empty() && sparse_count + other_count < kSampledRows;
       bytes.remove_prefix(get_first_line(bytes).size())) {
    const std::string_view row = strip_comment(trim_whitespace(get_first_line(bytes)));
    labels.clear();
    if (parse_sparse_header(row)) continue;
    const std::string_view word = get_first_word(split_labels(row, labels));
    const size_t colon = word.find(':');
    if (word.empty()) {
      // A row without pairs counts against the format, unless all its labels are integers.
      other_count += std::ranges::all_of(labels,
                                         [](auto label) {
                                           return parse_integer<uint64_t>(
                                                      label.substr(label.starts_with('-') ? 1 : 0))
                                               .has_value();
                                         })
                         ? 0
                         : 1;
    } else {
      ++(colon != std::string_view::npos && parse_integer<uint64_t>(word.substr(0, colon))
             ? sparse_count
             : other_count);
    }
  }
  return is_expected ? sparse_count > 0 || other_count == 0 : sparse_count > other_count;
}

std::unique_ptr<RecordParser> make_sparse_parser(FileSchema file_schema,
                                                 const ReadOptions& options) {
  require_kind(options, InputSchema::kSparse);
  file_schema.schema = get_default_schema(InputSchema::kSparse);
  return std::make_unique<SparseParser>(std::move(file_schema));
}

}  // namespace nnsim
