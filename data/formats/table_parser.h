// The row parsing that text tables and numeric tables share.
#pragma once

#include <optional>

#include "data/formats/column_sample.h"
#include "data/formats/columns.h"
#include "data/formats/label_parser.h"
#include "data/formats/table_row.h"

namespace nnsim {

// Returns the index of a column that is given as a number from 1, or nothing for a name.
std::optional<size_t> parse_column_number(std::string_view name);
// Returns the column's name in the header, or its number if there is no header.
std::string get_column_name(const FileSchema& file_schema, size_t column);
// Like find_columns, but also accepts numbers. Throws ParseError if a column is missing.
std::vector<size_t> resolve_columns(const FileSchema& file_schema, ColumnRole role,
                                    const ReadOptions& options);

class TableParser : public RecordParser {
 public:
  TableParser(FileSchema file_schema, const ReadOptions& options)
      : RecordParser(std::move(file_schema)), options_(options), label_parser_(options) {}

  std::string get_label_hint() const override;

 protected:
  // `inputs` are the columns that hold text or features.
  void set_roles(std::span<const size_t> inputs, std::optional<size_t> label,
                 const ColumnSample& sample);
  // Fills row_, and all of `out` except its text and numbers. Returns false if the row is no
  // document.
  bool scan(Lines lines, Arena& arena, ParsedRecord& out);
  // Stores `cell` in `out` if `column` has a role other than text or features.
  void read_metadata_cell(size_t column, std::string_view value, Arena& arena,
                          ParsedRecord& out) const;

  TableRow row_;

 private:
  bool repeats_header() const;

  const ReadOptions& options_;
  size_t content_column_ = 0;
  size_t max_name_bytes_ =
      std::string_view("sep=;").size();  // the longest cell that a header can have
  std::optional<size_t> label_column_;
  std::optional<size_t> id_column_;
  std::optional<size_t> group_column_;
  LabelParser label_parser_;
};

}  // namespace nnsim
