// The CPU's prefilter for small lexicons. It is built from the table on each load.
#pragma once

#include <array>
#include <memory>

#include "cpu/match_window.h"

namespace nnsim::cpu {

// A long pattern covers one of the 4-grams that start at every fourth byte, so only those are
// looked up. Short patterns are divided into buckets, whose low nibbles are tested by shuffles, as
// in Teddy. A position that passes either test is checked against a bitmap of pattern prefixes.
struct SimdPrefilter {
  static constexpr int kGramBytes = sizeof(uint32_t);
  static constexpr int kLongBytes = 2 * kGramBytes - 1;
  static constexpr int kBuckets = 8;
  static constexpr int kTestedBytes = 5;  // of a short pattern
  static constexpr int kGramBits = 14;
  static constexpr int kPrefixBits = 15;

  // Returns null if the shift-or filter alone is faster.
  static std::unique_ptr<const SimdPrefilter> create(const PatternTableView& patterns);

  static uint32_t get_cell(uint32_t gram) { return gram * kGolden32 >> (32 - kGramBits); }

  // Hashes the bytes that all patterns have in the first of `buckets`, or else all long patterns.
  uint64_t hash_prefix(uint64_t chunk, uint32_t buckets) const {
    return (chunk & prefix_masks[std::countr_zero(buckets | 1U << kBuckets)]) * kGolden64 >>
           (64 - kPrefixBits);
  }
  bool has_prefix(uint64_t prefix) const { return (prefixes[prefix / 64] >> prefix % 64 & 1) != 0; }

  // For each offset in a short pattern and each low nibble, a bitmask of the buckets that allow it.
  alignas(16) uint8_t buckets_by_nibble[kTestedBytes][16] = {};
  std::array<uint64_t, kBuckets + 1> prefix_masks{};
  std::array<uint64_t, (1 << kPrefixBits) / 64> prefixes{};
  // Bit 3 - k is set if a long pattern has the 4-gram at offset k.
  std::array<uint8_t, 1 << kGramBits> cells{};
};

// Fills window.passed with a bit for each position at which a pattern may start, and returns a
// bitmask of its non-zero words.
uint64_t prefilter_window(const SimdPrefilter& prefilter, const uint8_t* bytes, int size,
                          MatchWindow& window);

}  // namespace nnsim::cpu
