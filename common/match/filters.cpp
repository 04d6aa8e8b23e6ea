#include "common/match/filters.h"

#include <algorithm>
#include <array>
#include <vector>

namespace nnsim {
namespace {

// With two bits for each flag, this gives a false-positive rate of about 1%.
constexpr int64_t kFlagsPerWord = 4;
constexpr int64_t kMinFilterWords = 512;
constexpr int kSmallShiftOrBits = 12;

// These call insert(key, flags) for each prefix that a search for the pattern queries.
template <class Insert>
void for_each_phrase_flag(const uint8_t* pattern, int size, const Insert& insert) {
  PrefixKeys keys{pattern};
  int end = std::min(get_token_size(pattern), size);
  if (end > kChunkBytes) insert(keys.get_key(kChunkBytes), kStartsLongToken);
  while (end < size) {
    insert(keys.advance_to(end), get_continuation_flag(pattern[end]));
    end += pattern[end] == ' ' ? 1 : 0;
    end += get_token_size(pattern + end);
  }
  insert(keys.advance_to(size), kIsPattern);
}

template <class Insert>
void for_each_substring_flag(const uint8_t* pattern, int size, const Insert& insert) {
  PrefixKeys keys{pattern};
  for (int remaining = size - kChunkBytes; remaining > 0; remaining -= kChunkBytes, keys.advance())
    insert(keys.get_key(size - remaining),
           remaining > kChunkBytes ? kContinuesPastChunk : 1U << remaining);
  insert(keys.get_key(size), kIsPattern);
}

template <class Insert>
void for_each_flag(PatternList patterns, bool substrings, const Insert& insert) {
  for (const PatternSpan pattern : patterns.spans) {
    if (substrings) {
      for_each_substring_flag(patterns.bytes + pattern.start, pattern.size, insert);
    } else {
      for_each_phrase_flag(patterns.bytes + pattern.start, pattern.size, insert);
    }
  }
}

}  // namespace

Array<uint64_t> build_bloom_filter(PatternList patterns, bool substrings) {
  int64_t count = 0;
  for_each_flag(patterns, substrings, [&](uint64_t, uint32_t) { ++count; });
  const int bits = std::bit_width<uint64_t>(std::max(count / kFlagsPerWord, kMinFilterWords) - 1);
  Array<uint64_t> words(get_host_memory(), int64_t{1} << bits);
  // Each write is delayed in a ring buffer while its word is prefetched.
  std::array<std::pair<int64_t, uint64_t>, 16> pending{};
  size_t inserted_count = 0;
  for_each_flag(patterns, substrings, [&](uint64_t key, uint32_t flags) {
    auto& [word, added] = pending[inserted_count++ % pending.size()];
    words[word] |= added;
    word = static_cast<int64_t>(key >> (64 - bits));
    added = BloomFilter::encode_flags(key, flags);
    __builtin_prefetch(&words[word]);
  });
  for (const auto& [word, added] : pending) words[word] |= added;
  return words;
}

Array<uint64_t> build_shift_or_filter(PatternList patterns, bool substrings) {
  const bool is_small = patterns.spans.size() <= kMaxSmallTablePatterns;
  if (!is_small && !substrings) return Array<uint64_t>();
  const int bits =
      is_small ? kSmallShiftOrBits : ShiftOrFilter::kGramBytes * ShiftOrFilter::kBitsPerByte;

  // The allowed trigrams, by how many of their bytes are in the pattern. The rest are wildcards.
  std::array<std::vector<uint64_t>, ShiftOrFilter::kGramBytes + 1> allowed;
  for (int known_bytes = 0; known_bytes <= ShiftOrFilter::kGramBytes; ++known_bytes)
    allowed[known_bytes].resize(size_t{1}
                                << std::min(known_bytes * ShiftOrFilter::kBitsPerByte, bits));
  for (const PatternSpan pattern : patterns.spans) {
    const uint64_t size_bit = uint64_t{1} << (std::min(pattern.size, kChunkBytes) - 1);
    for (int k = 0; k < kChunkBytes; ++k) {
      std::vector<uint64_t>& cells =
          allowed[std::clamp(pattern.size - k, 0, ShiftOrFilter::kGramBytes)];
      cells[ShiftOrFilter::load_gram(patterns.bytes + pattern.start + k) & (cells.size() - 1)] |=
          size_bit << (56 - 8 * k);
    }
  }
  Array<uint64_t> filter(get_host_memory(), int64_t{1} << bits);
  for (int64_t gram = 0; gram < filter.size(); ++gram) {
    filter[gram] = ~uint64_t{0};
    for (const std::vector<uint64_t>& cells : allowed)
      filter[gram] &= ~cells[gram & (cells.size() - 1)];
  }
  return filter;
}

}  // namespace nnsim
