// Ranks labels by score, and converts scores to probabilities.
#pragma once

#include <cmath>
#include <cstring>

#include "common/base/matrix.h"

namespace nnsim {

// Maps scores to probabilities: a softmax of their logits, or a sigmoid of each. Hinge scores
// cluster at the margins, so a logit is increasing and piecewise linear, with knots -1, -0.5, 0.
struct Calibration {
  static constexpr int kSegmentCount = 4;
  // A fastText model may use a lookup-table sigmoid, or have scores that are already probabilities.
  enum Link : uint8_t { kLogits, kSigmoidTable, kIdentity };

  bool multi_label = false;
  float slopes[kSegmentCount] = {1, 1, 1, 1};
  float offset = 0;  // the logit of a score of 0
  Link link = kLogits;
  float max_probability = 1;

  NN_HD bool needs_normaliser() const { return !multi_label && link == kLogits; }

  NN_HD static float look_up_sigmoid(float score) {
    if (fabsf(score) > 8) return score > 0 ? 1 : 0;
    return 1 / (1 + expf(8 - floorf(32 * (score + 8)) / 32));
  }

  // The signed length of the part of the interval from 0 to `score` that lies in the segment.
  NN_HD static float get_segment_length(float score, int segment) {
    const float from_end = score - 0.5F * static_cast<float>(min(segment, 2) - 2);
    if (segment == kSegmentCount - 1) return max(from_end, 0.0F);
    return min(segment == 0 ? from_end : max(from_end, -0.5F), 0.0F);
  }

  NN_HD float compute_logit(float score) const {
    return offset + slopes[0] * get_segment_length(score, 0) +
           slopes[1] * get_segment_length(score, 1) + slopes[2] * get_segment_length(score, 2) +
           slopes[3] * get_segment_length(score, 3);
  }

  // `total` is the sum over labels of exp(logit - best logit). A sigmoid ignores it and `best`.
  NN_HD float compute_probability(float score, float best, float total) const {
    float value = link == kSigmoidTable ? look_up_sigmoid(score) : score;
    if (link == kLogits)
      value = multi_label ? 1 / (1 + expf(-compute_logit(score)))
                          : expf(compute_logit(score) - compute_logit(best)) / total;
    return value > 0 ? min(value, max_probability) : 0;
  }
};

// Returns a positive integer that is larger for a higher score, and then for a lower label. Unlike
// floats, these are totally ordered even if a score is NaN.
NN_HD inline uint64_t make_rank_key(float score, int32_t label) {
  uint32_t bits = 0;
  memcpy(&bits, &score, sizeof bits);
  bits ^= (bits >> 31) != 0 ? ~0U : 1U << 31;
  return uint64_t{bits} << 32 | ~static_cast<uint32_t>(label);
}

NN_HD inline int32_t get_ranked_label(uint64_t key) { return static_cast<int32_t>(~key); }

NN_HD inline float get_ranked_score(uint64_t key) {
  auto bits = static_cast<uint32_t>(key >> 32);
  bits ^= (bits >> 31) != 0 ? 1U << 31 : ~0U;
  float score = 0;
  memcpy(&score, &bits, sizeof bits);
  return score;
}

// The histogram of scores for calibration, centred on 0.
constexpr int kScoreBins = 1024;
constexpr float kHingeBinsPerUnit = 128;

NN_HD inline int get_score_bin(float score, float bins_per_unit = kHingeBinsPerUnit) {
  const float bin = score * bins_per_unit + 0.5F * kScoreBins;
  return static_cast<int>(bin > 0 ? min(bin, kScoreBins - 1.0F) : 0);
}

struct Prediction {
  int32_t label;
  float probability;
};

// k predictions for each row, best first.
struct PredictionRows {
  Prediction* data;
  int k;

  PredictionRows slice(int64_t begin, int64_t /*end*/) const { return {data + begin * k, k}; }
};

// Writes the k best labels of each row with their probabilities, where k = predictions.k is from 1
// to scores.columns.
struct TopK {
  MatrixView scores;
  Calibration calibration;
  PredictionRows predictions;

  auto get_row_operands() { return std::tie(scores, predictions); }
};

}  // namespace nnsim
