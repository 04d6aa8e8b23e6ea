// Inverted dropout.
#pragma once

#include "common/base/hash.h"
#include "common/base/matrix.h"
#include "common/ops/activation.h"

namespace nnsim {

// A counter-based random mask. The default drops nothing.
struct DropoutMask {
  uint64_t seed = 0;
  uint32_t threshold = 0;  // the dropout rate times 2^32
  float scale = 1;         // multiplies the retained values

  static DropoutMask from_rate(float rate, uint64_t seed) {
    return {seed, static_cast<uint32_t>(rate * 0x1p32F), 1 / (1 - rate)};
  }

  NN_HD uint32_t get_salt(int64_t sample) const {
    return static_cast<uint32_t>(combine_hashes(seed, sample) >> 32);
  }

  // Uses 32-bit arithmetic, so that a loop over ids vectorises.
  NN_HD bool is_retained(uint32_t salt, uint32_t id) const {
    const uint32_t bits = (id ^ salt) * kGolden32;
    return (bits ^ (bits >> 15)) * 0x2C1B3C6DU >= threshold;
  }
};

// out = mask(values) times the derivative of x_activation at x. With Activation::kNone this is the
// forward pass, and with the gradient as values it is the backward pass.
struct ApplyDropout {
  MatrixView values;
  DropoutMask dropout;
  int64_t first_row;  // the index of values' first row in its batch
  MatrixView x;
  Activation x_activation;
  MatrixView out;

  auto get_row_operands() { return std::tie(out, values, x, first_row); }
  NN_HD static float apply(DropoutMask dropout, uint32_t salt, int column, float value) {
    return dropout.is_retained(salt, column) ? value * dropout.scale : 0;
  }
};

}  // namespace nnsim
