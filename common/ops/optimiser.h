// The optimisers' update rules.
#pragma once

#include <cmath>

#include "common/base/portable.h"

namespace nnsim {

// Row-wise Adagrad, with one accumulator for a row. Returns the step size for the row's gradient.
NN_HD inline float compute_adagrad_step(float& accumulator, float squared_norm, float rate) {
  accumulator += squared_norm;
  return rate / sqrtf(accumulator + 4);
}

// One step, on a gradient that is summed over a batch.
struct Optimiser {
  enum Kind : uint8_t { kAdam, kMomentum };
  static constexpr float kMeanDecay = 0.9F;
  static constexpr float kSquareDecay = 0.999F;
  static constexpr float kEpsilon = 1e-6F;

  Kind kind = kAdam;
  float learning_rate = 0;
  float epsilon = kEpsilon;

  // Folds Adam's bias corrections into the learning rate and epsilon. Steps count from 1.
  static Optimiser make_adam(int64_t step, float rate) {
    const double root = std::sqrt(1 - std::pow(double{kSquareDecay}, step));
    return {kAdam, static_cast<float>(rate * root / (1 - std::pow(double{kMeanDecay}, step))),
            static_cast<float>(kEpsilon * root)};
  }

  // The rate is for the batch's mean gradient, and the velocity is ten times the running mean.
  static Optimiser make_momentum(int64_t document_count, float rate) {
    return {kMomentum, rate / (1 - kMeanDecay) / static_cast<float>(document_count)};
  }

  NN_HD void update(float& weight, float& mean, float& square, float gradient) const {
    // Moments that only decay would become subnormal, which some processors handle very slowly.
    constexpr float kNegligible = 1e-30F;
    const float new_mean = kMeanDecay * mean + (1 - kMeanDecay) * gradient;
    mean = fabsf(new_mean) < kNegligible ? 0 : new_mean;
    if (kind == kMomentum) {
      weight -= learning_rate * new_mean;
      return;
    }
    const float new_square = kSquareDecay * square + (1 - kSquareDecay) * gradient * gradient;
    square = max(new_square, kNegligible);
    weight -= learning_rate * new_mean / (sqrtf(new_square) + epsilon);
  }
};

// Trainable values, with the running means of their gradients and squared gradients.
struct ParameterState {
  float* values;
  float* means;
  float* squares;

  NN_HD void step(Optimiser optimiser, int64_t index, float gradient) const {
    optimiser.update(values[index], means[index], squares[index], gradient);
  }
};

}  // namespace nnsim
