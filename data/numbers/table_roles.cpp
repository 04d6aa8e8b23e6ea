// Assigns the columns of a numeric table to the features and the label.
#include <fmt/format.h>

#include <algorithm>

#include "data/formats/table_parser.h"
#include "data/numbers/schemas.h"
#include "data/numbers/table_inference.h"
#include "data/strings.h"

namespace nnsim {
namespace {

class RoleFinder {
 public:
  RoleFinder(const FileSchema& file_schema, const SchemaInference& inference,
             const ReadOptions& options)
      : file_schema_(file_schema),
        inference_(inference),
        options_(options),
        names_(inference.start.row->values),
        is_unassigned_(names_.size(), true) {
    for (size_t column = 0; column < names_.size() && inference.has_header; ++column) {
      const std::string name = normalise_column_name(names_[column]);
      const CellCounts& counts = inference.columns[column];
      const bool is_index = column == 0 && (name.empty() || name == "unnamed: 0");
      // A separator at the end of each line leaves an unnamed, empty column.
      const bool is_trailing = name.empty() && counts.number_count + counts.word_count == 0;
      is_unassigned_[column] = name != "id" && !is_index && !is_trailing;
    }
  }

  bool is_mostly_numbers() const {
    int balance = 0;
    for (const size_t column : get_unassigned_columns()) {
      const CellCounts& counts = inference_.columns[column];
      const bool is_label =
          options_.label_column.empty() || !parse_column_number(options_.label_column)
              ? inference_.has_header &&
                    get_match_confidence({&names_[column], 1}, ColumnRole::kLabel, options_) !=
                        kNoMatch
              : parse_column_number(options_.label_column) == column;
      if (!is_label && counts.number_count + counts.word_count > 0)
        balance += counts.is_numeric() ? 1 : -1;
    }
    return balance > 0;
  }

  TableRoles derive_schema() {
    assign_requested_columns();
    const size_t label = infer_label();
    is_unassigned_[label] = false;
    TableRoles roles{.label = label};
    InputSchema schema{.kind = InputSchema::kTable, .label_column = static_cast<int>(label)};
    std::vector<std::string> non_numeric;
    for (size_t column = 0; column < names_.size(); ++column) {
      (is_unassigned_[column] ? roles.features : schema.other_columns)
          .push_back(static_cast<int>(column));
      if (!is_unassigned_[column]) continue;
      if (inference_.has_header) schema.columns.push_back(get_column_name(file_schema_, column));
      if (!inference_.columns[column].is_numeric())
        non_numeric.push_back(get_column_name(file_schema_, column));
    }
    if (!non_numeric.empty()) {
      throw ParseError{
          fmt::format("beside the label in {}, these columns do not hold numbers: {}",
                      quote_excerpt(get_column_name(file_schema_, label)),
                      join_names(Views(non_numeric.begin(), non_numeric.end()))),
          "Exclude each with --skip-column, or select one with --label-column or --text-column."};
    }
    if (roles.features.empty())
      throw ParseError{"no column of numbers is left beside the label",
                       "Check the separator and --skip-column."};
    schema.shape = get_row_shape(std::ssize(roles.features), options_);
    roles.schema = std::make_shared<InputSchema>(std::move(schema));
    return roles;
  }

  TableRoles match_schema(const InputSchema& schema) {
    TableRoles roles{.schema = options_.schema};
    const bool by_name = inference_.has_header && !schema.columns.empty();
    if (by_name) roles.features = find_features_by_name(schema);
    const std::vector<bool> was_unassigned = is_unassigned_;
    assign_requested_columns();
    if (!by_name) roles.features = find_features_by_position(schema, was_unassigned);
    if (!options_.labelled) return roles;
    const bool has_training_layout = names_.size() == get_training_width(schema) &&
                                     roles.features == get_training_indices(schema, true) &&
                                     schema.label_column >= 0;
    for (const int column : roles.features) is_unassigned_[column] = false;
    if (!requested_label_ && has_training_layout && is_unassigned_[schema.label_column]) {
      roles.label = schema.label_column;
    } else if (const std::vector<size_t> remaining = get_unassigned_columns();
               !requested_label_ && remaining.size() == 1 && by_name) {
      roles.label = remaining[0];
    } else {
      roles.label = infer_label();
    }
    if (std::ranges::contains(roles.features, *roles.label))
      throw ParseError{"the label's column is one of the model's features",
                       "Correct --label-column."};
    return roles;
  }

 private:
  using Views = std::vector<std::string_view>;

  std::vector<size_t> get_unassigned_columns() const {
    std::vector<size_t> columns;
    for (size_t column = 0; column < is_unassigned_.size(); ++column) {
      if (is_unassigned_[column]) columns.push_back(column);
    }
    return columns;
  }

  // Assigns the columns that the options name. Only the first file must have every skipped column.
  void assign_requested_columns() {
    if (!options_.id_column.empty())
      is_unassigned_[resolve_columns(file_schema_, ColumnRole::kId, options_)[0]] = false;
    if (!options_.group_column.empty())
      is_unassigned_[resolve_columns(file_schema_, ColumnRole::kGroup, options_)[0]] = false;
    for (const std::string& name : options_.skipped_columns) {
      std::optional<size_t> column = parse_column_number(name);
      if (column >= names_.size()) column.reset();
      if (const int named_index = match_names({&name, 1}, names_)[0];
          !column && inference_.has_header && named_index >= 0)
        column = named_index;
      if (column) {
        is_unassigned_[*column] = false;
      } else if (!options_.schema) {
        throw ParseError{
            fmt::format("no column {} among {}", quote_excerpt(name), join_names(names_)),
            "Correct --skip-column."};
      }
    }
    const std::optional<size_t> number = parse_column_number(options_.label_column);
    const bool is_named =
        !options_.label_column.empty() ||
        (inference_.has_header && !get_expected_columns(ColumnRole::kLabel, options_).empty());
    if (is_named && (options_.labelled || (number && *number < names_.size()))) {
      requested_label_ = resolve_columns(file_schema_, ColumnRole::kLabel, options_)[0];
      is_unassigned_[*requested_label_] = false;
    }
  }

