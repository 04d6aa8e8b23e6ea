#include "data/formats/parser.h"

#include <algorithm>

#include "data/inputs.h"

#include "data/numbers/schemas.h"

#include "data/formats/columns.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Returns the first line that is not blank.
std::string_view get_first_record(std::string_view bytes) {
  while (!bytes.empty() && trim_whitespace(get_first_line(bytes)).empty()) {
    bytes.remove_prefix(get_first_line(bytes).size());
  }
  return strip_bom(get_first_line(bytes));
}

// Names the type of a binary file, which would otherwise be learned or reported as an encoding
// error.
void validate_not_binary(std::string_view bytes, const ReadOptions& options) {
  using namespace std::string_view_literals;
  validate_file_type(bytes, options.format || options.whole_lines);
  if (starts_as_tensor_file(bytes) || bytes.starts_with("\xBA\x16\x4F\x2F")) {
    throw ParseError{"this is a model, not documents",
                     "Pass the model first, and then the documents."};
  }
  // Latin text in UTF-16 without a BOM is valid UTF-8, in which letters and NULs alternate.
  const std::string_view start = bytes.substr(0, 64);
  const bool is_half_nul =
      start.size() >= 8 && 5 * std::ranges::count(start, '\0') >= 2 * std::ssize(start);
  const bool is_utf32 = bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv);
  if (is_utf32 || (is_half_nul && !start.contains("\0\0\0"sv)) || bytes.starts_with("\xFF\xFE") ||
      bytes.starts_with("\xFE\xFF")) {
    const std::string encoding = is_utf32 ? "UTF-32" : "UTF-16";
    throw ParseError{"the text is not UTF-8, and looks like " + encoding,
                     "Specify its encoding, as in --encoding " + encoding + "."};
  }
  // A tenth of random bytes are control characters.
  constexpr size_t kSampleBytes = 512;
  const auto is_control = [](uint8_t byte) { return byte < '\t' || (byte > '\r' && byte < 0x1B); };
  const std::string_view sample = bytes.substr(0, kSampleBytes);
  if (is_half_nul || (sample.size() == kSampleBytes && !options.any_bytes && !is_utf8(bytes) &&
                      std::ranges::count_if(sample, is_control) > 16)) {
    throw ParseError{"this is a binary file of a format that nnsim does not read",
                     "Save it as CSV, JSON Lines or text."};
  }
}

InputFormat detect_text_format(const std::string& path, std::string_view record,
                               const ReadOptions& options) {
  if (options.format) return *options.format;
  const std::optional<InputFormat> extension_format = FileName(path).format;
  const bool has_column_options = !options.text_columns.empty() || !options.label_column.empty() ||
                                  !options.id_column.empty() || !options.group_column.empty() ||
                                  !options.skipped_columns.empty() || options.separator ||
                                  options.quoting;
  // A leading label means lines, unless a CSV separator directly follows that label.
  const bool has_cells =
      extension_format == InputFormat::kCsv && record.find_first_of(",;") < record.find(' ');
  if (!has_column_options && !has_cells && record.starts_with(options.label_prefix))
    return InputFormat::kLines;
  if (extension_format) return *extension_format;
  if (options.any_bytes && !has_column_options) return InputFormat::kLines;
  if (is_json_object(record)) return InputFormat::kJsonLines;
  if (has_column_options) return InputFormat::kCsv;
  if (has_label_word(record, options.label_prefix)) return InputFormat::kLines;
  return is_table_header(record, options) ? InputFormat::kCsv : InputFormat::kLines;
}

// `format` is the result of detect_text_format.
bool may_hold_numbers(InputFormat format, std::string_view bytes, const ReadOptions& options) {
  if (format == InputFormat::kSparse || format == InputFormat::kNumbers) return true;
  if (expects_kind(options, InputSchema::kText) || !options.text_columns.empty()) return false;
  if (format == InputFormat::kLines)
    return !options.format && !has_label_word(bytes, options.label_prefix);
  return format != InputFormat::kJsonLines;
}

}  // namespace

FormatDetection detect_format(const std::string& path, Lines lines, const ReadOptions& options) {
  if (!options.any_bytes || path != "-") validate_not_binary(lines.bytes, options);
  const std::string_view record = get_first_record(lines.bytes);
  FileSchema file_schema{get_display_name(path), detect_text_format(path, record, options)};
  if (may_hold_numbers(file_schema.format, lines.bytes, options)) {
    const bool expects_sparse = expects_kind(options, InputSchema::kSparse);
    if (!options.format && (expects_sparse || file_schema.format == InputFormat::kLines) &&
        holds_sparse_rows(lines.bytes,
                          expects_sparse && file_schema.format == InputFormat::kLines)) {
      file_schema.format = InputFormat::kSparse;
    }
    if (file_schema.format == InputFormat::kSparse) {
      validate_no_column_options(options);
      return {make_sparse_parser(std::move(file_schema), options)};
    }
    if (std::optional<FormatDetection> table = open_number_table(file_schema, lines, options))
      return std::move(*table);
  }
  require_kind(options, InputSchema::kText);
  if (file_schema.format == InputFormat::kLines) {
    validate_no_column_options(options);
    // A pipe's blank lines need results, so detection does not wait for a line with content.
    return {make_lines_parser(std::move(file_schema), options)};
  }
  if (file_schema.format == InputFormat::kJsonLines)
    return open_json_lines(std::move(file_schema), lines, options);
  return open_table(std::move(file_schema), lines, options);
}

}  // namespace nnsim
