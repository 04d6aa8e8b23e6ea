// Gathers the dense rows of a batch, and scales each column to zero mean and unit variance.
#pragma once

#include "common/base/matrix.h"
#include "common/base/rows.h"

namespace nnsim {

// Imputes a missing value (NaN) with the mean, and clamps outliers, which would dominate a batch.
NN_HD inline float standardise(float value, float mean, float scale) {
  constexpr float kMaxDeviation = 30;
  const float deviation = (value - mean) * scale;
  return deviation == deviation ? min(max(deviation, -kMaxDeviation), kMaxDeviation) : 0;  // NOLINT
}

struct Standardise {
  DenseRows rows;
  bool is_uint8;  // the rows hold uint8 values, and otherwise floats
  const float* means;
  const float* scales;
  MatrixView out;
};

}  // namespace nnsim