  size_t infer_label() const {
    if (requested_label_) return *requested_label_;
    Views candidate_names(names_.size());
    std::vector<size_t> non_numeric;
    std::optional<size_t> y;
    bool has_x = false;
    const std::vector<size_t> columns = get_unassigned_columns();
    for (const size_t column : columns) {
      if (inference_.has_header) candidate_names[column] = names_[column];
      const std::string name = normalise_column_name(candidate_names[column]);
      if (name == "y") y = column;
      has_x |= name == "x";
      if (!inference_.columns[column].is_numeric()) non_numeric.push_back(column);
    }
    // Beside "x", a column "y" of numbers is a coordinate unless it comes last.
    if (y && has_x && *y != columns.back() && inference_.columns[*y].is_numeric()) y.reset();
    const std::vector<size_t> named = find_columns(candidate_names, ColumnRole::kLabel, options_);
    if (!named.empty() && y &&
        get_match_confidence(candidate_names, ColumnRole::kLabel, options_) < kCertainMatch) {
      throw ParseError{fmt::format("both {} and {} could be the label",
                                   quote_excerpt(names_[named[0]]), quote_excerpt(names_[*y])),
                       "Choose with --label-column."};
    }
    if (!named.empty()) return named[0];
    if (y) return *y;
    // Elsewhere, the only column of words is as likely to be a feature.
    if (non_numeric.size() == 1 && !holds_prose(non_numeric[0]) &&
        (non_numeric[0] == columns.back() ||
         (!inference_.has_header && non_numeric[0] == columns.front())))
      return non_numeric[0];
    throw ParseError{
        inference_.has_header
            ? "no label column among " + join_names(names_)
            : fmt::format(
                  "the table has no header, and none of its {} columns is clearly the label",
                  names_.size()),
        inference_.has_header
            ? "Specify it with --label-column. For a table of text, specify the text with "
              "--text-column."
            : "Give its number with --label-column, and that of any text with --text-column."};
  }

  // True if most cells of `column` are distinct and have several words.
  bool holds_prose(size_t column) const {
    Views cells;
    for (const SampledRow& row : inference_.start.sample->rows) {
      if (column < row.values.size() && trim_whitespace(row.values[column]).contains(' '))
        cells.push_back(row.values[column]);
    }
    std::ranges::sort(cells);
    const auto distinct = std::unique(cells.begin(), cells.end()) - cells.begin();
    return distinct > 2 && 4 * distinct > 3 * inference_.columns[column].word_count;
  }

  std::vector<int> find_features_by_name(const InputSchema& schema) const {
    std::vector<int> indices = match_names(schema.columns, names_);
    Views missing;
    for (size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < 0) missing.emplace_back(schema.columns[i]);
    }
    if (missing.empty()) return indices;
    throw ParseError{
        fmt::format("{} columns that are not here: {}", options_.schema_origin,
                    join_names(missing)),
        "Add or rename them; they may be in any order. The header has " + join_names(names_) + "."};
  }

  static size_t get_training_width(const InputSchema& schema) {
    return schema.shape.size() + schema.other_columns.size();
  }

  static std::vector<int> get_training_indices(const InputSchema& schema, bool with_label) {
    std::vector<int> indices;
    for (int column = 0; std::ssize(indices) < schema.shape.size(); ++column) {
      if (std::ranges::binary_search(schema.other_columns, column)) continue;
      indices.push_back(!with_label && column > schema.label_column ? column - 1 : column);
    }
    return indices;
  }

  // Uses the training layout, with or without the label column, or else all unassigned columns.
  std::vector<int> find_features_by_position(const InputSchema& schema,
                                             const std::vector<bool>& was_unassigned) const {
    const bool with_label = names_.size() == get_training_width(schema);
    if (with_label || names_.size() + 1 == get_training_width(schema)) {
      std::vector<int> indices = get_training_indices(schema, with_label);
      if (std::ranges::all_of(indices, [&](size_t column) {
            return column < is_unassigned_.size() &&
                   is_unassigned_[column] == was_unassigned[column];
          }))
        return indices;
    }
    const std::vector<size_t> columns = get_unassigned_columns();
    if (std::ssize(columns) == schema.shape.size()) return {columns.begin(), columns.end()};
    throw ParseError{
        fmt::format("the table has {} columns, and {} {} numbers from a table of {}", names_.size(),
                    options_.schema_origin, schema.shape.size(), get_training_width(schema)),
        "Give it the same columns, with or without the label. --skip-column excludes one."};
  }

  const FileSchema& file_schema_;
  const SchemaInference& inference_;
  const ReadOptions& options_;
  const Views& names_;
  std::vector<bool> is_unassigned_;  // true for each column that has no role yet
  std::optional<size_t> requested_label_;
};

}  // namespace

bool is_mostly_numbers(const FileSchema& file_schema, const SchemaInference& inference,
                       const ReadOptions& options) {
  return RoleFinder(file_schema, inference, options).is_mostly_numbers();
}

TableRoles assign_roles(const FileSchema& file_schema, const SchemaInference& inference,
                        const ReadOptions& options) {
  RoleFinder finder(file_schema, inference, options);
  return options.schema ? finder.match_schema(*options.schema) : finder.derive_schema();
}

}  // namespace nnsim
