// Hashes and counter-based random numbers. A random number is a hash of a seed and an index, so it
// is the same on every device and at any thread count.
#pragma once

#include <cmath>
#include <numbers>

#include "common/base/portable.h"

namespace nnsim {

constexpr uint64_t kGolden64 = 0x9E3779B97F4A7C15;  // 2^64 / golden ratio
constexpr uint32_t kGolden32 = 0x9E3779B1;

// A bijection whose high bits depend on every input bit. Saved models depend on it.
NN_HD inline uint64_t mix_hash(uint64_t x) {
  x = (x ^ (x >> 32)) * kGolden64;
  return (x ^ (x >> 29)) * 0xD1342543DE82EF95;
}

// Hashes an ordered pair.
NN_HD inline uint64_t combine_hashes(uint64_t first, uint64_t second) {
  return mix_hash(first * kGolden64 + second + 1);
}

// Derives independent random streams from one seed.
enum class RandomStream : uint64_t {
  kDocumentOrder,
  kBatchOrder,
  kWeights,
  kDropout,
  kHoldOut,
  kReplay,
  kEpochOrder
};

inline uint64_t derive_seed(uint64_t seed, RandomStream stream, uint64_t index) {
  return combine_hashes(combine_hashes(mix_hash(seed), static_cast<uint64_t>(stream)), index);
}

// Uniform in the open interval (0, 1).
inline double random_uniform(uint64_t seed, uint64_t index) {
  return (static_cast<double>(combine_hashes(seed, index) >> 12) + 0.5) * 0x1p-52;
}

// Standard normal, by the Box-Muller transform.
inline float random_normal(uint64_t seed, uint64_t index) {
  const auto radius = static_cast<float>(random_uniform(seed, 2 * index));
  const auto phase = static_cast<float>(random_uniform(seed, 2 * index + 1));
  return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * phase);
}

}  // namespace nnsim
