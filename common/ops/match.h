// Finds the patterns that start at one position of folded text, on either device. A pattern is a
// folded lexicon entry. Compiled lexicons depend on every rule here.
#pragma once

#include "common/ops/match_boundaries.h"
#include "common/ops/vocabulary.h"

namespace nnsim {

constexpr uint32_t kNoPattern = kNoFeature;
constexpr int kChunkBytes = 8;
// The shift-or filter of this many patterns fits in the L1 cache, and passes few positions.
constexpr uint32_t kMaxSmallTablePatterns = 500;

// An occurrence of a pattern in folded text.
struct Hit {
  uint32_t begin;
  uint32_t end;
  uint32_t pattern;
};

// Returns the first `size` bytes, from 1 to kChunkBytes. It always reads kChunkBytes.
NN_HD inline uint64_t load_chunk(const uint8_t* bytes, int size = kChunkBytes) {
  uint64_t chunk = 0;
  memcpy(&chunk, bytes, kChunkBytes);
  return chunk & ~uint64_t{0} >> (64 - 8 * size);
}

// Computes the keys of successively longer prefixes. mix_hash is a bijection, so the key of a
// single chunk identifies its bytes. A longer prefix gets the key of a chunk that is invalid UTF-8.
struct PrefixKeys {
  const uint8_t* bytes;
  uint64_t hash = 0;
  int hashed_bytes = 0;

  NN_HD void advance() {
    hash = mix_hash(hash ^ load_chunk(bytes + hashed_bytes));
    hashed_bytes += kChunkBytes;
  }

  // The prefix of `size` bytes must end in the next chunk.
  NN_HD uint64_t get_key(int size) const {
    const uint64_t mixed = mix_hash(hash ^ load_chunk(bytes + hashed_bytes, size - hashed_bytes));
    return hashed_bytes == 0 ? mixed : mix_hash(mixed | uint64_t{0xFF} << 56);
  }

  NN_HD uint64_t advance_to(int size) {
    while (size - hashed_bytes > kChunkBytes) advance();
    return get_key(size);
  }
};

// Inverts mix_hash, which recovers the bytes of a pattern that fits in a chunk.
inline uint64_t decode_chunk_key(uint64_t key) {
  key *= 0x572B5EE77A54E3BD;  // the inverses of its factors, modulo 2^64
  key = (key ^ (key >> 29) ^ (key >> 58)) * 0xF1DE83E19937733D;
  return key ^ (key >> 32);
}

// The flags that the Bloom filter stores for a prefix.
constexpr uint32_t kIsPattern = 1;
// For whole words: a pattern's first token continues past this chunk.
constexpr uint32_t kStartsLongToken = 2;
// For whole words: a pattern continues after this token with a byte that has this low nibble.
NN_HD inline uint32_t get_continuation_flag(uint8_t next) { return 4U << (next & 15); }
// For substrings and a prefix of complete chunks: bit n means that a pattern ends n bytes later,
// and this flag that one ends after the next chunk.
constexpr uint32_t kContinuesPastChunk = 2U << kChunkBytes;

// A blocked Bloom filter with all of a key's flags in one word, so that a query is a single load.
struct BloomFilter {
  const uint64_t* words;
  int shift;  // 64 minus the bits of a word index

  NN_HD static uint64_t rotate_right(uint64_t word, uint64_t distance) {
    return word >> (distance & 63) | word << ((0 - distance) & 63);
  }
  // Returns the bits to set in the key's word.
  static uint64_t encode_flags(uint64_t key, uint32_t flags) {
    return rotate_right(flags, -(key >> 32)) | rotate_right(flags, -(key >> 26));
  }
  // Returns the inserted flags, and occasionally a false positive.
  NN_HD uint32_t get_flags(uint64_t key) const {
    const uint64_t word = words[key >> shift];
    return static_cast<uint32_t>(rotate_right(word, key >> 32) & rotate_right(word, key >> 26));
  }
};

// A shift-or filter on the low bits of byte trigrams. Bit n - 1 of byte 7 - k of a cell is set if
// no pattern of n bytes has that trigram at offset k; n = 8 includes longer patterns.
struct ShiftOrFilter {
  static constexpr int kBitsPerByte = 5;
  static constexpr int kGramBytes = 3;

  const uint64_t* cells;
  uint32_t last_cell;

  // `pair` holds the first two bytes. In this form, a vectorised loop needs no shuffles.
  NN_HD static uint16_t pack_gram(uint16_t pair, uint16_t third) {
    constexpr uint16_t kLow = (1U << kBitsPerByte) - 1;
    return (pair & kLow) | (pair >> (8 - kBitsPerByte) & kLow << kBitsPerByte) |
           (third & kLow) << 2 * kBitsPerByte;
  }
  NN_HD static uint32_t load_gram(const uint8_t* cursor) {
    return pack_gram(cursor[0] | cursor[1] << 8, cursor[2]);
  }

  // Bit n - 1 of the result is set if a pattern of n bytes may start at `cursor`.
  NN_HD uint32_t get_candidate_sizes(const uint8_t* cursor) const {
    uint32_t sizes = 0xFF;
    for (int k = 0; k < kChunkBytes && sizes != 0; ++k)
      sizes &= ~static_cast<uint32_t>(cells[load_gram(cursor + k) & last_cell] >> (56 - 8 * k));
    return sizes;
  }
};

// A PatternTable in one device's memory, with the search options.
struct PatternTableView {
  VocabularyView table;
  uint32_t pattern_count;
  const uint32_t* long_starts;
  const uint8_t* long_bytes;
  const uint32_t* entry_starts;  // null if each pattern has one entry
  BloomFilter filter;
  ShiftOrFilter shift_or_filter;  // null cells for a large table of whole words
  int min_pattern_bytes;
  int max_pattern_bytes;
  bool starts_with_words_only;  // no pattern starts with ASCII punctuation
  bool substrings;
  bool overlapping;

