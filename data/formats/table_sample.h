// The first rows of a table, split at each candidate separator.
#pragma once

#include <span>
#include <vector>

#include "data/formats/table_row.h"

namespace nnsim {

constexpr std::string_view kSeparators = ",\t;|";

struct SampledRow {
  std::vector<std::string_view> values;
  std::string_view raw;
};

// The non-blank rows under one dialect.
struct TableSample {
  Dialect dialect;
  std::vector<SampledRow> rows = {};
  bool is_complete = true;  // true if more input would add no row
};

// A table's header, or its first row if it has no header.
struct HeaderRow {
  const TableSample* sample = nullptr;
  const SampledRow* row = nullptr;
};

int64_t count_filled_cells(const SampledRow& row);

// Returns the separator if `line` is Excel's "sep=;" declaration.
std::optional<char> parse_separator_line(std::string_view line);

std::vector<TableSample> sample_each_separator(Lines lines, std::string_view separators,
                                               const ReadOptions& options, Arena& arena);
// Samples each separator that the options and the file allow. Removes a "sep=" line from `lines`.
std::vector<TableSample> sample_table(Lines& lines, InputFormat format, const ReadOptions& options,
                                      Arena& arena);

// Returns the row that best matches the header of a text table. Its `row` is null if none does.
HeaderRow find_text_header(std::span<const TableSample> samples, const ReadOptions& options);

// Stores the dialect and the columns in file_schema, and returns the start of the first record.
const char* apply_header(HeaderRow header, bool has_header, FileSchema& file_schema);

}  // namespace nnsim
