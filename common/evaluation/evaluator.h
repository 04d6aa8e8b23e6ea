#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/inference/predictor.h"

namespace nnsim {

// One label's metrics, over each document's top-1 prediction.
struct LabelScore {
  std::string label;
  int32_t label_id;  // in the evaluation's LabelTable
  bool is_known;     // the model has the label
  int64_t support;   // documents that have the label
  int64_t predicted;
  int64_t correct;
  double precision, recall, f1;
};

// The documents whose best label reaches a threshold.
struct Coverage {
  double threshold;
  int64_t document_count;
  double fraction;  // of all documents
  double accuracy;
};

// The documents whose top-1 probability is in one of CountMetrics::kBins equal intervals.
struct ReliabilityBin {
  int64_t document_count;
  double probability;  // the mean
  double accuracy;
};

constexpr int kReportedRanks[] = {1, 3, 5};

// docs/verify-and-explain.md defines each metric.
struct Evaluation {
  int64_t document_count = 0;
  std::array<double, CountMetrics::kRanks> precision_at{};  // indexed by k - 1
  std::array<double, CountMetrics::kRanks> recall_at{};
  std::array<double, CountMetrics::kRanks> ndcg_at{};
  // Present if the model stores label counts.
  std::optional<std::array<double, CountMetrics::kRanks>> propensity_scored_at;
  double micro_precision = 0;
  double micro_recall = 0;
  double micro_f1 = 0;
  double macro_f1 = 0;
  double calibration_error = 0;
  std::array<Coverage, CountMetrics::kLevels> coverage{};  // in ascending order of threshold
  std::array<ReliabilityBin, CountMetrics::kBins> reliability{};
  std::vector<LabelScore> per_label;  // labels that occur or are predicted, sorted by name
};

// Evaluates batches of labelled documents. The counters stay on the device until compute_result.
class Evaluator {
 public:
  // known_labels numbers the model's labels, as the documents spell them, and must outlive the
  // evaluator. By default they are spelt as in the model.
  explicit Evaluator(Predictor& predictor, DecisionRule rule = {},
                     const LabelTable* known_labels = nullptr);

  void add(const Documents& documents);
  // The two steps of that call, for rows that are already encoded.
  RaggedArray encode_labels(const Documents& documents);
  void add(RowsView rows, const RaggedArray& labels);

  Evaluation compute_result() const { return compute_result(std::array{this}, label_table_); }
  // Returns the result on the documents of all `evaluators`, which have the same known labels.
  // `labels` extends those, and gives the ids of the result.
  static Evaluation compute_result(std::span<const Evaluator* const> evaluators, LabelTable labels);

 private:
  void count_metrics(RowsView rows, const RaggedArray& labels, int counted_ranks, int k);
  void count_more_ranks(RowsView rows, const RaggedArray& labels,
                        std::span<const int64_t> documents, int counted_ranks);
  void resize_counters();
  int get_model_label_count() const { return predictor_.get_model().get_label_count(); }

  Predictor& predictor_;
  DecisionRule rule_;
  std::unique_ptr<LabelTable> model_labels_;  // null if the known labels were given
  LabelTable label_table_;
  DeviceRaggedArray targets_;
  Array<uint64_t> counts_;
  Array<uint32_t> label_weights_;
  int64_t document_count_ = 0;
};

}  // namespace nnsim
