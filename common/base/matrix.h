#pragma once

#include <tuple>

#include "common/base/memory.h"
#include "common/base/portable.h"

namespace nnsim {

// Rows are zero-padded to a multiple of the widest SIMD vector.
constexpr int kRowAlignment = 16;

NN_HD constexpr int pad_columns(int columns) {
  return (columns + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
}

template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int columns = 0;

  NN_HD int stride() const { return pad_columns(columns); }
  NN_HD T* row(int64_t index) const { return data + index * stride(); }
  Matrix slice(int64_t begin, int64_t end) const { return {row(begin), end - begin, columns}; }
};

using MatrixView = Matrix<float>;

// Op arguments do not distinguish read-only matrices, so a view of a const array must only be read.
inline MatrixView as_matrix(const Array<float>& values, int64_t row_count, int column_count) {
  return {const_cast<float*>(values.data()), row_count, column_count};
}

}  // namespace nnsim
