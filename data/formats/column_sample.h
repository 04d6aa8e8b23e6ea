// The values in the first records of a table or of JSON Lines, from which the columns' kinds and
// notations are inferred.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/formats/parser.h"

namespace nnsim {

struct ColumnSample {
  // The sample has a fixed extent, so it does not depend on how much of a pipe has arrived.
  bool needs_more_records() const {
    constexpr int64_t kMinRecords = 30;
    constexpr int64_t kMaxRecords = 1000;
    constexpr int64_t kMaxBytes = 512 << 10;
    return record_count < kMaxRecords &&
           size_bytes < (record_count < kMinRecords ? 16 : 1) * kMaxBytes;
  }
  // Returns no values for a column that the sample lacks.
  std::span<const std::string_view> get_values(std::optional<size_t> column) const {
    return column && *column < columns.size() ? columns[*column]
                                              : std::span<const std::string_view>();
  }

  std::vector<std::vector<std::string_view>> columns;  // each with a value for every record
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  bool is_complete = true;  // false if more input would extend it
};

// `rows` follow the header of the table that file_schema describes.
ColumnSample sample_table_columns(Lines rows, const FileSchema& file_schema, Arena& arena);

// True if the values are numbers or a few short strings that repeat, and so are not text.
bool holds_categories(std::span<const std::string_view> values);

}  // namespace nnsim
