#pragma once

#include "common/ops/top_k.h"

namespace nnsim::test {

// Integrates the slopes from a score of 0, segment by segment.
inline double compute_reference_logit(const Calibration& calibration, double score) {
  const float* slopes = calibration.slopes;
  if (score >= 0) return calibration.offset + slopes[3] * score;
  if (score >= -0.5) return calibration.offset + slopes[2] * score;
  const double logit_at_half = calibration.offset - slopes[2] / 2.0;
  if (score >= -1) return logit_at_half + slopes[1] * (score + 0.5);
  return logit_at_half - slopes[1] / 2.0 + slopes[0] * (score + 1);
}

}  // namespace nnsim::test
