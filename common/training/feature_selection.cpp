#include "common/training/feature_selection.h"

#include <algorithm>
#include <numeric>

namespace nnsim {
namespace {

// Replaces `values` with `result` followed by the values at `ids`.
template <class T>
void gather_values(Array<T>& values, std::span<const uint32_t> ids, std::vector<T> result = {}) {
  if (values.size() == 0) return;
  const std::vector<T> all = values.download();
  result.reserve(result.size() + ids.size());
  for (const uint32_t id : ids) result.push_back(all[id]);
  values = Array<T>(values.get_memory(), result);
}

void renumber_ids(Backend& backend, Dataset& dataset, std::span<const uint32_t> new_ids_plus_1) {
  backend.get_feature_extractor().renumber_rows(
      dataset.rows.view(), Array<uint32_t>(backend.get_device_memory(), new_ids_plus_1).data());
}

}  // namespace

FeatureWeights compute_feature_weights(Backend& backend, Dataset& dataset, int64_t holdout_count,
                                       int64_t document_count) {
  const auto compute_without_first = [&](int64_t rows) {
    backend.get_feature_extractor().discount_rows(dataset.rows.view().slice(0, rows),
                                                  dataset.document_counts.data());
    return backend.get_feature_extractor().compute_feature_weights(
        dataset.vocabulary, dataset.document_counts.data(), dataset.rows.view(),
        dataset.labels.transpose(std::ssize(dataset.label_names), rows), document_count - rows);
  };
  FeatureWeights weights{compute_without_first(0), Array<float>()};
  if (holdout_count > 0) weights.without_holdout = compute_without_first(holdout_count);
  return weights;
}

double estimate_idf_exponent(Dataset& dataset) {
  constexpr int64_t kSampledRows = 1000;
  constexpr double kMinExponent = 0.1;  // a smaller slope is noise
  const std::vector<uint32_t> counts = dataset.document_counts.download();
  const std::vector<RowSpan> spans = dataset.rows.spans.download();
  Memory& memory = dataset.rows.ids.get_memory();
  double covariance = 0;
  double variance = 0;
  for (size_t row = 0; row < spans.size(); row += ceil_div(std::ssize(spans), kSampledRows)) {
    const auto [start, size, scale] = spans[row];
    std::vector<uint32_t> ids(size);
    std::vector<Half> values(size);
    memory.download(ids.data(), dataset.rows.ids.data() + start, size * int64_t{sizeof(uint32_t)});
    memory.download(values.data(), dataset.rows.values.data() + start,
                    size * int64_t{sizeof(Half)});
    std::vector<double> log_idfs;
    log_idfs.reserve(size);
    for (const uint32_t id : ids)
      log_idfs.push_back(std::log(compute_idf(counts[id], std::ssize(spans))));
    const double mean = std::reduce(log_idfs.begin(), log_idfs.end()) / size;
    for (int32_t i = 0; i < size; ++i) {
      const double magnitude = std::abs(static_cast<double>(std::bit_cast<_Float16>(values[i])));
      covariance += (log_idfs[i] - mean) * std::log(std::max(magnitude, 0x1p-14));
      variance += std::pow(log_idfs[i] - mean, 2);
    }
  }
  return covariance > kMinExponent * variance && variance > 1e-6
             ? std::min(covariance / variance, 1.0)
             : 0;
}

std::vector<float> compute_idf_corrections(const Dataset& dataset, double exponent) {
  std::vector<float> factors;
  if (exponent == 0) return factors;
  for (const uint32_t count : dataset.document_counts.download())
    factors.push_back(
        static_cast<float>(std::pow(compute_idf(count, dataset.labels.size()), -exponent)));
  return factors;
}

void scale_feature_weights(FeatureWeights& weights, std::span<const float> factors) {
  for (Array<float>* array : {&weights.with_holdout, &weights.without_holdout}) {
    if (factors.empty() || array->size() == 0) continue;
    std::vector<float> values = array->download();
    for (size_t id = 0; id < values.size(); ++id)
      values[id] *= values[id] == kNegligibleWeight ? 1 : factors[id];
    array->assign(values);
  }
}

void select_strongest_features(Backend& backend, Dataset& dataset, FeatureWeights& weights,
                               int64_t count) {
  std::vector<float> strengths =
      (weights.without_holdout.size() > 0 ? weights.without_holdout : weights.with_holdout)
          .download();
  const std::vector<uint32_t> counts = dataset.document_counts.download();
  for (size_t id = 0; id < counts.size(); ++id)
    strengths[id] *= strengths[id] * strengths[id] * static_cast<float>(counts[id]);
  std::vector<uint32_t> ids(counts.size());
  std::ranges::iota(ids, 0);
  std::ranges::nth_element(ids, ids.begin() + count, std::greater(), [&](uint32_t id) {
    return make_rank_key(strengths[id], static_cast<int32_t>(id));
  });

  // The retained features stay in descending order of frequency.
  std::vector<uint32_t> new_ids_plus_1(ids.size());
  for (const uint32_t id : std::span(ids).first(count)) new_ids_plus_1[id] = 1;
  ids.clear();
  for (uint32_t id = 0; id < new_ids_plus_1.size(); ++id) {
    if (new_ids_plus_1[id] == 0) continue;
    ids.push_back(id);
    new_ids_plus_1[id] = ids.size();
  }
  renumber_ids(backend, dataset, new_ids_plus_1);
  gather_values(dataset.vocabulary.keys, ids);
  gather_values(weights.with_holdout, ids);
  gather_values(weights.without_holdout, ids);
}

std::vector<uint32_t> extend_vocabulary(Backend& backend, Dataset& dataset, FeatureWeights& weights,
                                        const Encoder& initial) {
  std::vector<uint64_t> keys = initial.vocabulary.keys.download();
  std::vector<uint32_t> slots = initial.vocabulary.slots.download();
  const VocabularyView lookup{keys.data(), slots.data(), std::countr_zero(slots.size())};
  const std::vector<uint64_t> dataset_keys = dataset.vocabulary.keys.download();
  std::vector<uint32_t> new_ids_plus_1;
  new_ids_plus_1.reserve(dataset_keys.size());
  for (const uint64_t key : dataset_keys) new_ids_plus_1.push_back(lookup.find(key) + 1);

  const std::vector<float> dataset_weights = weights.with_holdout.download();
  std::vector<uint32_t> added;
  for (uint32_t id = 0; id < dataset_keys.size(); ++id) {
    if (new_ids_plus_1[id] != 0 || dataset_weights[id] == kNegligibleWeight) continue;
    added.push_back(id);
    keys.push_back(dataset_keys[id]);
    new_ids_plus_1[id] = keys.size();
  }
  renumber_ids(backend, dataset, new_ids_plus_1);
  dataset.vocabulary.keys.assign(keys);
  const std::vector<float> initial_weights = initial.feature_weights.download();
  gather_values(weights.with_holdout, added, initial_weights);
  gather_values(weights.without_holdout, added, initial_weights);
  return new_ids_plus_1;
}

}  // namespace nnsim
