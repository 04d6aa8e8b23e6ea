// Mapping: a warp owns a document. Bound: launch latency, or with many labels, reading the scores.
// Order:   each lane adds its labels, then the lanes are added.
#pragma once

#include "gpu/warp.cuh"

namespace nnsim::gpu {

__device__ inline void warp_write_loss(const ComputeLoss& op, int64_t document) {
  const float* scores = op.scores.row(document);
  const int label_count = op.scores.columns;
  float best = scores[0];
  float total = 0;
  if (op.loss == Loss::kSoftmax) {
    for (int label = get_lane(); label < label_count; label += kWarpThreads)
      best = max(best, scores[label]);
    best = warp_max(best);
    for (int label = get_lane(); label < label_count; label += kWarpThreads)
      total += fast_exp(scores[label] - best);
    total = warp_sum(total);
  }
  const Margins margins = op.targets.get_margins(document);
  float loss = 0;
  for (int label = get_lane(); label < label_count; label += kWarpThreads) {
    const float score = scores[label];
    const bool is_positive = op.targets.contains(document, label);
    float gradient = 0;
    if (op.loss == Loss::kHinge) {
      gradient = is_positive ? hinge_gradient(score, 1, margins.positive)
                             : hinge_gradient(score, -1, margins.negative);
      loss = fmaf(gradient, gradient / 2, loss);
    } else if (op.loss == Loss::kSoftmax) {
      const float target = is_positive ? 1 / static_cast<float>(op.targets.size(document)) : 0;
      gradient = flush_to_zero(fast_exp(score - best) / total) - target;
      loss += target * (best - score + logf(total));
    } else {
      gradient = flush_to_zero(sigmoid(score)) - (is_positive ? 1.0F : 0.0F);
      loss += softplus(is_positive ? -score : score);
    }
    op.gradient.row(document)[label] = gradient;
  }
  loss = warp_sum(loss);
  if (get_lane() == 0) op.losses[document] = op.loss == Loss::kHinge ? loss : clamp_loss(loss);
}

}  // namespace nnsim::gpu
