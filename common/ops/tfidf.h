// Feature pruning and weighting; docs/defaults.md has the formulas.
#pragma once

#include <cmath>

#include "common/base/rows.h"
#include "common/ops/tokenise.h"

namespace nnsim {

NN_HD inline bool passes_frequency_cutoff(uint64_t key, uint32_t document_frequency,
                                          bool keep_rare = false) {
  return document_frequency >=
         (keep_rare | (get_feature_kind(key) == FeatureKind::kToken) ? 1U : 2U);
}

// The smoothed odds ratio of a feature and a label, inverted if it is below 1. Of the
// document_frequency documents with the feature, label_frequency have the label.
NN_HD inline float compute_odds_ratio(uint32_t label_frequency, uint32_t document_frequency,
                                      float label_fraction) {
  constexpr float kSmoothing = 0.3F;
  const auto total = static_cast<float>(document_frequency);
  const float expected_count = total * label_fraction;
  const float observed_odds =
      (static_cast<float>(label_frequency) + kSmoothing) * (total - expected_count + kSmoothing);
  const float expected_odds =
      (expected_count + kSmoothing) *
      (static_cast<float>(document_frequency - label_frequency) + kSmoothing);
  return max(observed_odds, expected_odds) / min(observed_odds, expected_odds);
}

// The weight of a feature that passes the cutoff only with the held-out documents. Unlike 0, it can
// be divided out when the rows are reweighted.
constexpr float kNegligibleWeight = 0x1p-12F;

NN_HD inline float compute_idf(uint32_t document_frequency, int64_t document_count) {
  return 1 +
         logf(static_cast<float>(1 + document_count) / static_cast<float>(1 + document_frequency));
}

// max_odds_ratio is the feature's largest compute_odds_ratio.
NN_HD inline float compute_feature_weight(uint64_t key, uint32_t document_frequency,
                                          int64_t document_count, float max_odds_ratio) {
  if (!passes_frequency_cutoff(key, document_frequency)) return kNegligibleWeight;
  const FeatureKind kind = get_feature_kind(key);
  const float weight = kind == FeatureKind::kToken ? 1 : kind == FeatureKind::kPair ? 0.8F : 0.45F;
  return weight *
         powf(compute_idf(document_frequency, document_count) * (logf(max_odds_ratio) + 0.1F),
              0.7F);
}

NN_HD inline float compute_sublinear_tf(uint32_t occurrences) {
  return 1 + logf(static_cast<float>(occurrences));
}

// If previous_weights is null, the rows' values are term counts. Otherwise they are TF-IDF values
// under those weights.
struct TfidfWeights {
  const uint64_t* keys;
  const float* weights;
  const float* previous_weights = nullptr;
};

// Returns the L2 normalisation factor, or 0 for a document whose only feature is its length.
NN_HD inline float compute_row_scale(float sum_of_squares, RowsView rows, RowSpan span,
                                     TfidfWeights weights) {
  if (span.size == 1 && is_length_key(weights.keys[rows.ids[span.start]])) return 0;
  return sum_of_squares > 0 ? 1 / sqrtf(sum_of_squares) : 0;
}

}  // namespace nnsim
