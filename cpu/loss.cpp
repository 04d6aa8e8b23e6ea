// Mapping: a worker owns whole documents.
// Order:   each lane adds its labels, then the lanes are added.
#include <algorithm>
#include <numeric>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/loss.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void compute_hinge(const ComputeLoss& op) {
  const auto [loss, scores, labels, gradient, losses] = op;
  for (int64_t document = 0; document < scores.rows; ++document) {
    const float* HWY_RESTRICT row = scores.row(document);
    float* HWY_RESTRICT out = gradient.row(document);
    const Margins margins = labels.get_margins(document);
    for (int32_t first = 0; first < scores.columns; first += kRowAlignment) {
      for (int32_t label = first; label < first + kRowAlignment; ++label) {
        const float value = hinge_gradient(row[label], -1, margins.negative);
        out[label] = label < scores.columns ? value : 0;
      }
    }
    for (int64_t i = labels.starts[document]; i < labels.starts[document + 1]; ++i) {
      out[labels.values[i]] = hinge_gradient(row[labels.values[i]], 1, margins.positive);
    }
    losses[document] = sum_squares(out, scores.columns) / 2;
  }
}

void compute_cross_entropy(const ComputeLoss& op) {
  const int64_t count = op.scores.columns;
  for (int64_t document = 0; document < op.scores.rows; ++document) {
    const float* HWY_RESTRICT row = op.scores.row(document);
    float* HWY_RESTRICT out = op.gradient.row(document);
    float loss = 0;
    float target = 1;  // the target probability of each positive label
    if (op.loss == Loss::kSoftmax) {
      const float best = *std::max_element(row, row + count);
      for (int64_t i = 0; i < count; ++i) out[i] = fast_exp(row[i] - best);
      const float total = std::reduce(out, out + count);
      for (int64_t i = 0; i < count; ++i) out[i] = flush_to_zero(out[i] * (1 / total));
      loss = best + std::log(total);
      target /= static_cast<float>(op.targets.size(document));
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = flush_to_zero(sigmoid(row[i]));
      for (int64_t i = 0; i < count; ++i) loss += softplus(row[i]);
    }
    for (int64_t i = op.targets.starts[document]; i < op.targets.starts[document + 1]; ++i) {
      out[op.targets.values[i]] -= target;
      loss -= target * row[op.targets.values[i]];
    }
    op.losses[document] = clamp_loss(loss);
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(compute_hinge);
HWY_EXPORT(compute_cross_entropy);

void CpuBackend::run(const ComputeLoss& op) {
  if (op.loss == Loss::kHinge) return HWY_DYNAMIC_DISPATCH(compute_hinge)(op);
  HWY_DYNAMIC_DISPATCH(compute_cross_entropy)(op);
}

}  // namespace nnsim::cpu
#endif
