// Lists of row indices, sequential or shuffled.
#pragma once

#include <numeric>
#include <vector>

#include "common/base/hash.h"

namespace nnsim {

inline std::vector<int64_t> make_range(int64_t first, int64_t count) {
  std::vector<int64_t> indices(count);
  std::ranges::iota(indices, first);
  return indices;
}

// Fisher-Yates; std::shuffle differs between standard libraries.
inline std::vector<int64_t> make_permutation(uint64_t seed, int64_t count) {
  std::vector<int64_t> order = make_range(0, count);
  for (int64_t i = 1; i < count; ++i) {
    std::swap(order[i], order[(combine_hashes(seed, i) >> 16) % (i + 1)]);
  }
  return order;
}

}  // namespace nnsim
