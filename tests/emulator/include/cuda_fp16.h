#pragma once

#include "tests/support/half.h"

struct __half {
  uint16_t bits;
};

inline __half __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(__half value) { return value.bits; }
inline float __half2float(__half value) {
  return static_cast<float>(nnsim::test::decode_half(value.bits));
}
inline __half __float2half_rn(float value) { return {nnsim::test::encode_half(value)}; }
