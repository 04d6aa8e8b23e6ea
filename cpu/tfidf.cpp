// Feature weights and TF-IDF values.
#include "common/ops/tfidf.h"

#include <algorithm>
#include <array>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tfidf.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Order: each lane adds its squares in stored order, then the lanes are added.
void apply_tfidf_to_rows(RowsView rows, TfidfWeights weights, Scratch& scratch) {
  static const auto tf_table = [] {
    std::array<float, 256> table{};
    for (uint32_t count = 1; count < table.size(); ++count)
      table[count] = compute_sublinear_tf(count);
    return table;
  }();
  for (RowSpan& span : std::span(rows.spans, rows.count)) {
    prefetch_row(rows, &span - rows.spans + 3);
    if (const RowSpan* next = &span + 1; next < rows.spans + rows.count) {
#pragma GCC unroll 4
      for (const uint32_t id : std::span(rows.ids + next->start, next->size))
        hwy::Prefetch(weights.weights + id);
    }
    const uint32_t* ids = rows.ids + span.start;
    uint16_t* values = rows.values + span.start;
    const int64_t size = span.size;
    float* HWY_RESTRICT values_fp32 = scratch.sums.resize(size);
    // Full-vector stores to `values` would overrun into a row of another worker.
    auto* values_fp16 = reinterpret_cast<Half*>(scratch.flags.resize(size));
    if (weights.previous_weights == nullptr) {
      uint16_t all_bits = 0;
      for (int64_t i = 0; i < size; ++i) all_bits |= values[i];
      if (all_bits < tf_table.size()) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < size; ++i)
          values_fp32[i] = weights.weights[ids[i]] * tf_table[values[i]];
      } else {
        for (int64_t i = 0; i < size; ++i)
          values_fp32[i] = weights.weights[ids[i]] * compute_sublinear_tf(values[i]);
      }
    } else {
      std::copy_n(values, size, values_fp16);
      for (int64_t i = 0; i < size; i += kLanes) store(load(values_fp16 + i), values_fp32 + i);
      for (int64_t i = 0; i < size; ++i)
        values_fp32[i] *= weights.weights[ids[i]] / weights.previous_weights[ids[i]];
    }
    store(hn::Zero(Floats()), values_fp32 + size);
    Vector squares = hn::Zero(Floats());
    for (int64_t i = 0; i < size; i += kLanes) {
      store(load(values_fp32 + i), values_fp16 + i);
      squares = hn::MulAdd(load(values_fp16 + i), load(values_fp16 + i), squares);
    }
    std::copy_n(values_fp16, size, values);
    span.scale = compute_row_scale(reduce_sum(squares), rows, span, weights);
  }
}

