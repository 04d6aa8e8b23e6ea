#include "data/formats/column_sample.h"

#include <set>

#include "data/formats/table_row.h"
#include "data/numbers/cell_number.h"
#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {

ColumnSample sample_table_columns(Lines rows, const FileSchema& file_schema, Arena& arena) {
  ColumnSample sample;
  sample.columns.resize(file_schema.columns.size());
  const Dialect dialect{file_schema.separator, file_schema.quoting, sample.columns.size()};
  for (TableRow row; sample.needs_more_records(); rows.bytes.remove_prefix(row.raw.size())) {
    if (!rows.bytes.empty()) scan_row(rows, dialect, row);
    if (rows.bytes.empty() || row.status == TableRow::kIncomplete) {
      sample.is_complete = rows.is_last || std::ssize(rows.bytes) > kMaxRecordBytes / 4;
      break;
    }
    sample.size_bytes += std::ssize(row.raw);
    if (row.status != TableRow::kValid || row.cells.size() != sample.columns.size() ||
        is_blank(row.cells) || strip_bom(row.raw) == strip_bom(file_schema.header))
      continue;
    for (size_t column = 0; column < row.cells.size(); ++column)
      sample.columns[column].push_back(trim_whitespace(row.cells[column].unescape_value(arena)));
    ++sample.record_count;
  }
  return sample;
}

bool holds_categories(std::span<const std::string_view> values) {
  constexpr size_t kMaxLevels = 50;
  constexpr int64_t kMinMeanRepeats = 3;
  constexpr int64_t kMaxMeanWords = 2;
  std::set<std::string_view> levels;
  int64_t value_count = 0;
  int64_t word_count = 0;
  for (const std::string_view value : values) {
    if (value.empty()) continue;
    ++value_count;
    if (!parse_cell_number(value, DecimalMark::kComma) && levels.insert(value).second)
      word_count += 1 + std::ranges::count(value, ' ');
  }
  return value_count > 0 && levels.size() <= kMaxLevels &&
         kMinMeanRepeats * std::ssize(levels) <= value_count &&
         word_count <= kMaxMeanWords * std::ssize(levels);
}

}  // namespace nnsim
