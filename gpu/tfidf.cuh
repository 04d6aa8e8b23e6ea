#pragma once

#include "common/ops/tfidf.h"
#include "gpu/warp.cuh"

namespace nnsim::gpu {

// A run of labels, which share one table of counts.
struct LabelGroup {
  RowsView rows;
  RaggedView documents;  // of each label in the group
  int64_t document_count;
  int64_t feature_count;
  uint32_t* counts;  // a row for each label; zero before and after the two kernels
};

// Mapping: a warp owns one document of one label. Bound: integer atomics, which need no order.
template <class Visit>
__device__ inline void for_each_label_entry(const LabelGroup& group, Visit visit) {
  const RaggedView lists = group.documents;
  const int64_t index = lists.starts[0] + get_warp_index();
  if (index >= lists.starts[lists.count]) return;
  const int64_t label = lower_bound(lists.starts, lists.count, index + 1) - 1;
  const RowSpan span = group.rows.spans[lists.values[index]];
  for (int32_t i = get_lane(); i < span.size; i += kWarpThreads) {
    const uint32_t id = group.rows.ids[span.start + i];
    visit(label, id, group.counts + label * group.feature_count + id);
  }
}

__global__ void count_in_labels_kernel(LabelGroup group) {
  wait_for_grid_dependency();
  for_each_label_entry(group, [](int64_t, uint32_t, uint32_t* count) { atomicAdd(count, 1U); });
}

// Whichever thread clears a count uses it. Positive floats order as their bits do.
__global__ void max_odds_kernel(LabelGroup group, const uint32_t* document_counts,
                                uint32_t* max_odds_bits) {
  wait_for_grid_dependency();
  for_each_label_entry(group, [&](int64_t label, uint32_t id, uint32_t* count) {
    const uint32_t label_frequency = atomicExch(count, 0U);
    if (label_frequency == 0) return;
    const float label_fraction =
        static_cast<float>(group.documents.size(label)) / static_cast<float>(group.document_count);
    atomicMax(max_odds_bits + id, __float_as_uint(compute_odds_ratio(
                                      label_frequency, document_counts[id], label_fraction)));
  });
}

// Mapping: a warp owns a row. Bound: scattered reads of the weights.
// Order:   each lane adds its squares in stored order, then the lanes are added.
__global__ void apply_tfidf_kernel(RowsView rows, TfidfWeights weights) {
  wait_for_grid_dependency();
  if (get_warp_index() >= rows.count) return;
  RowSpan& span = rows.spans[get_warp_index()];
  float squares = 0;
  for (int64_t i = span.start + get_lane(); i < span.start + span.size; i += kWarpThreads) {
    const uint32_t id = rows.ids[i];
    const Half value = to_half(weights.previous_weights == nullptr
                                   ? weights.weights[id] * compute_sublinear_tf(rows.values[i])
                                   : to_float(rows.values[i]) *
                                         (weights.weights[id] / weights.previous_weights[id]));
    rows.values[i] = value;
    squares = fmaf(to_float(value), to_float(value), squares);
  }
  squares = warp_sum(squares);
  if (get_lane() == 0) span.scale = compute_row_scale(squares, rows, span, weights);
}

}  // namespace nnsim::gpu
