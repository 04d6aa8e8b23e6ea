// Feature weights and TF-IDF values.
#include "gpu/backend.cuh"
#include "gpu/tfidf.cuh"

namespace nnsim::gpu {

Array<float> GpuBackend::compute_feature_weights(Vocabulary& vocabulary,
                                                 const uint32_t* document_counts, RowsView rows,
                                                 const RaggedArray& host_documents_by_label,
                                                 int64_t document_count) {
  const int64_t feature_count = vocabulary.size();
  const int64_t label_count = host_documents_by_label.size();
  const int64_t group_size = min(label_count, ceil_div(shard_entries_, feature_count));
  DeviceRaggedArray by_label(stream_);
  by_label.assign(host_documents_by_label);
  Array<uint32_t> counts(stream_, group_size * feature_count);
  Array<uint32_t> max_odds_bits(stream_, feature_count);
  uint32_t* max_odds = max_odds_bits.data();
  for (int64_t first = 0; first < label_count; first += group_size) {
    const int64_t end = min(label_count, first + group_size);
    const LabelGroup group{rows, by_label.view().slice(first, end), document_count, feature_count,
                           counts.data()};
    const int64_t warp_count =
        host_documents_by_label.starts[end] - host_documents_by_label.starts[first];
    stream_.launch_warps(count_in_labels_kernel, warp_count, group);
    stream_.launch_warps(max_odds_kernel, warp_count, group, document_counts, max_odds);
  }

  Array<float> feature_weights(stream_, feature_count);
  float* weights = feature_weights.data();
  const uint64_t* keys = vocabulary.keys.data();
  stream_.for_each(feature_count, [=] __device__(int64_t id) {
    weights[id] = compute_feature_weight(keys[id], document_counts[id], document_count,
                                         __uint_as_float(max_odds[id]));
  });
  return feature_weights;
}

void GpuBackend::apply_tfidf(RowsView rows, TfidfWeights weights) {
  stream_.launch_warps(apply_tfidf_kernel, rows.count, rows, weights);
}

}  // namespace nnsim::gpu
