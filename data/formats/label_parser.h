// Splits a cell or field into labels.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/record_batch.h"

namespace nnsim {

class LabelParser {
 public:
  using Labels = std::vector<std::string_view>;

  // If most of sampled_cells are lists of 0 and 1 of one length, every cell is an indicator list.
  // `options` must outlive the parser.
  explicit LabelParser(const ReadOptions& options,
                       std::span<const std::string_view> sampled_cells = {});

  // Sets `labels`, which is empty, from a table's cell. Throws ParseError.
  void parse_cell(std::string_view cell, Arena& arena, Labels& labels) const;
  // The same in two steps. The first appends the parts of `value` between --label-separator. The
  // second replaces an indicator list by the positions of its ones.
  void split_value(std::string_view value, Labels& labels) const;
  void decode_indicators(Arena& arena, Labels& labels) const;

 private:
  const ReadOptions* options_;
  size_t indicator_count_ = 0;  // 0 unless the cells are indicator lists
};

}  // namespace nnsim
