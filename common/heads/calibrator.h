// Fits the mapping from scores to probabilities on held-out documents.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "common/heads/validation.h"
#include "common/ops/loss.h"
#include "common/ops/top_k.h"

namespace nnsim {

// The starting point of a fit, and the mean of its Gaussian prior.
Calibration get_prior_calibration(bool multi_label, int label_count, Loss loss = Loss::kHinge);

// Accumulates histograms of scores, so its size does not grow with the number of labels.
class Calibrator {
 public:
  // Under a cross-entropy the scores are already logits, and all segments share one slope.
  Calibrator(bool multi_label, int label_count, Loss loss = Loss::kHinge);

  // Predicting one of these labels means taking no action. It must precede add().
  void set_abstention_labels(std::vector<int32_t> labels) {
    abstention_labels_ = std::move(labels);
  }

  // A target that the model lacks has an id of at least scores.size().
  void add(std::span<const float> scores, std::span<const int32_t> targets);

  // The same for a softmax of hinge scores, from their histogram by get_score_bin. target_scores
  // omits the targets that the model lacks.
  void add(std::span<const uint32_t> bins, float best_score, bool correct,
           std::span<const float> target_scores);

  bool is_multi_label() const { return prior_.multi_label; }
  // Returns the maximum a posteriori calibration.
  Calibration fit() const;
  // The negative log posterior per document.
  double compute_mean_loss(const Calibration& calibration) const;
  // See Validation::from_outcomes for `groups`.
  Validation compute_validation(const Calibration& calibration,
                                std::span<const int32_t> groups = {}) const;
  // Measures only the actions: a correct abstention is left out, and a wrong one is never covered.
  Validation compute_action_validation(const Calibration& calibration) const;

 private:
  static constexpr int kBins = kScoreBins;
  static constexpr int kParameters = Calibration::kSegmentCount + 1;
  using Vector = std::array<double, kParameters>;

  // A non-empty bin of one document's histogram.
  struct BinCount {
    uint32_t bin;
    uint32_t count;
  };
  struct Document {
    float best_score;
    bool correct;
    bool is_fitted;  // labels are exclusive, and the model has one of its targets
    size_t bins_end;
    bool abstains = false;
  };
  struct Objective;

  int get_bin(float score) const;
  float get_bin_score(int bin) const;
  Vector get_basis(int bin) const;
  void end_document(float best_score, bool correct, std::span<const float> target_scores);
  Objective evaluate_objective(const Vector& parameters) const;

  std::vector<Validation::Outcome> compute_outcomes(const Calibration& calibration) const;

  Calibration prior_;
  std::vector<int32_t> abstention_labels_;
  bool is_linear_;
  float bins_per_unit_;
  std::vector<Document> documents_;
  std::vector<BinCount> bin_counts_;            // for a softmax: by document
  std::array<int64_t, kBins> counts_{};         // for a sigmoid: the histogram of all scores
  std::array<int64_t, kBins> target_counts_{};  // the histogram of the targets' scores
};

}  // namespace nnsim
