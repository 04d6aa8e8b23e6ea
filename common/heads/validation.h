// A model's accuracy and precision-coverage curve on held-out documents.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace nnsim {

// Counts of the documents whose top-1 probability is at least `threshold`.
struct OperatingPoint {
  double threshold;
  int64_t covered_count;
  int64_t correct_count;

  double get_precision() const {
    return static_cast<double>(correct_count) / static_cast<double>(covered_count);
  }
};

struct Interval {
  double lower;
  double upper;
};

// The 95% Wilson interval of a proportion that was observed in sample_count independent trials.
Interval compute_wilson_interval(double proportion, int64_t sample_count);

struct Validation {
  // A point is stored only where precision rises or coverage falls by one of this many steps.
  static constexpr int64_t kPrecisionSteps = 200;
  static constexpr int64_t kCoverageSteps = 20;

  // Empty if nothing was measured. The first has a threshold of 0, and so holds every document.
  std::vector<OperatingPoint> operating_points;
  bool is_inherited = false;  // measured on the initial model of a warm start
  // The accuracy of always predicting the most frequent label. Older files lack it.
  std::optional<double> baseline = {};
  // The effective sample size if the documents come in groups, and otherwise 0.
  int64_t effective_count = 0;

  // One document's top-1 prediction.
  struct Outcome {
    float probability;
    bool correct;
  };
  // `groups` is empty, or identifies each outcome's group of correlated documents.
  static Validation from_outcomes(std::vector<Outcome> outcomes,
                                  std::span<const int32_t> groups = {});

  bool is_measured() const { return !operating_points.empty(); }
  int64_t get_document_count() const { return operating_points.front().covered_count; }
  double get_accuracy() const { return operating_points.front().get_precision(); }
  Interval get_interval() const {
    return compute_wilson_interval(get_accuracy(),
                                   effective_count > 0 ? effective_count : get_document_count());
  }
  // The distance from the accuracy to the farther end of its interval.
  double get_margin() const;
  double get_coverage(const OperatingPoint& point) const {
    return static_cast<double>(point.covered_count) / static_cast<double>(get_document_count());
  }
  // Returns the point of highest coverage that has at least this precision, or null.
  const OperatingPoint* find_operating_point(double precision) const;
};

}  // namespace nnsim
