// Builds the filters of ops/match.h, which avoid a table lookup at most positions.
#pragma once

#include <span>

#include "common/ops/match.h"

namespace nnsim {

struct PatternSpan {
  uint32_t start;
  int size;
};

// Folded patterns. kChunkBytes after each one must be readable.
struct PatternList {
  const uint8_t* bytes;
  std::span<const PatternSpan> spans;
};

Array<uint64_t> build_bloom_filter(PatternList patterns, bool substrings);
// Returns an empty array if scanning token by token is faster.
Array<uint64_t> build_shift_or_filter(PatternList patterns, bool substrings);

}  // namespace nnsim
