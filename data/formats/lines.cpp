// One document on each line. Any word that starts with the label prefix is a label.
#include <emmintrin.h>

#include <bit>
#include <cstring>

#include "data/formats/parser.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Returns a lower bound on the number of leading bytes that are ASCII and not white space, testing
// eight at a time. The subtraction sets the top bit of the first space, and non-ASCII bytes have
// it.
size_t count_ascii_word_bytes(std::string_view text) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  size_t size = 0;
  for (uint64_t bytes = 0; size + sizeof bytes <= text.size(); size += sizeof bytes) {
    std::memcpy(&bytes, &text[size], sizeof bytes);
    if (const uint64_t stop_bits = ((bytes - '!' * kEachByte) | bytes) & 0x80 * kEachByte)
      return size + std::countr_zero(stop_bits) / 8;
  }
  return size;
}

// A no-break space or an ideographic space also ends a word.
std::string_view get_leading_word(std::string_view text) {
  size_t size = count_ascii_word_bytes(text);
  for (; size < text.size() && !is_space(text[size]); ++size) {
    const std::string_view rest = text.substr(size);
    if (rest.starts_with("\u00A0") || rest.starts_with("\u3000")) break;
  }
  return text.substr(0, size);
}

// Returns the first label word with its prefix, or an empty view.
std::string_view find_label(std::string_view text, std::string_view prefix) {
  for (size_t offset = text.starts_with(prefix) ? 0 : text.find(prefix);
       offset != std::string_view::npos; offset = text.find(prefix, offset + 1)) {
    if (offset > 0 && !is_space(text[offset - 1]) &&
        !trim_whitespace(text.substr(offset < 2 ? 0 : offset - 2, 2)).empty())
      continue;
    const std::string_view word = get_leading_word(text.substr(offset));
    if (word.size() >= prefix.size()) return word;
  }
  return {};
}

// Returns a bit for each line feed among 64 bytes.
uint64_t find_line_feeds(const char* bytes) {
  uint64_t bits = 0;
  for (int offset = 0; offset < 64; offset += 16) {
    const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + offset));
    bits |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_set1_epi8('\n'))))
            << offset;
  }
  return bits;
}

class LinesParser final : public RecordParser {
 public:
  LinesParser(FileSchema file_schema, const ReadOptions& options)
      : RecordParser(std::move(file_schema)),
        prefix_(options.label_prefix),
        keeps_labels_(options.whole_lines) {}

  void parse(Lines lines, Arena& arena, ParsedRecord& out) override {
    out.record.raw = get_first_line(lines.bytes);
    std::string_view rest = strip_bom(strip_line_end(out.record.raw));
    joined_text_.clear();
    for (std::string_view word; !keeps_labels_ && !(word = find_label(rest, prefix_)).empty();) {
      if (word.size() == prefix_.size()) {
        throw ParseError{"'" + prefix_ + "' has no name after it",
                         "Join the label's name to the prefix, with no space."};
      }
      out.labels.push_back(word.substr(prefix_.size()));
      const size_t offset = word.data() - rest.data();
      if (offset > 0 && !trim_whitespace(rest.substr(0, offset)).empty())
        joined_text_.append(rest.substr(0, offset));
      rest.remove_prefix(offset + word.size());
    }
    out.text = joined_text_.empty() ? rest : arena.copy_string(joined_text_.append(rest));
    if (out.labels.empty() && trim_whitespace(out.text).empty()) out.kind = ParsedRecord::kEmpty;
  }

  // Takes the lines before the first occurrence of the label prefix. One search for the prefix and
  // one scan for line ends replace two library calls for each line.
  void parse_plain_records(Lines& lines, int64_t first_line, RecordBatch& batch) override {
    const std::string_view bytes =
        keeps_labels_ ? lines.bytes : lines.bytes.substr(0, lines.bytes.find(prefix_));
    size_t start = 0;
    for (size_t offset = 0; offset < bytes.size(); offset += 64) {
      uint64_t bits = find_line_feeds(&bytes[offset]);
      if (bytes.size() - offset < 64) bits &= (uint64_t{1} << (bytes.size() - offset)) - 1;
      for (; bits != 0; bits &= bits - 1) {
        const size_t end = offset + std::countr_zero(bits) + 1;
        const std::string_view raw(&bytes[start], end - start);
        start = end;
        batch.documents.add(strip_bom(strip_line_end(raw)));
        Record& record = batch.records.emplace_back();
        record.line = first_line++;
        record.raw = raw;
      }
    }
    lines.bytes.remove_prefix(start);
  }

  std::unique_ptr<RecordParser> fork() const override {
    return std::make_unique<LinesParser>(*this);
  }

  std::string get_label_hint() const override {
    return "A label is a word such as " + prefix_ +
           "spam. For another prefix, use --label-prefix. For label<TAB>text, use "
           "--input-format tsv --label-column 1 --text-column 2. For one directory per class, pass "
           "their parent directory.";
  }

 private:
  std::string prefix_;
  bool keeps_labels_;
  std::string joined_text_;  // the text around labels that are not at the start of the line
};

}  // namespace

bool has_label_word(std::string_view line, std::string_view prefix) {
  return !find_label(line, prefix).empty();
}

std::unique_ptr<RecordParser> make_lines_parser(FileSchema file_schema,
                                                const ReadOptions& options) {
  return std::make_unique<LinesParser>(std::move(file_schema), options);
}

}  // namespace nnsim
