#include "jobs/mail/move_policy.h"

#include <algorithm>
#include <cmath>

namespace nnsim {
namespace {

constexpr double kTargetPrecision = 0.95;
constexpr double kMinMoveProbability = 0.5;
// Calibrated probabilities above this threshold have a mean of about kTargetPrecision or more.
constexpr double kThresholdWithInboxLabel = 0.9;
// Mail that belongs in no folder also gets high probabilities, but rarely above the threshold that
// this fraction of the validation set reaches.
constexpr double kInDistributionCoverage = 0.8;
// Training raises the true label's score only to 1, so a message with this score is in-distribution
// however high the validation scores are.
constexpr float kInDistributionScore = 1.1F;
// A message below this score is out of distribution, even if a small validation set scores lower.
constexpr float kOutOfDistributionScore = 0.3F;
// With fewer documents, no operating point has a coverage as low as kInDistributionCoverage.
constexpr int64_t kMinValidationDocuments = 13;

// Returns the probability of a label with `score` when every other label has `other_score`.
double compute_probability(float score, float other_score, const Model& model) {
  const Calibration& calibration = model.calibration;
  const auto other_count = static_cast<float>(model.labels.size() - 1);
  return calibration.compute_probability(
      score, score,
      1 + other_count *
              std::exp(calibration.compute_logit(other_score) - calibration.compute_logit(score)));
}

MovePolicy derive_thresholds(const Model& model, std::optional<double> threshold) {
  if (threshold) return {*threshold, *threshold};
  // An inbox label's predictions move nothing, but they would dominate model.validation.
  const bool has_inbox = std::ranges::any_of(model.labels, is_account_inbox);
  const Validation& validation = has_inbox ? model.action_validation : model.validation;
  const double lower_bound =
      std::max(kMinMoveProbability, compute_probability(kOutOfDistributionScore, -1, model));
  if (!validation.is_measured() || validation.get_document_count() < kMinValidationDocuments) {
    const double minimum =
        has_inbox ? std::max(lower_bound, kThresholdWithInboxLabel) : lower_bound;
    return {minimum, minimum};
  }
  const OperatingPoint* confident = validation.find_operating_point(kTargetPrecision);
  if (confident == nullptr) {
    const double minimum = std::max(validation.operating_points.back().threshold, kTargetPrecision);
    return {minimum, minimum};
  }
  const double upper_bound = std::max(
      lower_bound, compute_probability(kInDistributionScore, -kInDistributionScore, model));
  const OperatingPoint* point = confident;
  const OperatingPoint* last = &validation.operating_points.back();
  while (
      point != last && point->threshold < upper_bound &&
      (point->threshold < lower_bound || validation.get_coverage(*point) > kInDistributionCoverage))
    ++point;
  // If the threshold is clamped to upper_bound, the operating point's coverage is a lower bound.
  const double min_confidence = std::max(confident->threshold, kMinMoveProbability);
  return {min_confidence,
          std::max(min_confidence, std::clamp(point->threshold, lower_bound, upper_bound)),
          MovePolicy::Expected{validation.get_coverage(*point), point->get_precision()}};
}

}  // namespace

MovePolicy MovePolicy::from_model(const Model& model, std::optional<double> threshold) {
  MovePolicy policy = derive_thresholds(model, threshold);
  policy.label_context = infer_folder_context(model.labels);
  return policy;
}

SortAction MovePolicy::choose_action(std::string_view label, float probability) const {
  if (probability < min_confidence) return SortAction::kUnsure;
  if (is_account_inbox(label)) return SortAction::kInbox;
  if (is_system_folder(label, label_context)) return SortAction::kSystemFolder;
  return probability < min_in_distribution_probability ? SortAction::kUnfamiliar
                                                       : SortAction::kMove;
}

}  // namespace nnsim
