// The most frequent labels form cluster 0, which is always scored. The others are clustered by the
// correlation of their scores over documents.
#include "common/heads/label_index.h"

#include <algorithm>
#include <numeric>

#include "common/base/error.h"

namespace nnsim {
namespace {

constexpr int64_t kLabelsPerFrequentLabel = 20;
constexpr int64_t kSamplesPerCentroid = 24;
constexpr int kKMeansIterations = 3;
// The probe count is tuned on training documents, so it uses only this part of the allowed misses.
constexpr double kMissBudgetFraction = 0.4;

// Rows on the host, each with a bias.
struct HostRows {
  HostRows(int64_t count, int columns)
      : columns(columns), values(count * pad_columns(columns)), bias(count) {}

  std::span<float> row(int64_t index) {
    return std::span(values).subspan(index * pad_columns(columns), pad_columns(columns));
  }
  MatrixView make_view(Array<float>& device_values) const {
    return {device_values.data(), std::ssize(bias), columns};
  }
  void add(int64_t index, std::span<const float> other, float factor) {
    std::ranges::transform(row(index), other, row(index).begin(),
                           [factor](float sum, float value) { return sum + factor * value; });
  }

  int columns;
  std::vector<float> values;
  std::vector<float> bias;
};

// out = rows * matrix, on the device.
HostRows multiply_matrices(Backend& backend, const HostRows& rows, const HostRows& matrix) {
  Memory& memory = backend.get_device_memory();
  HostRows out(std::ssize(rows.bias), matrix.columns);
  Array<float> a(memory, rows.values);
  Array<float> b(memory, matrix.values);
  Array<float> product(memory, std::ssize(out.values));
  backend.execute(LinearForward{rows.make_view(a), matrix.make_view(b), nullptr, Activation::kNone,
                                out.make_view(product)});
  out.values = product.download();
  return out;
}

// The covariance matrix of x's columns, up to a constant factor.
HostRows compute_covariance(Backend& backend, MatrixView x) {
  HostRows hidden(x.rows, x.columns);
  backend.get_device_memory().download(hidden.values.data(), x.data,
                                       x.rows * x.stride() * sizeof(float));
  HostRows mean(1, hidden.columns);
  for (int64_t i = 0; i < x.rows; ++i) mean.add(0, hidden.row(i), 1 / static_cast<float>(x.rows));
  HostRows sums(hidden.columns, hidden.columns);
  for (int64_t i = 0; i < x.rows; ++i) {
    hidden.add(i, mean.row(0), -1);
    for (int unit = 0; unit < hidden.columns; ++unit)
      sums.add(unit, hidden.row(i), hidden.row(i)[unit]);
  }
  return sums;
}

// Returns rows * covariance, with each row divided by the standard deviation of its score. A
// label's dot product with one of these is monotonic in the correlation of their scores.
HostRows compute_correlation_vectors(Backend& backend, HostRows& rows, const HostRows& covariance) {
  HostRows vectors = multiply_matrices(backend, rows, covariance);
  for (int64_t i = 0; i < std::ssize(rows.bias); ++i) {
    const std::span row = vectors.row(i);
    const float variance = std::transform_reduce(row.begin(), row.end(), rows.row(i).begin(), 0.0F);
    const float factor = variance > 0 ? 1 / std::sqrt(variance) : 0;
    for (float& value : row) value *= factor;
  }
  return vectors;
}

std::vector<int32_t> find_best_rows(Backend& backend, MatrixView x, LabelWeights rows, int k) {
  std::vector<int32_t> best(x.rows * k);
  std::ranges::transform(rank_labels(backend, x, rows, k), best.begin(), get_ranked_label);
  return best;
}

std::vector<int32_t> find_best_centroids(Backend& backend, MatrixView x, const HostRows& centroids,
                                         int k) {
  Array<float> values(backend.get_device_memory(), centroids.values);
  Array<float> bias(backend.get_device_memory(), centroids.bias);
  return find_best_rows(backend, x, {centroids.make_view(values), bias.data()}, k);
}

// Runs k-means on an evenly spaced sample of the labels. Returns each cluster's correlation vector.
HostRows find_clusters(Backend& backend, HostRows& weights, std::span<const int32_t> labels,
                       const HostRows& covariance, int64_t count) {
  const int64_t sample_count = std::min(std::ssize(labels), kSamplesPerCentroid * count);
  HostRows sample(sample_count, weights.columns);
  for (int64_t i = 0; i < sample_count; ++i)
    sample.add(i, weights.row(labels[get_partition_start(std::ssize(labels), sample_count, i)]), 1);
  std::vector<int32_t> nearest(sample_count, kNoLabel);
  for (int32_t centroid = 0; centroid < count; ++centroid)
    nearest[get_partition_start(sample_count, count, centroid)] = centroid;
  Array<float> device_sample(backend.get_device_memory(), sample.values);
  for (int iteration = 0;; ++iteration) {
    HostRows sums(count, weights.columns);
    for (int64_t i = 0; i < sample_count; ++i) {
      if (nearest[i] != kNoLabel) sums.add(nearest[i], sample.row(i), 1);
    }
    HostRows vectors = compute_correlation_vectors(backend, sums, covariance);
    if (iteration == kKMeansIterations) return vectors;
    nearest = find_best_centroids(backend, sample.make_view(device_sample), vectors, 1);
  }
}

// A centroid's score is the mean of its labels' scores. An empty cluster gets the lowest score.
HostRows compute_centroids(HostRows& weights, const RaggedArray& clusters) {
  HostRows centroids(clusters.size() - 1, weights.columns);
  for (int64_t centroid = 0; centroid + 1 < clusters.size(); ++centroid) {
    const std::span<const int32_t> labels = clusters[centroid + 1];
    if (labels.empty()) centroids.bias[centroid] = std::numeric_limits<float>::lowest();
    for (const int32_t label : labels) {
      centroids.add(centroid, weights.row(label), 1 / static_cast<float>(labels.size()));
      centroids.bias[centroid] += weights.bias[label] / static_cast<float>(labels.size());
    }
  }
  return centroids;
}

// Finds the smallest probe count that has enough recall of the rows' best labels.
LabelIndexConfig choose_probe_count(Backend& backend, LabelWeights parameters, MatrixView x,
                                    const HostRows& centroids, const RaggedArray& cluster_by_label,
                                    const RaggedArray& clusters) {
  const int count = static_cast<int>(centroids.bias.size());
  const int ranks = std::min<int>(LabelIndexConfig::kMeasuredRanks, parameters.weights.rows);
  // The increments from each additional probe. Index 0 is for the cluster of frequent labels.
  std::vector<double> hits(count + 1);
  std::vector<double> scored(count + 1);
  const std::vector<int32_t> best = find_best_rows(backend, x, parameters, ranks);
  const std::vector<int32_t> order = find_best_centroids(backend, x, centroids, count);
  std::vector<int> probe_by_cluster(count + 1);
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int probe = 0; probe <= count; ++probe) {
      const int cluster = probe == 0 ? 0 : 1 + order[row * count + probe - 1];
      probe_by_cluster[cluster] = probe;
      scored[probe] += static_cast<double>(clusters[cluster].size());
    }
    for (int rank = 0; rank < ranks; ++rank)
      ++hits[probe_by_cluster[cluster_by_label.values[best[row * ranks + rank]]]];
  }
  std::partial_sum(hits.begin(), hits.end(), hits.begin());
  std::partial_sum(scored.begin(), scored.end(), scored.begin());
  // Assumes three more misses than were observed, in case the sample is small (the rule of three).
  const double max_misses =
      kMissBudgetFraction * (1 - LabelIndexConfig::kMinRecall) * hits.back() - 3;
  int probe_count = 1;
  while (probe_count < count && hits.back() - hits[probe_count] > max_misses) ++probe_count;
  return {count, probe_count, hits[probe_count] / hits.back(), scored[probe_count] / scored.back()};
}

}  // namespace

