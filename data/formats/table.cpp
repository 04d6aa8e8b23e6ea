// Text tables: detects the separator and the header, and parses rows.
#include <algorithm>

#include "data/formats/table_parser.h"
#include "data/formats/table_sample.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// True if all text columns are given by number, so that the file needs no header.
bool selects_text_by_number(const ReadOptions& options) {
  return !options.text_columns.empty() && std::ranges::all_of(options.text_columns, [](auto& name) {
    return parse_column_number(name).has_value();
  });
}

// Returns the sample whose separator splits the most rows into the same number of cells, above one.
const TableSample& find_most_regular(std::span<const TableSample> samples) {
  return *std::ranges::max_element(samples, {}, [](const TableSample& sample) {
    const size_t column_count = sample.rows.empty() ? 0 : sample.rows[0].values.size();
    return std::ranges::count_if(sample.rows, [&](const SampledRow& row) {
      return column_count > 1 && row.values.size() == column_count;
    });
  });
}

// True if `row` has several names, and one of them is that of a label or id column.
bool has_label_or_id(const SampledRow& row, const ReadOptions& options) {
  return count_filled_cells(row) > 1 &&
         (get_match_confidence(row.values, ColumnRole::kLabel, options) != kNoMatch ||
          std::ranges::any_of(
              row.values, [](auto name) { return to_lowercase(trim_whitespace(name)) == "id"; }));
}

// Beside another text column, a title column that holds categories is not text by default.
std::vector<size_t> choose_text_columns(const FileSchema& file_schema, const ColumnSample& sample,
                                        const ReadOptions& options) {
  std::vector<size_t> columns = resolve_columns(file_schema, ColumnRole::kText, options);
  if (!get_expected_columns(ColumnRole::kText, options).empty()) return columns;
  const size_t main_column = columns.back();
  std::erase_if(columns, [&](size_t column) {
    return column != main_column && holds_categories(sample.get_values(column));
  });
  return columns;
}

class TextTableParser final : public TableParser {
 public:
  TextTableParser(FileSchema file_schema, const ColumnSample& sample, const ReadOptions& options)
      : TableParser(std::move(file_schema), options),
        text_columns_(choose_text_columns(file_schema_, sample, options)) {
    std::optional<size_t> label;
    if (options.labelled) label = resolve_columns(file_schema_, ColumnRole::kLabel, options)[0];
    set_roles(text_columns_, label, sample);
    if (label && std::ranges::contains(text_columns_, *label)) {
      throw ParseError{"the label's column is also a text column",
                       "Correct --text-column or --label-column."};
    }
    for (const size_t column : text_columns_)
      file_schema_.text_columns.push_back(get_column_name(file_schema_, column));
  }

  void parse(Lines lines, Arena& arena, ParsedRecord& out) override {
    if (!scan(lines, arena, out)) return;
    values_.clear();
    for (const size_t column : text_columns_)
      values_.push_back(row_.cells[column].unescape_value(arena));
    out.text = join_texts(values_, arena);
  }

  std::unique_ptr<RecordParser> fork() const override {
    return std::make_unique<TextTableParser>(*this);
  }

 private:
  std::vector<size_t> text_columns_;
  std::vector<std::string_view> values_;
};

}  // namespace

// A title row that reads "Text" ranks below a wider row. A data cell that reads "Question" is
// rejected because the rows above it have as many filled cells.
HeaderRow find_text_header(std::span<const TableSample> samples, const ReadOptions& options) {
  HeaderRow best;
  std::tuple<bool, bool, MatchConfidence, bool> best_score;
  for (const TableSample& sample : samples) {
    int64_t max_title_cells = 0;
    for (const SampledRow& row : sample.rows) {
      const int64_t cells_above =
          std::exchange(max_title_cells, std::max(max_title_cells, count_filled_cells(row)));
      const MatchConfidence text = get_match_confidence(row.values, ColumnRole::kText, options);
      if (text == kNoMatch) continue;
      const bool is_confirmed = has_label_or_id(row, options);
      if (cells_above >= count_filled_cells(row) && !is_confirmed && text != kCertainMatch)
        continue;
      const bool matches_next_row =
          &row == &sample.rows.back() || (&row)[1].values.size() == row.values.size();
      const std::tuple score =
          is_confirmed ? std::tuple(true, true, kCertainMatch, true)
                       : std::tuple(false, count_filled_cells(row) > 1 && matches_next_row, text,
                                    row.values.size() > 1);
      if (best.row == nullptr || score > best_score ||
          (score == best_score && row.raw.data() < best.row->raw.data())) {
        best = {&sample, &row};
        best_score = score;
      }
    }
  }
  return best;
}

bool is_table_header(std::string_view line, const ReadOptions& options) {
  Arena arena;
  const std::vector<TableSample> samples =
      sample_each_separator({line, true}, kSeparators, options, arena);
  const SampledRow* row = find_text_header(samples, options).row;
  if (row == nullptr && !get_expected_columns(ColumnRole::kText, options).empty() &&
      options.schema) {
    // A table that lacks the model's columns is still a table.
    ReadOptions without_model = options;
    without_model.schema = nullptr;
    return is_table_header(line, without_model);
  }
  if (row == nullptr) return parse_separator_line(line).has_value();
  // Prose may have the word "text" between commas, but it has spaces and no other column name.
  return has_label_or_id(*row, options) || has_label_or_id(*row, {}) ||
         get_expected_columns(ColumnRole::kText, options).size() > 1 ||
         (row->values.size() > 1 && !line.contains(' '));
}

FormatDetection open_table(FileSchema file_schema, Lines lines, const ReadOptions& options) {
  const char* const file_start = lines.bytes.data();
  Arena arena;
  const std::vector<TableSample> samples = sample_table(lines, file_schema.format, options, arena);
  const TableSample& regular = find_most_regular(samples);
  if (regular.rows.empty()) {
    if (!lines.is_last) return {};
    return {make_lines_parser(std::move(file_schema), options),
            static_cast<size_t>(lines.bytes.end() - file_start)};
  }
  HeaderRow header = {&regular, regular.rows.data()};
  bool has_header = true;
  if (selects_text_by_number(options)) {
    const std::vector<std::string_view>& values = header.row->values;
    const size_t column = *parse_column_number(options.text_columns[0]);
    const MatchConfidence text =
        column < values.size() ? get_match_confidence({&values[column], 1}, ColumnRole::kText, {})
                               : kNoMatch;
    has_header = options.header || text >= kLikelyMatch ||
                 (get_match_confidence(values, ColumnRole::kText, {}) != kNoMatch &&
                  has_label_or_id(*header.row, {}));
  } else if (const HeaderRow found = find_text_header(samples, options); found.row != nullptr) {
    header = found;
  } else if (!regular.is_complete) {
    return {};
  } else {
    ParseError error =
        make_missing_column_error(header.row->values, ColumnRole::kText, options, "column");
    if (!options.schema || options.schema->text_columns.empty())
      error.hint +=
          " If this first row is not a header, give their numbers, as in --label-column 1 "
          "--text-column "
          "2. For a table of numbers, give --input-format numbers.";
    throw ParseError(error);
  }
  lines.bytes = {apply_header(header, has_header, file_schema), lines.bytes.end()};
  // Without labels, a pipe's first row gets its result at once.
  const ColumnSample sample =
      options.labelled ? sample_table_columns(lines, file_schema, arena) : ColumnSample();
  if (!sample.is_complete) return {};
  return {std::make_unique<TextTableParser>(std::move(file_schema), sample, options),
          static_cast<size_t>(lines.bytes.data() - file_start)};
}

}  // namespace nnsim
