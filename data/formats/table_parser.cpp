#include "data/formats/table_parser.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "data/formats/table_sample.h"
#include "data/strings.h"

namespace nnsim {
namespace {

ParseError make_quoting_error(TableRow::Status status) {
  if (status == TableRow::kAmbiguous) {
    return {
        "these lines could be one row with a quoted line break, or several rows with quotes in "
        "their text",
        "Choose with --quoting standard or --quoting none."};
  }
  return {
      status == TableRow::kUnclosedQuote ? "a quote is opened and never closed"
                                         : "a quoted field has text after its closing quote",
      R"(Write each quote in a quoted field twice, or use --quoting backslash for \", or --quoting none.)"};
}

}  // namespace

std::optional<size_t> parse_column_number(std::string_view name) {
  const size_t number = parse_integer<size_t>(name).value_or(0);
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

std::string get_column_name(const FileSchema& file_schema, size_t column) {
  return file_schema.header.empty() ? std::to_string(column + 1)
                                    : std::string(trim_whitespace(file_schema.columns[column]));
}

std::vector<size_t> resolve_columns(const FileSchema& file_schema, ColumnRole role,
                                    const ReadOptions& options) {
  const std::vector<std::string_view> names(file_schema.columns.begin(), file_schema.columns.end());
  const std::vector<std::string_view> requested = get_requested_columns(role, options);
  std::vector<size_t> columns;
  for (const std::string_view name : requested) {
    const std::optional<size_t> number = parse_column_number(name);
    if (number && *number < names.size()) columns.push_back(*number);
  }
  if (!columns.empty() && columns.size() == requested.size()) return columns;
  columns.clear();
  if (!file_schema.header.empty()) columns = find_columns(names, role, options);
  if (columns.empty()) throw make_missing_column_error(names, role, options, "column");
  return columns;
}

std::string TableParser::get_label_hint() const {
  return "The column " + quote_excerpt(file_schema_.label_column) +
         " is empty; specify another with --label-column.";
}

void TableParser::set_roles(std::span<const size_t> inputs, std::optional<size_t> label,
                            const ColumnSample& sample) {
  content_column_ = inputs[0];
  for (const std::string& name : file_schema_.columns)
    max_name_bytes_ = std::max(max_name_bytes_, name.size());
  label_column_ = label;
  if (label) file_schema_.label_column = get_column_name(file_schema_, *label);
  label_parser_ = LabelParser(options_, sample.get_values(label));
  if (!options_.id_column.empty())
    id_column_ = resolve_columns(file_schema_, ColumnRole::kId, options_)[0];
  file_schema_.has_ids = id_column_.has_value();
  if (!options_.group_column.empty()) {
    group_column_ = resolve_columns(file_schema_, ColumnRole::kGroup, options_)[0];
    file_schema_.group_column = get_column_name(file_schema_, *group_column_);
  }
  std::vector<bool> is_input(file_schema_.columns.size());
  for (const size_t column : inputs) is_input[column] = true;
  for (size_t column = 0; column < is_input.size(); ++column) {
    if (!is_input[column] && column != label && column != group_column_)
      file_schema_.unused_columns.push_back(get_column_name(file_schema_, column));
  }
}

bool TableParser::scan(Lines lines, Arena& arena, ParsedRecord& out) {
  scan_row(lines, {file_schema_.separator, file_schema_.quoting, file_schema_.columns.size()},
           row_);
  out.record.raw = row_.raw;
  if (row_.status == TableRow::kIncomplete) {
    out.kind = ParsedRecord::kIncomplete;
    return false;
  }
  if (row_.status != TableRow::kValid) throw make_quoting_error(row_.status);
  const std::vector<Cell>& cells = row_.cells;
  if (is_blank(cells)) {
    out.kind = cells.size() == 1 && file_schema_.columns.size() > 1 ? ParsedRecord::kNoRecord
                                                                    : ParsedRecord::kEmpty;
    return false;
  }
  if (!file_schema_.header.empty() && repeats_header()) {
    out.kind = ParsedRecord::kHeader;
    return false;
  }
  if (cells.size() != file_schema_.columns.size()) {
    throw ParseError{fmt::format("the row has {} field{}, and the {} has {}", cells.size(),
                                 cells.size() == 1 ? "" : "s",
                                 file_schema_.header.empty() ? "first row" : "header",
                                 file_schema_.columns.size()),
                     "Quote each field that holds the separator or a line break."};
  }

  for (const std::optional<size_t> column : {id_column_, group_column_, label_column_}) {
    if (column) read_metadata_cell(*column, cells[*column].unescape_value(arena), arena, out);
  }
  return true;
}

void TableParser::read_metadata_cell(size_t column, std::string_view value, Arena& arena,
                                     ParsedRecord& out) const {
  if (column == id_column_) out.record.id = value;
  if (column == group_column_) out.group = hash_group(value);
  if (column == label_column_ && out.labels.empty())
    label_parser_.parse_cell(value, arena, out.labels);
}

// In a one-column table, only a BOM distinguishes a repeated header from a text.
bool TableParser::repeats_header() const {
  const std::vector<std::string>& names = file_schema_.columns;
  // Most rows are rejected by the length of their text alone.
  if (row_.cells.size() == names.size() &&
      trim_whitespace(row_.cells[content_column_].raw).size() > max_name_bytes_)
    return false;
  if (parse_separator_line(row_.raw)) return true;
  if (row_.cells.size() != names.size()) return false;
  if (names.size() == 1 && !row_.raw.starts_with(kByteOrderMark)) return false;
  const auto is_named = [](const Cell& cell, const std::string& name) {
    return trim_whitespace(cell.raw).size() == trim_whitespace(name).size() &&
           to_lowercase(trim_whitespace(cell.raw)) == to_lowercase(trim_whitespace(name));
  };
  if (std::ranges::equal(row_.cells, names, is_named)) return true;
  const auto in_header = [&](const Cell& cell) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return is_named(cell, name); });
  };
  const auto in_row = [&](const std::string& name) {
    return std::ranges::any_of(row_.cells, [&](const Cell& cell) { return is_named(cell, name); });
  };
  if (!in_row(names[content_column_]) || !std::ranges::all_of(names, in_row) ||
      !std::ranges::all_of(row_.cells, in_header))
    return false;
  // This is not a ParseError, because --skip-bad would misread all rows after this one.
  throw InputError({file_schema_.name},
                   "a second header has the columns in another order: " +
                       quote_excerpt(strip_line_end(row_.raw)),
                   "Pass the files that were concatenated as separate inputs.");
}

}  // namespace nnsim
