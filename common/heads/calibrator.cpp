// A softmax and a sigmoid both have logits that are linear in the calibration's parameters, so the
// log-likelihood is concave and Newton's method finds its maximum.
#include "common/heads/calibrator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace nnsim {
namespace {

constexpr float kBinsPerLogit = 20;
constexpr int kZeroBin = kScoreBins / 2;
constexpr double kPriorDeviation = 1.3;
constexpr double kLogitPriorDeviation = 0.4;
// Positive slopes keep the probabilities in the order of the scores.
constexpr double kMinSlope = 0.2;

template <size_t Size>
using Doubles = std::array<double, Size>;

// Gauss-Jordan elimination without pivoting, for a positive definite matrix.
template <size_t Size>
Doubles<Size> solve_linear_system(std::array<Doubles<Size>, Size> matrix, Doubles<Size> rhs) {
  for (size_t pivot = 0; pivot < Size; ++pivot) {
    for (size_t row = 0; row < Size; ++row) {
      if (row == pivot) continue;
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (size_t column = 0; column < Size; ++column)
        matrix[row][column] -= factor * matrix[pivot][column];
      rhs[row] -= factor * rhs[pivot];
    }
  }
  for (size_t row = 0; row < Size; ++row) rhs[row] /= matrix[row][row];
  return rhs;
}

// The slopes, then the offset.
auto pack_parameters(const Calibration& calibration) {
  Doubles<Calibration::kSegmentCount + 1> parameters{};
  std::ranges::copy(calibration.slopes, parameters.begin());
  parameters.back() = calibration.offset;
  return parameters;
}

}  // namespace

// Under the hinge loss, scores cluster more tightly at -1 as the number of labels grows.
Calibration get_prior_calibration(bool multi_label, int label_count, Loss loss) {
  if (loss != Loss::kHinge) return {multi_label};
  const float negative_slope = std::min(1.5F + std::log(static_cast<float>(label_count)), 7.0F);
  return {multi_label, {negative_slope, negative_slope, 2.5F, 1.5F}};
}

int Calibrator::get_bin(float score) const { return get_score_bin(score, bins_per_unit_); }

float Calibrator::get_bin_score(int bin) const {
  return (static_cast<float>(bin - kZeroBin) + 0.5F) / bins_per_unit_;
}

// The coefficient of each parameter in the logit of a bin.
Calibrator::Vector Calibrator::get_basis(int bin) const {
  Vector basis{};
  for (int segment = 0; segment < Calibration::kSegmentCount; ++segment)
    basis[is_linear_ ? 0 : segment] += Calibration::get_segment_length(get_bin_score(bin), segment);
  basis.back() = 1;
  return basis;
}

// The negative log posterior, with its gradient and Hessian.
struct Calibrator::Objective {
  double value = 0;
  Vector gradient{};
  std::array<Vector, kParameters> hessian{};

  void add_outer_product(double weight, const Vector& basis) {
    for (int row = 0; row < kParameters; ++row) {
      for (int column = 0; column < kParameters; ++column)
        hessian[row][column] += weight * basis[row] * basis[column];
    }
  }
};

Calibrator::Calibrator(bool multi_label, int label_count, Loss loss)
    : prior_(get_prior_calibration(multi_label, label_count, loss)),
      is_linear_(loss != Loss::kHinge),
      bins_per_unit_(is_linear_ ? kBinsPerLogit : kHingeBinsPerUnit) {}

void Calibrator::add(std::span<const float> scores, std::span<const int32_t> targets) {
  // A softmax of linear logits is shift-invariant, and raw logits may be outside the bins' range.
  const float origin = is_linear_ && !prior_.multi_label ? std::ranges::max(scores) : 0;

  int32_t best = 0;
  const size_t first_entry = bin_counts_.size();
  for (int32_t label = 0; label < std::ssize(scores); ++label) {
    if (scores[label] > scores[best]) best = label;
    const int bin = get_bin(scores[label] - origin);
    if (counts_[bin]++ == 0 && !prior_.multi_label)
      bin_counts_.push_back({static_cast<uint32_t>(bin), 0});
  }
  for (BinCount& entry : std::span(bin_counts_).subspan(first_entry))
    entry.count = std::exchange(counts_[entry.bin], 0);

  std::vector<float> target_scores;
  for (const int32_t label : targets) {
    if (label < std::ssize(scores)) target_scores.push_back(scores[label] - origin);
  }
  end_document(scores[best] - origin, std::ranges::contains(targets, best), target_scores);
  documents_.back().abstains = std::ranges::contains(abstention_labels_, best);
}

void Calibrator::add(std::span<const uint32_t> bins, float best_score, bool correct,
                     std::span<const float> target_scores) {
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    if (bins[bin] > 0) bin_counts_.push_back({bin, bins[bin]});
  }
  end_document(best_score, correct, target_scores);
}

void Calibrator::end_document(float best_score, bool correct,
                              std::span<const float> target_scores) {
  int best_target_bin = -1;
  for (const float score : target_scores) {
    best_target_bin = std::max(best_target_bin, get_bin(score));
    if (prior_.multi_label) ++target_counts_[get_bin(score)];
  }
  const bool is_fitted = !prior_.multi_label && best_target_bin >= 0;
  if (is_fitted) ++target_counts_[best_target_bin];
  documents_.push_back({best_score, correct, is_fitted, bin_counts_.size()});
}

