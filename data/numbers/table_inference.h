// Infers the schema of a possibly numeric table from its first rows.
#pragma once

#include "data/formats/table_sample.h"

namespace nnsim {

// The numbers of numeric and non-numeric cells in a row or column.
struct CellCounts {
  int number_count = 0;
  int fraction_count = 0;  // numeric cells that are not integers
  int word_count = 0;
  size_t number_bytes = 0;

  // Accepts a decimal comma with any separator but ',', so that the parser's error can name the
  // cell.
  void add(std::string_view cell, char separator);
  bool is_numeric() const { return number_count >= word_count; }
};

struct SchemaInference {
  HeaderRow start;  // start.row is null if there are no rows
  bool has_header = false;
  bool has_known_names = false;          // true if the header has all of the model's columns
  std::vector<CellCounts> columns = {};  // counts of the data rows

  bool has_numbers() const;
};

// Chooses the separator and the header.
SchemaInference infer_table_schema(std::span<const TableSample> samples,
                                   const ReadOptions& options);

// Counts the cells of each column, from start.row on, or after it if it is a header.
std::vector<CellCounts> count_columns(HeaderRow start, bool has_header);

// Returns the index in `names` of each requested name, or -1. Duplicate names match in order.
std::vector<int> match_names(std::span<const std::string> requested,
                             std::span<const std::string_view> names);

struct TableRoles {
  std::vector<int> features;  // column indices, in the order of the schema's features
  std::optional<size_t> label;
  std::shared_ptr<const InputSchema> schema;
};

// True if more of the candidate feature columns hold numbers than words.
bool is_mostly_numbers(const FileSchema& file_schema, const SchemaInference& inference,
                       const ReadOptions& options);
// Matches the columns to options.schema, or derives a new schema if that is null. Throws
// ParseError.
TableRoles assign_roles(const FileSchema& file_schema, const SchemaInference& inference,
                        const ReadOptions& options);

}  // namespace nnsim
