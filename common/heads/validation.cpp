#include "common/heads/validation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace nnsim {
namespace {

// The precision of fewer documents is dominated by noise.
constexpr int64_t kMinCoveredCount = 10;
// Results print probabilities with six decimals.
constexpr double kThresholdUnits = 1e6;

// The number of independent documents whose accuracy would have the same variance, by the
// cluster-robust estimator. It is between the numbers of groups and of documents.
int64_t compute_effective_count(std::span<const Validation::Outcome> outcomes,
                                std::span<const int32_t> groups) {
  const auto count = static_cast<double>(outcomes.size());
  const double accuracy =
      static_cast<double>(std::ranges::count(outcomes, true, &Validation::Outcome::correct)) /
      count;
  std::map<int32_t, double> residuals;
  for (size_t i = 0; i < outcomes.size(); ++i)
    residuals[groups[i]] += (outcomes[i].correct ? 1 : 0) - accuracy;
  const auto group_count = static_cast<double>(residuals.size());
  double variance = 0;
  for (const auto& [group, residual] : residuals) variance += std::pow(residual / count, 2);
  if (group_count < 2 || variance < 1e-20) return std::ssize(residuals);
  variance *= group_count / (group_count - 1);
  return std::lround(std::clamp(accuracy * (1 - accuracy) / variance, group_count, count));
}

}  // namespace

Interval compute_wilson_interval(double proportion, int64_t sample_count) {
  constexpr double kZScore = 1.96;
  const double z2_over_n = kZScore * kZScore / static_cast<double>(sample_count);
  const double centre = (proportion + z2_over_n / 2) / (1 + z2_over_n);
  const double half_width =
      std::sqrt(z2_over_n * proportion * (1 - proportion) + z2_over_n * z2_over_n / 4) /
      (1 + z2_over_n);
  return {std::max(centre - half_width, 0.0), std::min(centre + half_width, 1.0)};
}

Validation Validation::from_outcomes(std::vector<Outcome> outcomes,
                                     std::span<const int32_t> groups) {
  Validation validation;
  if (outcomes.empty()) return validation;
  if (!groups.empty()) validation.effective_count = compute_effective_count(outcomes, groups);
  std::ranges::sort(outcomes, {}, &Outcome::probability);
  OperatingPoint point{0, std::ssize(outcomes),
                       std::ranges::count(outcomes, true, &Outcome::correct)};
  validation.operating_points.push_back(point);
  const auto get_precision_step = [&] {
    return point.correct_count * kPrecisionSteps / point.covered_count;
  };
  const auto get_coverage_step = [&] {
    return (std::ssize(outcomes) - point.covered_count) * kCoverageSteps / std::ssize(outcomes);
  };
  int64_t best_precision = get_precision_step();
  int64_t last_coverage = 0;
  for (const Outcome& outcome : outcomes) {
    const double threshold = std::floor(outcome.probability * kThresholdUnits) / kThresholdUnits;
    if (threshold > std::exchange(point.threshold, threshold) &&
        point.covered_count >= kMinCoveredCount && point.covered_count < std::ssize(outcomes) &&
        (get_precision_step() > best_precision || get_coverage_step() > last_coverage)) {
      validation.operating_points.push_back(point);
      best_precision = std::max(best_precision, get_precision_step());
      last_coverage = get_coverage_step();
    }
    --point.covered_count;
    point.correct_count -= outcome.correct ? 1 : 0;
  }
  return validation;
}

double Validation::get_margin() const {
  const auto [lower, upper] = get_interval();
  return std::max(get_accuracy() - lower, upper - get_accuracy());
}

const OperatingPoint* Validation::find_operating_point(double precision) const {
  const auto found = std::ranges::find_if(operating_points, [&](const OperatingPoint& point) {
    return point.get_precision() >= precision;
  });
  return found == operating_points.end() ? nullptr : &*found;
}

}  // namespace nnsim
