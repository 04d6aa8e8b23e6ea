// Finds near-duplicate documents by MinHash and locality-sensitive hashing; docs/training.md has
// the definition.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/input_schema.h"
#include "common/base/thread_pool.h"

namespace nnsim {

// The minimum of each of kSize hash functions over a set. Two signatures are equal at a position
// with a probability of the sets' Jaccard similarity. All zeros stand for the empty set, which is
// similar to nothing.
struct Signature {
  static constexpr int kSize = 32;

  std::array<int16_t, kSize> values = {};
};

// The signature of a normalised text's word bigrams. Reference numbers are left out.
Signature compute_text_signature(std::string_view normalised_text);
// The signature of a sparse row's indices, or of a table row's fractions. An image has none.
Signature compute_numeric_signature(std::string_view row, const InputSchema& schema);

// The functions below represent a partition by the first document of each document's group.

// A key of 0 is equal to no other.
std::vector<int32_t> group_equal_keys(std::span<const uint64_t> keys);
// Returns the connected components of equal hashes and similar signatures, at any thread count.
std::vector<int32_t> group_near_duplicates(std::span<const uint64_t> content_hashes,
                                           std::span<const Signature> signatures,
                                           const InputSchema& schema, ThreadPool& pool);
int64_t count_groups(std::span<const int32_t> firsts);

}  // namespace nnsim