// Counts each feature in the documents, and lists the ones that occur.
std::span<const uint32_t> count_features(RowsView rows, std::span<const int32_t> documents,
                                         FeatureCounts* HWY_RESTRICT counters,
                                         int64_t feature_count, Scratch& scratch) {
  uint32_t* touched = scratch.touched.resize(feature_count);
  int64_t distinct_count = 0;
  const auto get_ids = [&](size_t index) {
    const RowSpan span = rows.spans[documents[std::min(index, documents.size() - 1)]];
    return std::span(rows.ids + span.start, span.size);
  };
  for (size_t index = 0; index < documents.size(); ++index) {
    hwy::Prefetch(rows.spans + documents[std::min(index + 6, documents.size() - 1)]);
    prefetch(get_ids(index + 3).data(), std::ssize(get_ids(index + 3)));
#pragma GCC unroll 4
    for (const uint32_t id : get_ids(index + 1)) hwy::Prefetch(counters + id);
    const std::span<const uint32_t> ids = get_ids(index);
    uint32_t* HWY_RESTRICT previous_counts = scratch.flags.resize(std::ssize(ids));
#pragma GCC unroll 4
    for (size_t i = 0; i < ids.size(); ++i) previous_counts[i] = counters[ids[i]].label_frequency++;
    distinct_count +=
        compress_where_zero(ids.data(), previous_counts, std::ssize(ids), touched + distinct_count);
  }
  return {touched, static_cast<size_t>(distinct_count)};
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(apply_tfidf_to_rows);
HWY_EXPORT(count_features);

namespace {

// Features are processed in blocks, so that the odds ratios are vectorised. It is
// outside the SIMD targets, whose fused multiply-adds would make the selected features depend on
// them.
void update_max_odds(std::span<const uint32_t> ids, float label_fraction, FeatureCounts* counters) {
  constexpr size_t kBlockSize = 64;
  std::array<int32_t, kBlockSize> label_frequency;
  std::array<int32_t, kBlockSize> document_frequency;
  std::array<float, kBlockSize> odds;
  for (size_t first = 0; first < ids.size(); first += kBlockSize) {
    const size_t count = std::min(kBlockSize, ids.size() - first);
    for (size_t i = 0; i < count; ++i) {
      hwy::Prefetch(counters + ids[std::min(first + i + kBlockSize, ids.size() - 1)]);
      FeatureCounts& counter = counters[ids[first + i]];
      label_frequency[i] = static_cast<int32_t>(std::exchange(counter.label_frequency, 0));
      document_frequency[i] = static_cast<int32_t>(counter.document_frequency);
    }
    for (size_t i = 0; i < count; ++i)
      odds[i] = compute_odds_ratio(label_frequency[i], document_frequency[i], label_fraction);
    for (size_t i = 0; i < count; ++i) {
      float& max_odds = counters[ids[first + i]].max_odds_ratio;
      max_odds = max(max_odds, odds[i]);
    }
  }
}

}  // namespace

// Mapping: a worker owns a label, and has local maxima. A maximum does not depend on the order.
Array<float> CpuBackend::compute_feature_weights(Vocabulary& vocabulary,
                                                 const uint32_t* document_counts, RowsView rows,
                                                 const RaggedArray& host_documents_by_label,
                                                 int64_t document_count) {
  const int64_t feature_count = vocabulary.size();
  std::vector<Array<FeatureCounts>> counters(pool_.get_thread_count());
  pool_.run(host_documents_by_label.size(), [&](int64_t label, int worker) {
    const std::span<const int32_t> documents = host_documents_by_label[label];
    const float label_fraction =
        static_cast<float>(documents.size()) / static_cast<float>(document_count);
    if (counters[worker].size() == 0) {
      FeatureCounts* new_counters = counters[worker].resize(feature_count);
      for (int64_t id = 0; id < feature_count; ++id)
        new_counters[id].document_frequency = document_counts[id];
    }
    FeatureCounts* local_counters = counters[worker].data();
    update_max_odds(HWY_DYNAMIC_DISPATCH(count_features)(rows, documents, local_counters,
                                                         feature_count, scratch_[worker]),
                    label_fraction, local_counters);
  });
  std::erase_if(counters, [](const Array<FeatureCounts>& local_counters) {
    return local_counters.size() == 0;
  });

  Array<float> weights(get_device_memory(), feature_count);
  for_ranges(feature_count, 1024, [&](int64_t begin, int64_t end, int) {
    for (int64_t id = begin; id < end; ++id) {
      float odds = 1;
      for (const Array<FeatureCounts>& local_counters : counters)
        odds = max(odds, local_counters[id].max_odds_ratio);
      weights[id] =
          compute_feature_weight(vocabulary.keys[id], document_counts[id], document_count, odds);
    }
  });
  // Training needs the memory.
  for (Scratch& scratch : scratch_) scratch = Scratch();
  return weights;
}

void CpuBackend::apply_tfidf(RowsView rows, TfidfWeights weights) {
  for_ranges(rows.count, 1, [&](int64_t begin, int64_t end, int worker) {
    HWY_DYNAMIC_DISPATCH(apply_tfidf_to_rows)(rows.slice(begin, end), weights, scratch_[worker]);
  });
}

}  // namespace nnsim::cpu
#endif
