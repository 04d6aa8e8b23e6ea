// Gradient times input for each entry of sparse rows. attributions is indexed like rows.ids.
#pragma once

#include "common/ops/embedding.h"

namespace nnsim {

struct SparseLinearAttribution {
  RowsView rows;
  Matrix<const int8_t> weights_int8;
  const float* row_scales;
  MatrixView grad_preactivation;
  float* attributions;

  auto get_row_operands() { return std::tie(grad_preactivation, rows); }
};

struct EmbeddingAttribution {
  RowsView rows;
  EmbeddingTable table;
  MatrixView grad_preactivation;
  float* attributions;

  auto get_row_operands() { return std::tie(grad_preactivation, rows); }
  // Writes the attribution of every step-th entry of a document, starting at `first`.
  NN_HD void write(int64_t document, int first, int step) const {
    const RowSpan span = rows.spans[document];
    for (int64_t entry = span.start + first; entry < span.start + span.size; entry += step) {
      float sum = 0;
      for (int column = 0; column < table.columns; ++column)
        sum += table.get_value(rows.ids[entry], column) * grad_preactivation.row(document)[column];
      attributions[entry] = span.scale * sum;
    }
  }
};

}  // namespace nnsim