Calibrator::Objective Calibrator::evaluate_objective(const Vector& parameters) const {
  Objective sum;
  std::vector<Vector> basis(kBins);
  Doubles<kBins> odds{};
  for (int bin = 0; bin < kBins; ++bin) {
    basis[bin] = get_basis(bin);
    const double logit =
        std::inner_product(parameters.begin(), parameters.end(), basis[bin].begin(), 0.0);
    odds[bin] = std::exp(logit);
    sum.value -= static_cast<double>(target_counts_[bin]) * logit;
  }

  Doubles<kBins> expected{};  // the expected number of targets in each bin
  size_t first = 0;
  for (const Document& document : documents_) {
    const auto entries = std::span(bin_counts_).subspan(first, document.bins_end - first);
    first = document.bins_end;
    if (!document.is_fitted) continue;
    double total = 0;
    for (const BinCount entry : entries) total += entry.count * odds[entry.bin];
    sum.value += std::log(total);
    Vector mean{};
    const double inverse = 1 / total;
    for (const BinCount entry : entries) {
      const double probability = entry.count * odds[entry.bin] * inverse;
      expected[entry.bin] += probability;
      for (int i = 0; i < kParameters; ++i) mean[i] += probability * basis[entry.bin][i];
    }
    sum.add_outer_product(-1, mean);
  }

  for (int bin = 0; bin < kBins; ++bin) {
    // counts_ is all zeros for a softmax.
    const auto count = static_cast<double>(counts_[bin]);
    const double probability = odds[bin] / (1 + odds[bin]);
    sum.value += count * std::log1p(odds[bin]);
    sum.add_outer_product(expected[bin] + count * probability * (1 - probability), basis[bin]);
    const double excess =
        expected[bin] + count * probability - static_cast<double>(target_counts_[bin]);
    for (int i = 0; i < kParameters; ++i) sum.gradient[i] += excess * basis[bin][i];
  }

  const Vector prior = pack_parameters(prior_);
  const double prior_weight = std::pow(is_linear_ ? kLogitPriorDeviation : kPriorDeviation, -2);
  for (int i = 0; i < kParameters; ++i) {
    sum.value += prior_weight * std::pow(parameters[i] - prior[i], 2) / 2;
    sum.gradient[i] += prior_weight * (parameters[i] - prior[i]);
    sum.hessian[i][i] += prior_weight;
  }
  return sum;
}

Calibration Calibrator::fit() const {
  constexpr int kMaxIterations = 40;
  constexpr double kTolerance = 1e-3;
  Vector parameters = pack_parameters(prior_);
  Objective current = evaluate_objective(parameters);
  double step_size = 1;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    // A slope whose lower bound is active is excluded from the step.
    for (int i = 0; i < Calibration::kSegmentCount; ++i) {
      if (parameters[i] <= kMinSlope && current.gradient[i] > 0) current.hessian[i][i] = 1e30;
    }
    const Vector step = solve_linear_system(current.hessian, current.gradient);
    if (step_size * std::inner_product(step.begin(), step.end(), current.gradient.begin(), 0.0) <
        kTolerance)
      break;
    Vector next = parameters;
    for (int i = 0; i < kParameters; ++i) next[i] -= step_size * step[i];
    for (int i = 0; i < Calibration::kSegmentCount; ++i) next[i] = std::max(next[i], kMinSlope);
    const Objective candidate = evaluate_objective(next);
    if (candidate.value < current.value) {
      parameters = next;
      current = candidate;
      step_size = 1;
    } else {
      step_size /= 2;
    }
  }
  Calibration calibration = prior_;
  for (int i = 0; i < Calibration::kSegmentCount; ++i)
    calibration.slopes[i] = static_cast<float>(parameters[is_linear_ ? 0 : i]);
  calibration.offset = prior_.multi_label ? static_cast<float>(parameters.back()) : 0;
  return calibration;
}

double Calibrator::compute_mean_loss(const Calibration& calibration) const {
  Vector parameters = pack_parameters(is_linear_ ? prior_ : calibration);
  parameters.front() = calibration.slopes[0];
  parameters.back() = calibration.offset;
  return evaluate_objective(parameters).value / static_cast<double>(documents_.size());
}

std::vector<Validation::Outcome> Calibrator::compute_outcomes(
    const Calibration& calibration) const {
  Doubles<kBins> odds{};
  for (int bin = 0; bin < kBins; ++bin)
    odds[bin] = std::exp(double{calibration.compute_logit(get_bin_score(bin))});
  std::vector<Validation::Outcome> outcomes;
  size_t first = 0;
  for (const Document& document : documents_) {
    double total = 0;
    for (; first < document.bins_end; ++first)
      total += bin_counts_[first].count * odds[bin_counts_[first].bin];
    const float best = document.best_score;
    outcomes.push_back({calibration.compute_probability(
                            best, best, static_cast<float>(total / odds[get_bin(best)])),
                        document.correct});
  }
  return outcomes;
}

Validation Calibrator::compute_validation(const Calibration& calibration,
                                          std::span<const int32_t> groups) const {
  return Validation::from_outcomes(compute_outcomes(calibration), groups);
}

Validation Calibrator::compute_action_validation(const Calibration& calibration) const {
  std::vector<Validation::Outcome> outcomes;
  for (size_t i = 0; const Validation::Outcome outcome : compute_outcomes(calibration)) {
    const bool abstains = documents_[i++].abstains;
    if (!abstains || !outcome.correct)
      outcomes.push_back({abstains ? 0 : outcome.probability, outcome.correct});
  }
  return Validation::from_outcomes(std::move(outcomes));
}

}  // namespace nnsim
