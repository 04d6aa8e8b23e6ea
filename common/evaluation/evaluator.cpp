#include "common/evaluation/evaluator.h"

#include <algorithm>
#include <cmath>

namespace nnsim {
namespace {

// The factor by which k grows when a document needs more of its labels ranked.
constexpr int kRankGrowth = 8;

template <class Numerator>
double get_ratio(Numerator numerator, int64_t denominator) {
  return denominator > 0 ? static_cast<double>(numerator) / static_cast<double>(denominator) : 0;
}

// Inverse propensity in fixed point, with the default A and B of Jain, Prabhu and Varma (2016).
uint32_t compute_inverse_propensity(uint32_t label_frequency, int64_t document_count) {
  constexpr double kA = 0.55;
  constexpr double kB = 1.5;
  const double factor = std::max(std::log(static_cast<double>(document_count)) - 1, 0.0);
  return std::lround((1 + factor * std::pow((kB + 1) / (label_frequency + kB), kA)) /
                     CountMetrics::kPropensityUnit);
}

using Counts = std::vector<int64_t>;

void compute_probability_metrics(const Counts& counts, Evaluation& result) {
  for (int bin = 0; bin < CountMetrics::kBins; ++bin) {
    const int64_t correct = counts[CountMetrics::get_bin_index(bin, true)];
    const int64_t document_count = correct + counts[CountMetrics::get_bin_index(bin, false)];
    const double probability_sum =
        static_cast<double>(counts[CountMetrics::get_bin_probability_index(bin)]) *
        CountMetrics::kProbabilityUnit;
    result.reliability[bin] = {document_count, get_ratio(probability_sum, document_count),
                               get_ratio(correct, document_count)};
    result.calibration_error +=
        get_ratio(std::abs(probability_sum - static_cast<double>(correct)), result.document_count);
  }
  int64_t correct = 0;
  int64_t incorrect = 0;
  for (int level = CountMetrics::kLevels - 1; level >= 0; --level) {
    correct += counts[CountMetrics::get_level_index(level, true)];
    incorrect += counts[CountMetrics::get_level_index(level, false)];
    result.coverage[level] = {CountMetrics::get_level_threshold(level), correct + incorrect,
                              get_ratio(correct + incorrect, result.document_count),
                              get_ratio(correct, correct + incorrect)};
  }
}

void compute_label_metrics(const Counts& counts, const LabelTable& labels, int model_label_count,
                           Evaluation& result) {
  double f1_sum = 0;
  for (int32_t label = 0; label < labels.size(); ++label) {
    const int64_t support = counts[CountMetrics::get_label_index(label, CountMetrics::kSupport)];
    const int64_t predicted =
        counts[CountMetrics::get_label_index(label, CountMetrics::kPredicted)];
    const int64_t correct = counts[CountMetrics::get_label_index(label, CountMetrics::kCorrect)];
    if (support + predicted == 0) continue;
    result.per_label.push_back({labels.get_name(label), label, label < model_label_count, support,
                                predicted, correct, get_ratio(correct, predicted),
                                get_ratio(correct, support),
                                get_ratio(2 * correct, support + predicted)});
    f1_sum += result.per_label.back().f1;
  }
  result.macro_f1 = get_ratio(f1_sum, std::ssize(result.per_label));
  std::ranges::sort(result.per_label, {}, &LabelScore::label);
}

void compute_ndcg(const Counts& counts, Evaluation& result) {
  for (int label_count = 1; label_count <= CountMetrics::kRanks; ++label_count) {
    double gain = 0;
    double ideal = 0;
    for (int rank = 0; rank < CountMetrics::kRanks; ++rank) {
      gain += static_cast<double>(counts[CountMetrics::get_hit_index(rank, label_count)]) /
              std::log2(rank + 2);
      if (rank < label_count) ideal += 1 / std::log2(rank + 2);
      result.ndcg_at[rank] += get_ratio(gain / ideal, result.document_count);
    }
  }
}

auto compute_propensity_scores(const Counts& counts) {
  std::array<double, CountMetrics::kRanks> scores{};
  int64_t actual = 0;
  int64_t ideal = 0;
  for (int rank = 0; rank < CountMetrics::kRanks; ++rank) {
    actual += counts[CountMetrics::get_propensity_index(rank, false)];
    ideal += counts[CountMetrics::get_propensity_index(rank, true)];
    scores[rank] = get_ratio(actual, ideal);
  }
  return scores;
}

// Requires the result of compute_label_metrics.
void compute_ranking_metrics(const Counts& counts, Evaluation& result) {
  int64_t target_count = 0;
  for (const LabelScore& label : result.per_label) target_count += label.support;
  int64_t hits = 0;
  for (int rank = 0; rank < CountMetrics::kRanks; ++rank) {
    for (int label_count = 1; label_count <= CountMetrics::kRanks; ++label_count)
      hits += counts[CountMetrics::get_hit_index(rank, label_count)];
    result.precision_at[rank] = get_ratio(hits, result.document_count * (rank + 1));
    result.recall_at[rank] = get_ratio(hits, target_count);
  }
  const int64_t correct = counts[CountMetrics::get_selected_index(true)];
  const int64_t selected = correct + counts[CountMetrics::get_selected_index(false)];
  result.micro_precision = get_ratio(correct, selected);
  result.micro_recall = get_ratio(correct, target_count);
  result.micro_f1 = get_ratio(2 * correct, selected + target_count);
}

}  // namespace

Evaluator::Evaluator(Predictor& predictor, DecisionRule rule, const LabelTable* known_labels)
    : predictor_(predictor),
      rule_(rule),
      targets_(predictor.get_backend().get_device_memory()),
      counts_(predictor.get_backend().get_device_memory()),
      label_weights_(predictor.get_backend().get_device_memory()) {
  if (known_labels == nullptr) {
    known_labels = (model_labels_ = std::make_unique<LabelTable>()).get();
    for (const std::string& label : predictor.get_model().labels) model_labels_->get_or_add(label);
  }
  label_table_ = LabelTable(known_labels);
  std::vector<uint32_t> weights = predictor.get_model().label_counts.download();
  for (uint32_t& count : weights)
    count = compute_inverse_propensity(count, predictor.get_model().hyperparameters.document_count);
  label_weights_.assign(weights);
  resize_counters();
}

void Evaluator::resize_counters() {
  const int64_t label_count = label_table_.size();
  counts_.resize(CountMetrics::size(label_count));
  if (const Model& model = predictor_.get_model(); model.has_label_counts)
    label_weights_.append(
        std::vector(label_count - label_weights_.size(),
                    compute_inverse_propensity(0, model.hyperparameters.document_count)));
}

void Evaluator::add(const Documents& documents) {
  add(predictor_.encode(documents), encode_labels(documents));
}

RaggedArray Evaluator::encode_labels(const Documents& documents) {
  RaggedArray labels;
  label_table_.encode_labels(documents, labels);
  resize_counters();
  return labels;
}

void Evaluator::add(RowsView rows, const RaggedArray& labels) {
  count_metrics(rows, labels, 0, std::min(CountMetrics::kRanks, get_model_label_count()));
  document_count_ += rows.count;
}

// If the rule selects a document's k-th label, it may select more, so those are ranked again.
void Evaluator::count_metrics(RowsView rows, const RaggedArray& labels, int counted_ranks, int k) {
  targets_.assign(labels);
  const Array<Prediction>& predictions = predictor_.predict(rows, k);
  predictor_.get_backend().execute(
      CountMetrics{predictions.data(), k, counted_ranks, rule_, targets_.view(), counts_.data(),
                   predictor_.get_model().has_label_counts ? label_weights_.data() : nullptr});

  // If the probabilities sum to 1, those after the k-th are below 1 / k.
  const bool multi_label = predictor_.get_model().calibration.multi_label;
  if (k == get_model_label_count() || (!multi_label && rule_.threshold * k > 1)) return;
  const std::vector<Prediction> ranked = predictions.download();
  std::vector<int64_t> unfinished;
  for (int64_t document = 0; document < rows.count; ++document) {
    if (rule_.selects(k - 1, ranked[(document + 1) * k - 1].probability))
      unfinished.push_back(document);
  }
  if (!unfinished.empty()) count_more_ranks(rows, labels, unfinished, k);
}

void Evaluator::count_more_ranks(RowsView rows, const RaggedArray& labels,
                                 std::span<const int64_t> documents, int counted_ranks) {
  Memory& memory = predictor_.get_backend().get_device_memory();
  std::vector<RowSpan> all_spans(rows.count);
  memory.download(all_spans.data(), rows.spans, std::ssize(all_spans) * sizeof(RowSpan));
  const int k = std::min(counted_ranks * kRankGrowth, get_model_label_count());
  const size_t batch_size =
      ceil_div(predictor_.get_backend().get_device_info().activation_floats, k);
  for (size_t first = 0; first < documents.size(); first += batch_size) {
    const auto batch = documents.subspan(first, std::min(batch_size, documents.size() - first));
    std::vector<RowSpan> spans;
    for (const int64_t document : batch) spans.push_back(all_spans[document]);
    Array<RowSpan> device_spans(memory, spans);
    count_metrics(rows.with_spans(device_spans.data(), device_spans.size()), labels.gather(batch),
                  counted_ranks, k);
  }
}

Evaluation Evaluator::compute_result(std::span<const Evaluator* const> evaluators,
                                     LabelTable labels) {
  const Model& model = evaluators.front()->predictor_.get_model();
  const int known_count = model.get_label_count();
  Counts counts(CountMetrics::size(labels.size()));
  Evaluation result;
  for (const Evaluator* evaluator : evaluators) {
    result.document_count += evaluator->document_count_;
    const std::vector<uint64_t> added = evaluator->counts_.download();
    for (int64_t i = 0; i < CountMetrics::size(known_count); ++i)
      counts[i] += static_cast<int64_t>(added[i]);
    // Each evaluator numbers the unseen labels in its own order. They are never predicted.
    for (int32_t id = known_count; id < evaluator->label_table_.size(); ++id) {
      const int32_t label = labels.get_or_add(evaluator->label_table_.get_name(id));
      counts.resize(CountMetrics::size(labels.size()));
      counts[CountMetrics::get_label_index(label, CountMetrics::kSupport)] +=
          static_cast<int64_t>(added[CountMetrics::get_label_index(id, CountMetrics::kSupport)]);
    }
  }
  compute_probability_metrics(counts, result);
  compute_label_metrics(counts, labels, known_count, result);
  compute_ranking_metrics(counts, result);
  compute_ndcg(counts, result);
  if (model.has_label_counts) result.propensity_scored_at = compute_propensity_scores(counts);
  return result;
}

}  // namespace nnsim
