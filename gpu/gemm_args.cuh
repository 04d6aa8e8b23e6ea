// The arguments of a GEMM, and its epilogue.
#pragma once

#include "gpu/operands.cuh"
#include "gpu/score_tile.cuh"

namespace nnsim::gpu {

struct Epilogue {
  enum Kind : uint8_t {
    kActivate,      // out = activation(sums + bias), with a bias that may be null
    kBackward,      // out = sums times the derivative of the activation that produced x
    kFilterScores,  // the ScoreTile stores the sums that reach their threshold
    kUpdate         // sums is the gradient of the weights `out`; its last row is the bias's
  };

  Kind kind;
  MatrixView out = {};
  Activation activation = Activation::kNone;
  const float* bias_or_x = nullptr;
  ParameterState state = {};
  bool is_state_transposed = false;
  ParameterState bias_state = {};
  Optimiser optimiser = {};
  ScoreTile tile = {};

  static Epilogue make_update(const LinearUpdate& op) {
    return {kUpdate, op.weights,  Activation::kNone, nullptr, op.state, op.is_state_transposed,
            op.bias, op.optimiser};
  }

  __device__ void operator()(int row, int column, float4 sums) const {
    if (kind == kUpdate) return update_weights(row, column, sums);
    if (kind == kFilterScores) {
      map_components(sums, [&](float sum, int i) {
        tile.store_score(row, column + i, sum);
        return sum;
      });
      return;
    }
    if (kind == kBackward) {
      const float4 x = load_float4(bias_or_x + int64_t{row} * out.stride() + column);
      sums = map_components(sums, [&](float sum, int i) {
        return activation_backward(activation, get_component(x, i), sum);
      });
    } else if (bias_or_x != nullptr) {
      sums = map_components(sums, [&](float sum, int i) {
        return column + i < out.columns ? activate(activation, sum + bias_or_x[column + i]) : 0;
      });
    }
    store_float4(sums, out.row(row) + column);
  }

  __device__ void update_weights(int input, int first_unit, float4 sums) const {
    const int input_stride = pad_columns(static_cast<int>(out.rows));
    if (input >= out.rows && input < input_stride) return;
    const bool is_bias = input == input_stride;
    const ParameterState parameters = is_bias ? bias_state : state;
    const bool is_strided = is_state_transposed && !is_bias;
    const int64_t first = is_strided ? int64_t{first_unit} * input_stride + input
                          : is_bias  ? first_unit
                                     : int64_t{input} * out.stride() + first_unit;
    const auto load = [&](const float* source) {
      if (!is_strided) return load_float4(source + first);
      return map_components(sums, [&](float, int i) {
        return first_unit + i < out.columns ? source[first + int64_t{i} * input_stride] : 0;
      });
    };
    const auto store = [&](float4 vector, float* target) {
      if (!is_strided) return store_float4(vector, target + first);
      map_components(vector, [&](float value, int i) {
        return first_unit + i < out.columns ? target[first + int64_t{i} * input_stride] = value : 0;
      });
    };
    // All loads come first; otherwise each would wait for the preceding store.
    const bool is_adam = optimiser.kind == Optimiser::kAdam;
    float4 values = load(parameters.values);
    float4 means = load(parameters.means);
    float4 squares = is_adam ? load(parameters.squares) : sums;
    optimiser.update(values.x, means.x, squares.x, sums.x);
    optimiser.update(values.y, means.y, squares.y, sums.y);
    optimiser.update(values.z, means.z, squares.z, sums.z);
    optimiser.update(values.w, means.w, squares.w, sums.w);
    store(values, parameters.values);
    store(means, parameters.means);
    if (is_adam) store(squares, parameters.squares);
    if (is_strided) store_float4(values, out.row(input) + first_unit);
  }
};

// a * b, where a is rows x depth and b is depth x columns.
struct GemmArgs {
  Operand a;
  Operand b;
  int rows;
  int columns;  // padded
  int depth;
  Epilogue epilogue;
};

// The GEMM that scores a tile's labels for the rows of x.
inline GemmArgs make_score_gemm(MatrixView x, MatrixView weights, const ScoreTile& tile) {
  Operand labels = Operand::from_matrix(weights).with_k_in_columns();
  labels.rows = tile.get_slot_count();
  if (tile.sample.labels != nullptr) {
    labels.row_indices = tile.sample.labels + tile.first;
  } else {
    labels.data = weights.row(tile.first);
  }
  return {Operand::from_matrix(x).with_k_in_columns(),
          labels,
          static_cast<int>(x.rows),
          tile.scores.stride(),
          x.columns,
          {.kind = Epilogue::kFilterScores, .tile = tile}};
}

}  // namespace nnsim::gpu
