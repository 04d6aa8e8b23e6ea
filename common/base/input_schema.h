// The kind and layout of a corpus's documents, and so of a model's input.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/image_shape.h"

namespace nnsim {

// An entry of a sparse numeric row. A row's entries are in ascending order of index.
struct IndexedValue {
  uint32_t index;
  float value;
};

struct InputSchema {
  enum Kind { kText, kTable, kImages, kSparse };
  // The kinds' names in model files and `info --json`, and their descriptions in error messages.
  static constexpr std::string_view kNames[] = {"text", "table", "images", "sparse"};
  static constexpr std::string_view kNouns[] = {"text", "a table of numbers", "images",
                                                "sparse rows of numbers"};
  static constexpr int kMaxDenseFeatures = 1 << 20;

  Kind kind = kText;
  // The shape of a dense row. Sparse rows have one only if they are converted to dense rows.
  ImageShape shape = {};
  bool is_uint8 = false;  // the element type of a dense row; otherwise float
  // For a table: the numeric columns' names, if it has a header, and the other columns' indices.
  std::vector<std::string> columns = {};
  std::vector<int> other_columns = {};
  int label_column = -1;
  // The names of the columns or JSON fields that held the text and the label in training, if any.
  std::vector<std::string> text_columns = {};
  std::string label_name = {};
  // Without text_columns, whether a table's title column is read as well as its body column.
  bool joins_title_column = false;

  bool is_dense() const { return shape.size() > 0; }
  int64_t get_row_bytes() const { return int64_t{shape.size()} * (is_uint8 ? 1 : 4); }
};

}  // namespace nnsim
