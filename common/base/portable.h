// Basic definitions for code that compiles for both the host and the GPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define NN_HD __host__ __device__
#else
#define NN_HD
#endif

namespace nnsim {

// An IEEE binary16 number. Each backend converts it with its own instructions.
using Half = uint16_t;

template <class T>
NN_HD constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
NN_HD constexpr T max(T a, T b) {
  return a < b ? b : a;
}

NN_HD constexpr int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The start of partition `index` when `count` items are split evenly into partition_count.
NN_HD constexpr int64_t get_partition_start(int64_t count, int64_t partition_count, int64_t index) {
  return count * index / partition_count;
}

// Returns the number of the `count` sorted values that are less than `value`.
template <class T>
NN_HD int64_t lower_bound(const T* sorted, int64_t count, T value) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = (low + count) / 2;
    if (sorted[middle] < value) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace nnsim
