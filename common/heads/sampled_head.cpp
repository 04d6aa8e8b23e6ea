#include "common/heads/sampled_head.h"

#include <numbers>
#include <numeric>

namespace nnsim {
namespace {

// Uniform values of this standard deviation, four per hash. Normal values would take seconds.
void fill_uniform(std::span<float> row, float deviation, uint64_t seed) {
  const float scale = deviation * std::numbers::sqrt3_v<float> / 0x8000;
  uint64_t bits = 0;
  for (size_t i = 0; i < row.size(); ++i, bits <<= 16) {
    if (i % 4 == 0) bits = mix_hash(combine_hashes(seed, i));
    row[i] = scale * static_cast<float>(static_cast<int16_t>(bits >> 48));
  }
}

void overwrite_prefix(Array<float>& target, const std::vector<float>& values) {
  target.get_memory().upload(target.data(), values.data(), std::ssize(values) * sizeof(float));
}

// Fits a sigmoid to each document's best labels only. Otherwise a few documents that give thousands
// of labels a high score would outweigh all the others.
void add_top_scores(Backend& backend, MatrixView x, LabelWeights parameters,
                    const RaggedArray& targets, int64_t first_row, Calibrator& calibrator) {
  constexpr int64_t kFittedRanks = 5;
  const int k = static_cast<int>(std::min(kFittedRanks, parameters.weights.rows));
  const std::vector<uint64_t> best = rank_labels(backend, x, parameters, k);
  for (int64_t row = 0; row < x.rows; ++row) {
    std::vector<float> scores;
    std::vector<int32_t> positive_ranks;
    for (int rank = 0; rank < k; ++rank) {
      const uint64_t key = best[row * k + rank];
      scores.push_back(get_ranked_score(key));
      if (std::ranges::binary_search(targets[first_row + row], get_ranked_label(key)))
        positive_ranks.push_back(rank);
    }
    calibrator.add(scores, positive_ranks);
  }
}

// A softmax needs every score. There are too many to download, so the device makes a histogram.
void add_score_histograms(Backend& backend, MatrixView x, LabelWeights parameters,
                          const RaggedArray& targets, int64_t first_row, Calibrator& calibrator) {
  Memory& memory = backend.get_device_memory();
  DeviceRaggedArray device_targets(memory);
  device_targets.assign(targets);
  Array<float> target_scores(memory, targets.starts[first_row + x.rows]);
  Array<uint64_t> keys(memory, x.rows);
  Array<uint32_t> bins(memory, x.rows * RankLabels::kBinStride);
  backend.execute(RankLabels{.x = x,
                             .parameters = parameters,
                             .k = 1,
                             .keys = keys.data(),
                             .bins = bins.data(),
                             .targets = device_targets.view().slice(first_row, first_row + x.rows),
                             .target_scores = target_scores.data()});
  const std::vector<uint64_t> best = keys.download();
  const std::vector<uint32_t> counts = bins.download();
  const std::vector<float> scores = target_scores.download();
  for (int64_t row = 0; row < x.rows; ++row) {
    const std::span<const int32_t> labels = targets[first_row + row];
    const int64_t known_count = lower_bound(labels.data(), std::ssize(labels),
                                            static_cast<int32_t>(parameters.weights.rows));
    calibrator.add(std::span(counts).subspan(row * RankLabels::kBinStride, kScoreBins),
                   get_ranked_score(best[row]),
                   std::ranges::contains(labels, get_ranked_label(best[row])),
                   std::span(scores).subspan(targets.starts[first_row + row], known_count));
  }
}

}  // namespace

// Few labels have a non-zero gradient, so computing the scores is nearly all of a step.
OpCost SampledHead::estimate_cost(Pass pass, double row_count, double /*entry_count*/) const {
  constexpr double kTypicalLabelsPerRow = 8;
  if (pass != Pass::kForward && pass != Pass::kSampledStep) return {};
  const double label_count =
      negatives_ == NegativeSampling::kAll ? get_unit_count() : kTypicalLabelsPerRow * row_count;
  return {2 * row_count * label_count * get_input_count(),
          2 * sizeof(float) * label_count * get_input_count()};
}

std::vector<Tensor> SampledHead::get_tensors() {
  const int64_t stride = pad_columns(get_input_count());
  std::vector<Tensor> tensors = {{"label_rows", "F32", {get_unit_count(), stride}, &weights_},
                                 {"bias", "F32", {get_unit_count()}, &bias_}};
  if (const int64_t count = index_.config.centroid_count; count > 0) {
    tensors.insert(tensors.end(), {{"centres", "F32", {count, stride}, &index_.centroids},
                                   {"centre_biases", "F32", {count}, &index_.biases},
                                   {"group_members", "I32", {get_unit_count()}, &index_.labels},
                                   {"group_starts", "I32", {count + 2}, &index_.starts}});
  }
  return tensors;
}

void SampledHead::begin_training(Backend& backend, uint64_t seed) {
  constexpr int64_t kRowsPerUpload = 4096;
  Memory& memory = backend.get_device_memory();
  const int64_t stride = pad_columns(get_input_count());
  const float deviation = output_.weight_gain / std::sqrt(static_cast<float>(get_input_count()));
  weights_ = Array<float>(memory, get_unit_count() * stride);
  std::vector<float> bias(get_unit_count(), output_.initial_preactivation);
  std::vector<float> rows(kRowsPerUpload * stride);
  for (int64_t first = 0; first < get_unit_count(); first += kRowsPerUpload) {
    const int64_t count = std::min(kRowsPerUpload, get_unit_count() - first);
    for (int64_t label = first; label < first + count; ++label) {
      const std::span row = std::span(rows).subspan((label - first) * stride, get_input_count());
      fill_uniform(row, deviation, combine_hashes(seed, label));
      bias[label] -= output_.initial_input_mean * std::reduce(row.begin(), row.end());
    }
    memory.upload(weights_.data() + first * stride, rows.data(), count * stride * sizeof(float));
  }
  bias_ = Array<float>(memory, bias);
  accumulators_ = Array<float>(memory, get_unit_count());
  sampler_.emplace(memory, negatives_, get_parameters().weights, mix_hash(seed));
}

// Each Adagrad accumulator starts at the label's document count, so that a well-trained label
// continues with small steps.
void SampledHead::copy_weights_from(Backend& /*backend*/, const Module& source) {
  const auto& trained = static_cast<const SampledHead&>(source);
  overwrite_prefix(weights_, trained.weights_.download());
  overwrite_prefix(bias_, trained.bias_.download());
  overwrite_prefix(accumulators_,
                   {label_counts_.begin(), label_counts_.begin() + trained.get_unit_count()});
}

std::vector<Tensor> SampledHead::get_training_state() {
  std::vector<Tensor> state = get_tensors();
  state.push_back({"accumulators", "F32", {get_unit_count()}, &accumulators_});
  sampler_->append_tensors(state);
  return state;
}

void SampledHead::end_training(Backend& /*backend*/) {
  accumulators_ = Array<float>();
  sampler_.reset();
}

// Large batches reuse each label's weights for many rows while they are in the cache.
int64_t SampledHead::get_batch_rows(int64_t default_rows, int64_t value_count) const {
  constexpr int64_t kMaxRows = 1 << 13;
  constexpr int64_t kMaxValues = 1 << 23;
  return std::max(std::min(kMaxRows, kMaxValues / value_count), default_rows);
}

void SampledHead::validate_ranking_mode(RankingMode mode) const {
  if (index_.config.probe_count == 0) OutputHead::validate_ranking_mode(mode);
}

void SampledHead::predict(Workspace& workspace, const Calibration& calibration, RankingMode mode,
                          PredictionRows out) const {
  const MatrixView x = workspace.get_head_input().x;
  const bool uses_index = mode == RankingMode::kShortlist ||
                          (mode == RankingMode::kAuto &&
                           out.k <= LabelIndexConfig::kMeasuredRanks && index_.config.is_default());
  workspace.get_ops().ops.emplace_back(
      RankLabels{x, get_parameters(), out.k, workspace.rank_keys.resize(x.rows * out.k),
                 calibration, out.data, uses_index ? index_.view(x.columns) : LabelIndexView()});
}

void SampledHead::backward(Workspace& workspace, Gradient grad_scores) const {
  const LayerInput input = workspace.get_head_input();
  workspace.get_ops().ops.emplace_back(LinearBackward{input.x,
                                                      input.x_activation,
                                                      grad_scores,
                                                      {},
                                                      get_parameters().weights,
                                                      workspace.get_head_grad_input()});
}

// SampledStep also updates the weights, after it has used them for the gradient.
void SampledHead::compute_loss(Workspace& workspace, const LossArguments& arguments) {
  const LayerInput input = workspace.get_head_input();
  const LabelSample sample =
      sampler_->draw(input.x, arguments, workspace.begin_head_section(Pass::kSampling));
  workspace.begin_head_section(Pass::kSampledStep)
      .emplace_back(SampledStep{input.x, input.x_activation, arguments.targets, sample,
                                get_parameters(), accumulators_.data(),
                                arguments.rates ? arguments.rates->sampled_head : 0,
                                workspace.get_head_grad_input(), arguments.losses});
}

double SampledHead::get_mean_target_weight(const RaggedArray& targets) const {
  double sum = 0;
  for (int64_t row = 0; row < targets.size(); ++row) sum += std::sqrt(targets[row].size());
  return sum / static_cast<double>(targets.values.size());
}

void SampledHead::build_index(Workspace& workspace, std::span<const uint32_t> label_counts) {
  workspace.execute();
  index_ = build_label_index(workspace.get_backend(), get_parameters(), label_counts,
                             workspace.get_head_input().x);
}

std::vector<uint64_t> SampledHead::rank_scores(Workspace& workspace, int k) const {
  workspace.execute();
  return rank_labels(workspace.get_backend(), workspace.get_head_input().x, get_parameters(), k);
}

void SampledHead::add_scores(Workspace& workspace, const RaggedArray& targets, int64_t first_row,
                             std::span<const float> shifts, Calibrator& calibrator) const {
  workspace.execute();
  std::vector<float> bias = bias_.download();
  for (size_t label = 0; label < shifts.size(); ++label) bias[label] += shifts[label];
  Array<float> shifted_bias(bias_.get_memory(), bias);
  (calibrator.is_multi_label() ? add_top_scores : add_score_histograms)(
      workspace.get_backend(), workspace.get_head_input().x,
      {get_parameters().weights, shifted_bias.data()}, targets, first_row, calibrator);
}

}  // namespace nnsim
