#include "data/numbers/table_inference.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/formats/table_parser.h"
#include "data/numbers/cell_number.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim {
namespace {

CellCounts count_row(const SampledRow& row, const TableSample& sample) {
  CellCounts counts;
  for (const std::string_view value : row.values) counts.add(value, sample.dialect.separator);
  return counts;
}

// Returns the most common number of cells in a row. The larger number wins a tie.
size_t get_modal_width(const TableSample& sample) {
  std::map<size_t, int> rows;
  std::pair<int, size_t> best;
  for (const SampledRow& row : sample.rows)
    best = std::max(best, {++rows[row.values.size()], row.values.size()});
  return best.second;
}

// Returns the sample in which the most bytes parse as numbers.
const TableSample& find_most_numeric(std::span<const TableSample> samples) {
  std::vector<std::pair<size_t, size_t>> scores;
  for (const TableSample& sample : samples) {
    size_t bytes = 0;
    for (const SampledRow& row : sample.rows) bytes += count_row(row, sample).number_bytes;
    // In a one-column sample, two comma-separated integers would parse as one decimal number.
    const size_t width = get_modal_width(sample);
    scores.emplace_back(width > 1 ? bytes : 0, width);
  }
  return samples[std::ranges::max_element(scores) - scores.begin()];
}

// True for the header 0, 1, 2, 3, ..., which pandas writes for unnamed columns.
bool is_column_numbering(const SampledRow& row) {
  constexpr size_t kMinColumnCount = 4;
  const std::span values = std::span(row.values).subspan(row.values[0].empty() ? 1 : 0);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::to_string(i))
      return i >= kMinColumnCount && i + 1 == values.size() &&
             !parse_cell_number(values[i], DecimalMark::kPoint);
  }
  return values.size() >= kMinColumnCount;
}

// Finds a header whose features are named by numbers, such as wavelengths, by its label column. A
// label value such as "target" is told from a column name because it recurs in later rows.
bool has_label_name(const SampledRow& row, const TableSample& sample, const ReadOptions& options) {
  if (parse_column_number(options.label_column)) return false;
  for (size_t column = 0; column < row.values.size(); ++column) {
    const std::string_view name = row.values[column];
    if (parse_cell_number(name, DecimalMark::kPoint) ||
        get_match_confidence({&name, 1}, ColumnRole::kLabel, options) == kNoMatch)
      continue;
    return std::none_of(
        &row + 1, sample.rows.data() + sample.rows.size(), [&](const SampledRow& later_row) {
          return column < later_row.values.size() && later_row.values[column] == name;
        });
  }
  return false;
}

// Returns null if a data row comes first.
const SampledRow* find_header_row(const TableSample& sample, const ReadOptions& options) {
  const size_t width = get_modal_width(sample);
  std::vector<int> word_counts;
  for (const SampledRow& row : sample.rows) {
    if (row.values.size() == width) word_counts.push_back(count_row(row, sample).word_count);
  }
  std::ranges::sort(word_counts);
  int median_word_count = word_counts[(word_counts.size() - 1) / 2];
  if (word_counts.size() == 1 && options.schema)
    median_word_count = std::min<int>(median_word_count, options.schema->other_columns.size());
  for (const SampledRow& row : sample.rows) {
    // A spreadsheet pads its titles with empty cells.
    const bool is_title =
        row.values.size() != width || 2 * count_filled_cells(row) <= static_cast<int64_t>(width);
    const CellCounts counts = count_row(row, sample);
    if (!is_title && (options.header ||
                      (counts.word_count > median_word_count &&
                       2 * counts.word_count >= static_cast<int>(width) + median_word_count) ||
                      is_column_numbering(row) || has_label_name(row, sample, options))) {
      return &row;
    }
    if (counts.number_count > counts.word_count || (!is_title && counts.number_count > 0)) break;
  }
  return nullptr;
}

HeaderRow find_known_names(std::span<const TableSample> samples,
                           std::span<const std::string> names) {
  for (const TableSample& sample : samples) {
    for (const SampledRow& row : sample.rows) {
      if (row.values.size() < names.size()) continue;
      if (!std::ranges::contains(match_names(names, row.values), -1)) return {&sample, &row};
      if (const CellCounts counts = count_row(row, sample); counts.number_count > counts.word_count)
        break;
    }
  }
  return {};
}

}  // namespace

void CellCounts::add(std::string_view cell, char separator) {
  const std::optional<float> value =
      parse_cell_number(cell, separator == ',' ? DecimalMark::kPoint : DecimalMark::kComma);
  if (!value) {
    ++word_count;
  } else if (!std::isnan(*value)) {
    ++number_count;
    fraction_count += *value == std::floor(*value) ? 0 : 1;
    number_bytes += cell.size();
  }
}

bool SchemaInference::has_numbers() const {
  return std::ranges::any_of(
      columns, [](const CellCounts& column) { return column.number_count > column.word_count; });
}

SchemaInference infer_table_schema(std::span<const TableSample> samples,
                                   const ReadOptions& options) {
  SchemaInference inference;
  if (expects_kind(options, InputSchema::kTable) && !options.schema->columns.empty()) {
    inference.start = find_known_names(samples, options.schema->columns);
    inference.has_header = inference.has_known_names = inference.start.row != nullptr;
  }
  if (!inference.has_known_names) {
    const TableSample& sample = find_most_numeric(samples);
    if (sample.rows.empty()) return inference;
    const SampledRow* names = find_header_row(sample, options);
    inference.has_header = names != nullptr;
    inference.start = {&sample, inference.has_header ? names : sample.rows.data()};
  }
  inference.columns = count_columns(inference.start, inference.has_header);
  return inference;
}

std::vector<CellCounts> count_columns(HeaderRow start, bool has_header) {
  std::vector<CellCounts> columns(start.row->values.size());
  const std::span rows = start.sample->rows;
  for (const SampledRow& row : rows.subspan(start.row - rows.data() + (has_header ? 1 : 0))) {
    if (row.values.size() != columns.size() || (has_header && row.values == start.row->values))
      continue;
    for (size_t i = 0; i < columns.size(); ++i)
      columns[i].add(row.values[i], start.sample->dialect.separator);
  }
  return columns;
}

std::vector<int> match_names(std::span<const std::string> requested,
                             std::span<const std::string_view> names) {
  std::vector<int> indices(requested.size(), -1);
  std::vector<bool> is_matched(names.size());
  // Exact matches go first, because a table may have both x and X.
  for (const bool exact : {true, false}) {
    const auto key = [&](std::string_view name) {
      return exact ? std::string(trim_whitespace(name)) : normalise_column_name(name);
    };
    std::multimap<std::string, int> unmatched;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!is_matched[i]) unmatched.emplace(key(names[i]), i);
    }
    for (size_t i = 0; i < requested.size(); ++i) {
      if (indices[i] >= 0) continue;
      const std::string name = key(requested[i]);
      const auto match = unmatched.lower_bound(name);
      if (match == unmatched.end() || match->first != name) continue;
      is_matched[indices[i] = match->second] = true;
      unmatched.erase(match);
    }
  }
  return indices;
}

}  // namespace nnsim
