// An inverted-file index over a sampled head's labels, so that inference can score a few clusters
// in place of all labels.
#pragma once

#include "common/heads/output_head.h"

namespace nnsim {

// The arrays behind a LabelIndexView.
struct LabelIndex {
  LabelIndexView view(int column_count) const {
    return {
        {as_matrix(centroids, config.centroid_count, column_count), as_matrix(biases, 1, 1).data},
        labels.data(),
        starts.data(),
        config.probe_count};
  }
  // On the host. Throws CorruptFieldError unless the clusters hold each label exactly once.
  void validate(int label_count) const;

  LabelIndexConfig config;
  Array<float> centroids{};
  Array<float> biases{};
  Array<int32_t> labels{};
  Array<int32_t> starts{};
};

inline int get_max_centroid_count(int label_count) {
  return static_cast<int>(2 * std::sqrt(label_count));
}

// Returns the k best make_rank_key values of each row of x, on the host.
std::vector<uint64_t> rank_labels(Backend& backend, MatrixView x, LabelWeights parameters, int k);

// x holds the hidden activations of a sample of documents, on which recall is measured.
LabelIndex build_label_index(Backend& backend, LabelWeights parameters,
                             std::span<const uint32_t> label_counts, MatrixView x);

}  // namespace nnsim
