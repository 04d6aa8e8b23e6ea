// A fully connected layer on sparse rows. The weights have one row for each feature: FP16 in
// training, and int8 with a scale for each row afterwards.
#pragma once

#include "common/base/rows.h"
#include "common/ops/dropout.h"
#include "common/ops/linear.h"

namespace nnsim {

// The GPU holds one row of weights for each warp in shared memory.
constexpr int kMaxSparseUnits = 1024;
// The GPU's feature-major index stores a row's position in its batch in 16 bits.
constexpr int kMaxBatchSize = 1 << 16;

// A backend's precomputed feature-major view of some batches, for SparseLinearUpdate.
class BatchIndex {
 public:
  virtual ~BatchIndex() = default;
};

struct SparseBatch {
  RowsView rows{};
  DropoutMask dropout = {};
  BatchIndex* index = nullptr;  // in training
  int64_t batch_number = 0;     // within index
  int64_t first_row = 0;        // the position of rows' first row in the batch

  SparseBatch slice(int64_t begin, int64_t end) const {
    return {rows.slice(begin, end), dropout, index, batch_number, first_row + begin};
  }
  NN_HD uint32_t get_salt(int64_t row) const { return dropout.get_salt(first_row + row); }
};

// out = activation(x * weights + bias), with weights_fp16 if it is given.
struct SparseLinearForward {
  SparseBatch x;
  Matrix<const Half> weights_fp16;
  Matrix<const int8_t> weights_int8;
  const float* row_scales;
  const float* bias;
  MatrixView out;
  Activation activation = Activation::kRelu;

  auto get_row_operands() { return std::tie(out, x); }
};

// A row-wise Adagrad step on the weights of the batch's features, and an optimiser step on bias.
struct SparseLinearUpdate {
  SparseBatch x;
  Gradient gradient;
  Matrix<Half> weights;
  float* accumulators;
  float learning_rate;
  ParameterState bias;
  Optimiser optimiser;
};

// Symmetric quantisation: weights = weights_int8 * row_scales, up to rounding.
constexpr float kMaxQuantisedValue = 127;

NN_HD inline float get_quantisation_factor(float max_magnitude) {
  return max_magnitude > 0 ? kMaxQuantisedValue / max_magnitude : 0;
}

struct QuantiseRows {
  Matrix<const Half> weights;
  Matrix<int8_t> weights_int8;
  float* row_scales;
};

struct DequantiseRows {
  Matrix<const int8_t> weights_int8;
  const float* row_scales;
  Matrix<Half> weights;
};

}  // namespace nnsim
