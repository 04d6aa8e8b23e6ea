// A worker's scratch buffers for matching.
#pragma once

#include <array>
#include <vector>

#include "common/ops/match.h"

namespace nnsim::cpu {

// A token that may start a pattern.
struct Candidate {
  uint64_t key;
  uint32_t start;
  int token_bytes;
  uint32_t flags;
  uint32_t pattern;
};

// The intermediate results for a window of text. A match that starts in it may end after it.
struct alignas(64) MatchWindow {
  static constexpr int kBytes = 4 << 10;
  static constexpr int kCapacity = kBytes + 128;
  static constexpr int kShiftOrLag = kChunkBytes - 1;

  std::array<std::array<uint16_t, kCapacity / 2>, 2> grams;  // at even and at odd positions
  std::array<uint8_t, kCapacity> excluded_sizes;             // indexed by position + kShiftOrLag
  std::array<uint8_t, kCapacity> is_boundary;
  std::array<uint8_t, kCapacity> is_start;
  std::array<uint64_t, kCapacity / 64> boundaries;
  std::array<uint32_t, kCapacity> starts;
  std::array<uint64_t, kCapacity> keys;
  std::array<uint32_t, kCapacity> flags;
  std::array<Candidate, kCapacity> candidates;
  // For SimdPrefilter. The last two have a bit for each position.
  std::array<uint32_t, kCapacity / 4> cells;
  std::array<uint8_t, kCapacity> nibbles;
  std::array<uint8_t, kCapacity> buckets;
  std::array<uint64_t, kBytes / 64> untested;
  std::array<uint64_t, kBytes / 64> passed;
  std::vector<Hit> pending_hits;
};

// Receives hits in ascending order of begin and then end. Unless they may overlap, it keeps only
// the longest at each position.
class HitList {
 public:
  HitList(std::vector<Hit>& hits, bool overlapping) : hits_(hits), overlapping_(overlapping) {}

  int64_t get_min_begin() const { return min_begin_; }

  void add(int64_t begin, int size, uint32_t pattern) {
    if (begin < min_begin_) hits_.pop_back();
    // Assigned field by field, since copying a newly written Hit causes a store-forwarding stall.
    Hit& hit = hits_.emplace_back();
    hit.begin = begin;
    hit.end = begin + size;
    hit.pattern = pattern;
    if (!overlapping_) min_begin_ = begin + size;
  }

 private:
  std::vector<Hit>& hits_;
  bool overlapping_;
  int64_t min_begin_ = 0;
};

}  // namespace nnsim::cpu