  NN_HD uint32_t get_entry_count(uint32_t pattern) const {
    return entry_starts == nullptr ? 1 : entry_starts[pattern + 1] - entry_starts[pattern];
  }

  // A pattern shorter than a chunk is zero-padded.
  uint64_t get_first_chunk(uint32_t pattern) const {
    const bool is_long = long_starts[pattern + 1] > long_starts[pattern];
    return is_long ? load_chunk(long_bytes + long_starts[pattern])
                   : decode_chunk_key(table.keys[pattern]);
  }

  // The bytes must have the pattern's key.
  NN_HD bool matches_bytes(uint32_t pattern, const uint8_t* bytes, int size) const {
    if (size <= kChunkBytes) return true;
    if (long_starts[pattern + 1] - long_starts[pattern] != static_cast<uint32_t>(size))
      return false;
    const uint8_t* stored = long_bytes + long_starts[pattern];
    const int last = size - kChunkBytes;
    uint64_t difference = load_chunk(stored + last) ^ load_chunk(bytes + last);
    for (int i = 0; i < last; i += kChunkBytes)
      difference |= load_chunk(stored + i) ^ load_chunk(bytes + i);
    return difference == 0;
  }

  // Returns the slot of the pattern with these bytes, or the empty slot where it would be inserted.
  NN_HD uint32_t find_slot(uint64_t key, const uint8_t* bytes, int size) const {
    for (uint32_t slot = table.get_home_slot(key);; slot = table.get_next_slot(slot)) {
      const uint32_t entry = table.slots[slot];
      if (entry == 0 ||
          (table.matches_key(entry, key) && matches_bytes(table.get_entry_id(entry), bytes, size)))
        return slot;
    }
  }

  NN_HD uint32_t find(uint64_t key, const uint8_t* bytes, int size) const {
    return table.get_entry_id(table.slots[find_slot(key, bytes, size)]);
  }

  // The key of a token's first chunk.
  NN_HD static uint64_t compute_prefix_key(const uint8_t* token, int size) {
    return PrefixKeys{token}.get_key(min(size, int{kChunkBytes}));
  }

  // No pattern starts with the token unless its first chunk has one of these flags.
  NN_HD static uint32_t get_prefix_flags(const uint8_t* token, int size) {
    const uint32_t is_long = size > kChunkBytes ? ~0U : 0;  // a mask, so that there is no branch
    return (is_long & kStartsLongToken) |
           (~is_long & (kIsPattern | get_continuation_flag(token[size])));
  }
};

// Calls emit(size, pattern) for each pattern of whole tokens that starts with the token of `size`
// bytes at `cursor`, shortest first.
template <class Emit>
NN_HD inline void for_each_phrase(const PatternTableView& patterns, const uint8_t* cursor, int size,
                                  const Emit& emit) {
  for (PrefixKeys keys{cursor}; size <= patterns.max_pattern_bytes;
       size += get_token_size(cursor + size)) {
    const uint64_t key = keys.advance_to(size);
    const uint32_t flags = patterns.filter.get_flags(key);
    if ((flags & kIsPattern) != 0) {
      if (const uint32_t pattern = patterns.find(key, cursor, size); pattern != kNoPattern)
        emit(size, pattern);
    }
    if ((flags & get_continuation_flag(cursor[size])) == 0) return;
    size += cursor[size] == ' ' ? 1 : 0;
    if (cursor[size] == kDocumentEnd) return;
  }
}

NN_HD inline int find_highest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(static_cast<int>(bits));
#else
  return 31 - __builtin_clz(bits);
#endif
}

// Calls emit(size, pattern) for the patterns at `cursor` that fit in max_bytes, shortest first.
// Unless matches may overlap it skips some, but never the longest. `sizes` is from
// get_candidate_sizes.
template <class Emit>
NN_HD inline void for_each_substring(const PatternTableView& patterns, const uint8_t* cursor,
                                     int64_t max_bytes, uint32_t sizes, const Emit& emit) {
  const int max_size = static_cast<int>(min<int64_t>(max_bytes, patterns.max_pattern_bytes));
  // Returns true if it stopped at the longest pattern that ends in the next chunk.
  const auto match_chunk = [&](const PrefixKeys& keys, uint32_t ends) {
    while (ends != 0) {
      const int bit = find_highest_bit(patterns.overlapping ? ends & (0 - ends) : ends);
      ends ^= 1U << bit;
      const int size = keys.hashed_bytes + bit + 1;
      const uint64_t key = keys.get_key(size);
      if (size > max_size || (patterns.filter.get_flags(key) & kIsPattern) == 0) continue;
      const uint32_t pattern = patterns.find(key, cursor, size);
      if (pattern == kNoPattern) continue;
      emit(size, pattern);
      if (!patterns.overlapping) return true;
    }
    return false;
  };
  PrefixKeys keys{cursor};
  bool first_chunk_done = patterns.overlapping;
  if (patterns.overlapping) match_chunk(keys, sizes);
  for (bool continues = (sizes & 0x80) != 0;
       continues && keys.hashed_bytes + kChunkBytes < max_size;) {
    const uint32_t flags = patterns.filter.get_flags(keys.get_key(keys.hashed_bytes + kChunkBytes));
    keys.advance();
    first_chunk_done |= match_chunk(keys, flags >> 1 & 0xFF);
    continues = (flags & kContinuesPastChunk) != 0;
  }
  if (!first_chunk_done) match_chunk(PrefixKeys{cursor}, sizes);
}

}  // namespace nnsim
