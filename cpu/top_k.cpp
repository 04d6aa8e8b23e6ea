// Mapping: a worker owns whole documents.
// Order:   each lane adds its labels, then the lanes are added.
#include <algorithm>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/top_k.cpp"
#include <hwy/foreach_target.h>
// Only after foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

float compute_softmax_total(const float* HWY_RESTRICT scores, int64_t label_count, float best,
                            Calibration calibration, Scratch& scratch) {
  const int64_t size = pad_columns(static_cast<int>(label_count));
  float* HWY_RESTRICT logits = scratch.sums.resize(size);
  for (int64_t i = 0; i < size; ++i) logits[i] = calibration.compute_logit(scores[i]);
  const Vector max_logit = splat(calibration.compute_logit(best));
  Vector total = hn::Zero(Floats());
  for (int64_t i = 0; i < label_count; i += kLanes) {
    const Vector exponent = hn::Sub(load(logits + i), max_logit);
    // Subnormal terms are slow, and add nothing to a total of at least 1.
    const Vector term = hn::Exp(Floats(), hn::Max(exponent, splat(-80)));
    total = hn::Add(total, hn::IfThenElseZero(hn::FirstN(Floats(), label_count - i), term));
  }
  return reduce_sum(total);
}

void select_top_k(MatrixView scores, Calibration calibration, int k, Prediction* out,
                  Scratch& scratch) {
  const int32_t label_count = scores.columns;
  uint64_t* HWY_RESTRICT keys = scratch.ranks.resize(label_count);
  for (int64_t document = 0; document < scores.rows; ++document) {
    const float* HWY_RESTRICT row = scores.row(document);
    if (k == 1) {
      uint64_t best = 0;
      for (int32_t label = 0; label < label_count; ++label)
        best = max(best, make_rank_key(row[label], label));
      keys[0] = best;
    } else {
      for (int32_t label = 0; label < label_count; ++label)
        keys[label] = make_rank_key(row[label], label);
      std::partial_sort(keys, keys + k, keys + label_count, std::greater());
    }
    const float best = row[get_ranked_label(keys[0])];
    const float total = calibration.needs_normaliser()
                            ? compute_softmax_total(row, label_count, best, calibration, scratch)
                            : 0;
    for (int rank = 0; rank < k; ++rank) {
      const int32_t label = get_ranked_label(keys[rank]);
      out[document * k + rank] = {label, calibration.compute_probability(row[label], best, total)};
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(select_top_k);

void CpuBackend::run(const TopK& op) {
  HWY_DYNAMIC_DISPATCH(select_top_k)(op.scores, op.calibration, op.predictions.k,
                                     op.predictions.data, scratch_[0]);
}

}  // namespace nnsim::cpu
#endif
