// A training step of a sampled head, which has a row of weights for each label. No op materialises
// the scores of all labels for all documents.
#pragma once

#include "common/ops/loss.h"
#include "common/ops/optimiser.h"

namespace nnsim {

constexpr int32_t kNoLabel = -1;

struct LabelWeights {
  MatrixView weights;
  float* bias;  // written only by SampledStep
};

// The labels that a step scores, one in each slot. Each of the batch's targets occurs exactly once.
struct LabelSample {
  int64_t slot_count;
  const int32_t* labels = nullptr;          // some may be kNoLabel; null if slot i has label i
  const uint64_t* slot_by_label = nullptr;  // as written by SampleLabels

  NN_HD int32_t get_label(int64_t slot) const {
    return labels == nullptr ? static_cast<int32_t>(slot) : labels[slot];
  }
  NN_HD int64_t get_slot(int32_t label) const {
    return labels == nullptr ? label : ~static_cast<uint32_t>(slot_by_label[label]);
  }
};

// Computes the squared hinge loss over a sample and its gradient with respect to x, and applies
// row-wise Adagrad to each label that violates a margin.
struct SampledStep {
  // A bias is the weight of a constant input, and this is its square.
  static constexpr float kBiasInput = 0.5F;

  MatrixView x;
  Activation x_activation;
  RaggedView targets;
  LabelSample sample;
  LabelWeights parameters;
  float* accumulators;
  float learning_rate;  // 0 leaves the weights unchanged
  MatrixView grad_input;
  float* losses;

  // Keeps the few documents with hundreds of labels from dominating the loss.
  NN_HD float get_document_weight(int64_t document) const {
    return 1 / sqrtf(static_cast<float>(max<int64_t>(targets.size(document), 1)));
  }
  // A negative label violates the margin above this score.
  NN_HD float get_score_threshold(int64_t document) const {
    return -targets.get_margins(document).negative;
  }

  // Updates the label's bias and accumulator, and returns the step size for its row of weights.
  NN_HD float update_bias(int32_t label, float squared_norm, float grad_bias) const {
    const float step = compute_adagrad_step(
        accumulators[label], squared_norm + kBiasInput * grad_bias * grad_bias, learning_rate);
    parameters.bias[label] -= step * kBiasInput * grad_bias;
    return step;
  }
};

}  // namespace nnsim