void LabelIndex::validate(int label_count) const {
  if (config.centroid_count == 0) return;
  std::vector<bool> seen(label_count);
  for (const int32_t label : std::span(labels.data(), label_count)) {
    if (label < 0 || label >= label_count || seen[label])
      throw CorruptFieldError("an entry of group_members", std::to_string(label),
                              "each label once");
    seen[label] = true;
  }
  for (int64_t i = 0; i < starts.size(); ++i) {
    require_range("an entry of group_starts", starts[i],
                  i + 1 == starts.size() ? label_count
                  : i > 0                ? starts[i - 1]
                                         : 0,
                  i > 0 ? label_count : 0);
  }
}

std::vector<uint64_t> rank_labels(Backend& backend, MatrixView x, LabelWeights parameters, int k) {
  Array<uint64_t> keys(backend.get_device_memory(), x.rows * k);
  backend.execute(RankLabels{x, parameters, k, keys.data()});
  return keys.download();
}

LabelIndex build_label_index(Backend& backend, LabelWeights parameters,
                             std::span<const uint32_t> counts, MatrixView x) {
  Memory& memory = backend.get_device_memory();
  const auto label_count = static_cast<int32_t>(parameters.weights.rows);
  std::vector<int32_t> by_count(label_count);
  std::ranges::iota(by_count, 0);
  std::ranges::stable_sort(by_count, std::greater(), [&](int32_t label) { return counts[label]; });
  const std::span rare = std::span(by_count).subspan(
      std::max<int64_t>(label_count / kLabelsPerFrequentLabel,
                        std::min(LabelIndexConfig::kMeasuredRanks, label_count - 1)));

  HostRows weights(label_count, x.columns);
  memory.download(weights.values.data(), parameters.weights.data,
                  std::ssize(weights.values) * sizeof(float));
  memory.download(weights.bias.data(), parameters.bias, label_count * sizeof(float));
  const auto count = std::min<int64_t>(get_max_centroid_count(label_count), std::ssize(rare));
  const std::vector<int32_t> nearest = find_best_centroids(
      backend, parameters.weights,
      find_clusters(backend, weights, rare, compute_covariance(backend, x), count), 1);
  RaggedArray cluster_by_label{std::vector<int64_t>(label_count + 1),
                               std::vector<int32_t>(label_count)};
  std::ranges::iota(cluster_by_label.starts, 0);
  for (const int32_t label : rare) cluster_by_label.values[label] = 1 + nearest[label];
  const RaggedArray clusters = cluster_by_label.transpose(count + 1);
  const HostRows centroids = compute_centroids(weights, clusters);

  return {choose_probe_count(backend, parameters, x, centroids, cluster_by_label, clusters),
          {memory, centroids.values},
          {memory, centroids.bias},
          {memory, clusters.values},
          {memory, std::vector<int32_t>(clusters.starts.begin(), clusters.starts.end())}};
}

}  // namespace nnsim
