#include "data/formats/table_sample.h"

#include <algorithm>

#include "data/strings.h"

namespace nnsim {
namespace {

constexpr size_t kMaxSampledRows = 30;

TableSample sample_rows(Lines lines, Dialect dialect, Arena& arena) {
  TableSample sample{dialect};
  for (TableRow row; sample.rows.size() < kMaxSampledRows;
       lines.bytes.remove_prefix(row.raw.size())) {
    if (!lines.bytes.empty()) scan_row(lines, dialect, row);
    if (lines.bytes.empty() || row.status == TableRow::kIncomplete) {
      sample.is_complete = lines.is_last;
      break;
    }
    if (is_blank(row.cells)) continue;
    SampledRow& sampled = sample.rows.emplace_back(SampledRow{{}, row.raw});
    for (const Cell& cell : row.cells) sampled.values.push_back(cell.unescape_value(arena));
  }
  return sample;
}

}  // namespace

int64_t count_filled_cells(const SampledRow& row) {
  return std::ranges::count_if(row.values,
                               [](auto value) { return !trim_whitespace(value).empty(); });
}

std::optional<char> parse_separator_line(std::string_view line) {
  line = strip_bom(strip_line_end(line));
  return line.size() == 5 && to_lowercase(line).starts_with("sep=") ? std::optional(line.back())
                                                                    : std::nullopt;
}

std::vector<TableSample> sample_each_separator(Lines lines, std::string_view separators,
                                               const ReadOptions& options, Arena& arena) {
  std::vector<TableSample> samples;
  for (const char separator : separators) {
    const Quoting default_quoting = separator == '\t' ? Quoting::kEither : Quoting::kStandard;
    samples.push_back(
        sample_rows(lines, {separator, options.quoting.value_or(default_quoting), 0}, arena));
  }
  return samples;
}

std::vector<TableSample> sample_table(Lines& lines, InputFormat format, const ReadOptions& options,
                                      Arena& arena) {
  std::string separators(kSeparators);
  if (format == InputFormat::kTsv) std::swap(separators[0], separators[1]);
  if (const std::optional<char> declared = parse_separator_line(get_first_line(lines.bytes))) {
    separators = *declared;
    lines.bytes.remove_prefix(get_first_line(lines.bytes).size());
  }
  if (options.separator) separators = *options.separator;
  return sample_each_separator(lines, separators, options, arena);
}

const char* apply_header(HeaderRow header, bool has_header, FileSchema& file_schema) {
  const std::string_view raw = header.row->raw;
  file_schema.separator = header.sample->dialect.separator;
  file_schema.quoting = header.sample->dialect.quoting;
  file_schema.columns.assign(header.row->values.begin(), header.row->values.end());
  file_schema.format = file_schema.separator == '\t' ? InputFormat::kTsv : InputFormat::kCsv;
  if (has_header) file_schema.header = raw;
  file_schema.title_rows = header.row - header.sample->rows.data();
  return has_header ? raw.end() : raw.begin();
}

}  // namespace nnsim
