#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace nnsim::gpu {

// Divides integers below 2^31 by a constant, with one 32-bit multiplication and a shift.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value) : value_(value) {
    while (int64_t{1} << (shift_ - 31) < value) ++shift_;
    factor_ = static_cast<uint32_t>(((uint64_t{1} << shift_) + value - 1) / value);
  }

  // Returns the quotient, and replaces `dividend` with the remainder.
  __device__ int divide(int& dividend) const {
    const int quotient =
        static_cast<int>(uint64_t{static_cast<uint32_t>(dividend)} * factor_ >> shift_);
    dividend -= quotient * value_;
    return quotient;
  }

 private:
  uint32_t factor_ = 0;
  int value_ = 0;
  int shift_ = 31;
};

}  // namespace nnsim::gpu
