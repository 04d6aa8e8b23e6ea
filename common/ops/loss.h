// Loss functions.
#pragma once

#include <cmath>

#include "common/base/labels.h"
#include "common/base/matrix.h"
#include "common/ops/activation.h"

namespace nnsim {

// The squared hinge, or the cross-entropy of a softmax or of a sigmoid for each label.
enum class Loss : uint8_t { kHinge, kSoftmax, kSigmoid };

// The derivative of the squared hinge, max(0, margin - sign * score)^2 / 2, where sign is 1 for a
// label that the document has and -1 for any other. The loss is half of this squared.
NN_HD inline float hinge_gradient(float score, float sign, float margin) {
  return -sign * relu(margin - sign * score);
}

// A cross-entropy's derivative is the label's probability minus its target value. This flushes tiny
// probabilities, which would lead to subnormal numbers.
NN_HD inline float flush_to_zero(float probability) {
  return probability < 1e-10F ? 0 : probability;
}

// The binary cross-entropy of a negative label. Subtracting the score gives that of a positive one.
NN_HD inline float softplus(float score) { return relu(score) + log1pf(fast_exp(-fabsf(score))); }

// A loss of 0 tells kernels that the gradient is zero, which a cross-entropy's never is.
NN_HD inline float clamp_loss(float loss) { return max(loss, 1e-30F); }

// Writes each row's loss, and its gradient with respect to the scores.
struct ComputeLoss {
  Loss loss;
  MatrixView scores;
  RaggedView targets;
  MatrixView gradient;
  float* losses;

  auto get_row_operands() { return std::tie(scores, targets, gradient, losses); }
};

}  // namespace nnsim
