// IEEE binary16 conversions in software, independent of the product's.
#pragma once

#include <cmath>
#include <cstdint>

namespace nnsim::test {

inline double decode_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// Rounds to nearest, ties to even.
inline uint16_t encode_half(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return 0x7FFF;
  if (std::abs(value) >= 65520) return sign | 0x7C00;
  const int exponent = std::abs(value) < 0x1p-14 ? -14 : std::ilogb(value);
  const auto step_count =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
  return sign | (((exponent + 14) << 10) + step_count);
}

}  // namespace nnsim::test
