// A table with a row for each feature, of which a document gets the mean, for both devices.
#pragma once

#include <cstring>

#include "common/base/matrix.h"
#include "common/base/rows.h"

namespace nnsim {

// Rows of floats, or product-quantised ones: a code for each part of a row picks those columns of a
// centroid, and another code may pick a norm to scale them by.
struct EmbeddingShape {
  static constexpr int kCentroidCount = 256;

  int rows = 0;
  int columns = 0;
  int subvector_size = 0;  // 0 for floats
  bool has_norms = false;
  uint32_t summed_row_count =
      0;  // the first so many rows are replaced by those of another table, of floats

  NN_HD bool is_quantised() const { return subvector_size > 0; }
  NN_HD int get_subvector_count() const { return (columns + subvector_size - 1) / subvector_size; }
  // So that a vector may be read from anywhere in a row of floats.
  int get_padding_row_count() const { return static_cast<int>(ceil_div(kRowAlignment, columns)); }
};

struct EmbeddingTable : EmbeddingShape {
  const std::byte* values;  // not padded, and on the host at any alignment
  const std::byte* sums;
  const uint8_t* codes;
  const float* centroids;  // a whole row for each code
  const uint8_t* norm_codes;
  const float* norms;

  NN_HD bool has_floats(uint32_t row) const { return !is_quantised() || row < summed_row_count; }
  NN_HD const std::byte* get_float_row(uint32_t row) const {
    return (row < summed_row_count ? sums : values) + uint64_t{row} * columns * sizeof(float);
  }
  NN_HD float get_norm(uint32_t row) const { return has_norms ? norms[norm_codes[row]] : 1; }
  NN_HD const uint8_t* get_codes(uint32_t row) const {
    return codes + int64_t{row} * get_subvector_count();
  }

  NN_HD float get_value(uint32_t row, int column) const {
    if (!has_floats(row))
      return get_norm(row) * centroids[get_codes(row)[column / subvector_size] * columns + column];
#ifdef __CUDA_ARCH__
    return reinterpret_cast<const float*>(get_float_row(row))[column];
#else
    float value = 0;
    memcpy(&value, get_float_row(row) + column * sizeof value, sizeof value);
    return value;
#endif
  }
};

// out = each span's scale times the sum of its ids' rows. The rows have no values.
struct EmbeddingForward {
  RowsView rows;
  EmbeddingTable table;
  MatrixView out;

  auto get_row_operands() { return std::tie(out, rows); }
};

}  // namespace nnsim
