// Top-k over a sampled head's labels, without materialising all their scores.
#pragma once

#include "common/ops/sampled_step.h"
#include "common/ops/top_k.h"

namespace nnsim {

// Clusters of labels. Cluster 0 is scored for every document, and so are the probe_count others
// whose centroids score highest. Centroid i belongs to cluster i + 1.
struct LabelIndexView {
  LabelWeights centroids = {};
  const int32_t* labels = nullptr;
  const int32_t* starts = nullptr;  // each cluster's offset in labels, and the end
  int probe_count = 0;              // with 0, all labels are scored
};

// Writes each document's k best make_rank_key values. The members after `keys` are optional.
struct RankLabels {
  // The extra cache line keeps the documents' histograms from mapping to the same cache sets.
  static constexpr int64_t kBinStride = kScoreBins + kRowAlignment;

  MatrixView x;
  LabelWeights parameters;
  int k;
  uint64_t* keys;
  Calibration calibration = {};
  Prediction* predictions = nullptr;
  // A backend may restrict the search to this shortlist, if that is faster.
  LabelIndexView index = {};
  MatrixView scores = {};
  // For calibration: each document's histogram by get_score_bin, which is accumulated, and the
  // scores of its targets, indexed like targets.values.
  uint32_t* bins = nullptr;
  RaggedView targets = {};
  float* target_scores = nullptr;

  // The score needed to replace a document's worst key, which is 0 until it has k keys.
  NN_HD static float get_score_threshold(uint64_t worst) {
    return worst == 0 ? -INFINITY : get_ranked_score(worst);
  }
  NN_HD bool needs_normaliser() const { return predictions != nullptr && !calibration.multi_label; }
  // Cluster 0 alone must have k labels.
  NN_HD bool uses_index() const {
    return index.probe_count > 0 && index.starts[1] >= k && !needs_every_score();
  }
  NN_HD bool needs_every_score() const {
    return needs_normaliser() || bins != nullptr || scores.data != nullptr;
  }
  // `total` is the argument of Calibration::compute_probability.
  NN_HD void write_prediction(int64_t document, int rank, float total) const {
    const uint64_t* ranked = keys + document * k;
    predictions[document * k + rank] = {
        get_ranked_label(ranked[rank]),
        calibration.compute_probability(get_ranked_score(ranked[rank]), get_ranked_score(ranked[0]),
                                        total)};
  }
};

}  // namespace nnsim
