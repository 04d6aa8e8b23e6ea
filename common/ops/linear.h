// A fully connected layer. weights is (inputs x units), and x is (rows x inputs).
#pragma once

#include "common/base/matrix.h"
#include "common/ops/activation.h"
#include "common/ops/optimiser.h"

namespace nnsim {

// The gradient of the loss with respect to a layer's pre-activations, with each row's loss. A row
// whose loss is 0 has an all-zero gradient, so kernels may skip it.
struct Gradient {
  MatrixView grad_preactivation;
  const float* losses;

  Gradient slice(int64_t begin, int64_t end) const {
    return {grad_preactivation.slice(begin, end), losses + begin};
  }
};

// out = activation(x * weights + bias). bias may be null.
struct LinearForward {
  MatrixView x;
  MatrixView weights;
  const float* bias;
  Activation activation;
  MatrixView out;

  auto get_row_operands() { return std::tie(out, x); }
};

// grad_input = gradient * transpose(weights), times the derivative of the activation that made x.
struct LinearBackward {
  MatrixView x;
  Activation x_activation;
  Gradient gradient;
  MatrixView weights;             // may be empty if transposed_weights is given
  MatrixView transposed_weights;  // given if the gradient is mostly zeros, which are then skipped
  MatrixView grad_input;

  auto get_row_operands() { return std::tie(grad_input, x, gradient); }
};

// One optimiser step on the weights and the bias, for the gradient summed over all rows.
struct LinearUpdate {
  MatrixView x;
  Gradient gradient;
  ParameterState state;
  bool is_state_transposed;  // state holds transpose(weights), and weights receives a copy
  MatrixView weights;
  ParameterState bias;
  Optimiser optimiser;
};

}  // namespace nnsim
