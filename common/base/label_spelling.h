// Different spellings of one label, such as "Spam" and "spam", or "1" and "1.0".
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnsim {

// Returns a key that is equal for the spellings of one label: its case is folded, unless it is a
// single letter, and an integer loses a fraction of zeros. `name` is valid UTF-8.
std::string get_label_key(std::string_view name);

// Returns, for each of the names, the index of the spelling that stands for it: one of the first
// fixed_count names, which stand for themselves, or else the integer or the most frequent one.
std::vector<int32_t> find_canonical_labels(std::span<const std::string> names,
                                           std::span<const int64_t> document_counts,
                                           size_t fixed_count = 0);

}  // namespace nnsim
