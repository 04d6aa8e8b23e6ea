// Activation functions and their derivatives.
#pragma once

#include <cmath>
#include <cstring>

#include "common/base/portable.h"

namespace nnsim {

enum class Activation : uint8_t { kNone, kRelu, kSigmoid, kTanh };

// e^x with a relative error of 3e-7, in arithmetic that vectorises. x is clamped to [-40, 40], so
// that no product of two results is subnormal. NaN propagates.
NN_HD inline float fast_exp(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it rounds to an integer in the low bits
  x = min(max(x, -40.0F), 40.0F);
  const float shifted = x * 1.44269504F + kRounder;
  const float exponent = shifted - kRounder;
  const float r = x - exponent * 0.693359375F + exponent * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r / 720)))));
  uint32_t bits = 0;
  memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127) << 23;
  float power = 0;
  memcpy(&power, &bits, sizeof bits);
  return series * power;
}

// This form of the comparison propagates NaN, so that divergence shows in the loss.
NN_HD inline float relu(float x) { return x < 0 ? 0 : x; }

NN_HD inline float sigmoid(float x) { return 1 / (1 + fast_exp(-x)); }

NN_HD inline float activate(Activation activation, float x) {
  if (activation == Activation::kRelu) return relu(x);
  if (activation == Activation::kSigmoid) return sigmoid(x);
  return activation == Activation::kTanh ? 2 * sigmoid(2 * x) - 1 : x;
}

// Maps the gradient with respect to a unit's output to that with respect to its pre-activation.
NN_HD inline float activation_backward(Activation activation, float output, float gradient) {
  if (activation == Activation::kRelu) return output > 0 ? gradient : 0;
  if (activation == Activation::kSigmoid) return gradient * output * (1 - output);
  return activation == Activation::kTanh ? gradient * (1 - output * output) : gradient;
}

}  // namespace nnsim
