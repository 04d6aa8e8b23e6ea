// Tables whose rows are numeric features.

#include <algorithm>

#include "data/formats/table_parser.h"
#include "data/numbers/decimal.h"
#include "data/numbers/schemas.h"
#include "data/numbers/table_inference.h"

#include "data/numbers/cell_number.h"
#include "data/strings.h"

namespace nnsim {
namespace {

class NumberTableParser final : public TableParser {
 public:
  NumberTableParser(FileSchema file_schema, const TableRoles& roles, const ColumnSample& sample,
                    const ReadOptions& options)
      : TableParser(std::move(file_schema), options),
        feature_indices_(file_schema_.columns.size(), kNoFeature) {
    set_roles(std::vector<size_t>(std::from_range, roles.features), roles.label, sample);
    file_schema_.schema = roles.schema;
    std::vector<std::span<const std::string_view>> values;
    for (size_t feature = 0; feature < roles.features.size(); ++feature) {
      feature_indices_[roles.features[feature]] = static_cast<int>(feature);
      values.push_back(sample.get_values(roles.features[feature]));
    }
    decimal_mark_ = detect_decimal_mark(file_schema_.separator, values, options);
    header_ = strip_bom(strip_line_end(file_schema_.header));
  }

  void parse(Lines lines, Arena& arena, ParsedRecord& out) override {
    const std::span<float> values = arena.allocate_values<float>(file_schema_.schema->shape.size());
    out.record.raw = get_first_line(lines.bytes);
    if (!read_plain_row(strip_line_end(out.record.raw), values, arena, out)) {
      out.labels.clear();
      out.record.id = {};
      if (!scan(lines, arena, out)) return;
      for (size_t column = 0; column < feature_indices_.size(); ++column) {
        if (feature_indices_[column] != kNoFeature)
          values[feature_indices_[column]] =
              parse_feature(column, row_.cells[column].unescape_value(arena));
      }
    }
    out.text = strip_bom(strip_line_end(out.record.raw));
    out.numbers = {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  }

  std::unique_ptr<RecordParser> fork() const override {
    return std::make_unique<NumberTableParser>(*this);
  }

 private:
  static constexpr int kNoFeature = -1;

  // Fast path for a row without quotes or missing values, several times as fast as scan().
  bool read_plain_row(std::string_view row, std::span<float> values, Arena& arena,
                      ParsedRecord& out) const {
    if (decimal_mark_ != DecimalMark::kPoint && row.contains('.')) return false;
    if (row == header_ || row.starts_with(kByteOrderMark) || row.contains('"')) return false;
    const char separator = file_schema_.separator;
    const char* cursor = row.begin();
    for (size_t column = 0;; ++column, ++cursor) {
      if (feature_indices_[column] == kNoFeature) {
        const char* start = std::exchange(cursor, std::find(cursor, row.end(), separator));
        read_metadata_cell(column, {start, cursor}, arena, out);
      } else {
        float& value = values[feature_indices_[column]];
        cursor = read_decimal(cursor, row.end(), value);
        if (cursor == nullptr || std::isinf(value)) return false;
      }
      if (column + 1 == feature_indices_.size()) return cursor == row.end();
      if (cursor == row.end() || *cursor != separator) return false;
    }
  }

  float parse_feature(size_t column, std::string_view cell) const {
    const std::optional<float> value = parse_cell_number(cell, decimal_mark_);
    if (value && !std::isinf(*value)) return *value;
    throw make_number_error(cell, decimal_mark_, get_column_name(file_schema_, column));
  }

  DecimalMark decimal_mark_;
  std::vector<int> feature_indices_;  // each column's index in the feature row
  std::string header_;
};

// Adds a sample with space as the separator, as numpy.savetxt writes, unless it has empty cells.
void add_spaced_sample(Lines lines, const ReadOptions& options, Arena& arena,
                       std::vector<TableSample>& samples) {
  if (samples.size() == 1) return;
  TableSample spaced = sample_each_separator(lines, " ", options, arena)[0];
  const auto is_plain = [](const SampledRow& row) {
    return count_filled_cells(row) == std::ssize(row.values) &&
           row.raw.find_first_of(kSeparators) == std::string_view::npos;
  };
  if (std::ranges::all_of(spaced.rows, is_plain)) samples.push_back(std::move(spaced));
}

// A column with a low-ranking text name, such as "title", is not text if it holds only numbers, or
// if `sample` shows that it holds categories.
bool has_text_column(std::span<const TableSample> samples, const ColumnSample& sample,
                     const ReadOptions& options) {
  const HeaderRow header = find_text_header(samples, options);
  if (header.row == nullptr) return false;
  const std::vector<CellCounts> columns = count_columns(header, true);
  int feature_count = 0;
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::span name(&header.row->values[column], 1);
    const bool holds_numbers = columns[column].number_count > 0 && columns[column].word_count == 0;
    const MatchConfidence text = get_match_confidence(name, ColumnRole::kText, options);
    if (text == kCertainMatch ||
        (text != kNoMatch && !holds_numbers && !holds_categories(sample.get_values(column))))
      return true;
    const bool is_feature = text == kNoMatch && normalise_column_name(name[0]) != "id" &&
                            !name[0].empty() &&
                            get_match_confidence(name, ColumnRole::kLabel, options) == kNoMatch;
    feature_count += holds_numbers && is_feature ? 1 : 0;
  }
  return feature_count == 0;
}

}  // namespace

std::optional<FormatDetection> open_number_table(FileSchema file_schema, Lines lines,
                                                 const ReadOptions& options) {
  const char* const file_start = lines.bytes.data();
  const bool is_expected = expects_kind(options, InputSchema::kTable);
  const bool is_forced = options.format == InputFormat::kNumbers ||
                         (file_schema.format != InputFormat::kLines &&
                          (!options.skipped_columns.empty() || options.image_size));
  if (is_forced) require_kind(options, InputSchema::kTable);
  Arena arena;
  std::vector<TableSample> samples = sample_table(lines, file_schema.format, options, arena);
  add_spaced_sample(lines, options, arena, samples);
  // With a model, a pipe's first row gets its result at once. Without one, the inferred schema must
  // not depend on how much input has arrived.
  const bool needs_more_rows =
      !samples[0].is_complete && std::ssize(lines.bytes) < kMaxRecordBytes / 4;
  if (!options.schema && needs_more_rows) return FormatDetection{};
  const SchemaInference inference = infer_table_schema(samples, options);
  if (is_expected && !inference.has_known_names && !inference.has_numbers() && needs_more_rows)
    return FormatDetection{};
  if (inference.start.row == nullptr) {
    if (!is_forced && !is_expected) return {};
    return FormatDetection{make_lines_parser(std::move(file_schema), options),
                           static_cast<size_t>(lines.bytes.end() - file_start)};
  }
  lines.bytes = {apply_header(inference.start, inference.has_header, file_schema),
                 lines.bytes.end()};
  const bool is_certain = is_forced || inference.has_known_names;
  if (!is_certain &&
      !(is_expected ? inference.has_numbers() : is_mostly_numbers(file_schema, inference, options)))
    return {};
  const ColumnSample sample = sample_table_columns(lines, file_schema, arena);
  if (options.labelled && !sample.is_complete) return FormatDetection{};
  if (!is_certain && has_text_column(samples, sample, options)) return {};
  require_kind(options, InputSchema::kTable);
  const TableRoles roles = assign_roles(file_schema, inference, options);
  return FormatDetection{
      std::make_unique<NumberTableParser>(std::move(file_schema), roles, sample, options),
      static_cast<size_t>(lines.bytes.data() - file_start)};
}

}  // namespace nnsim
