// How an imported fastText model takes raw bytes to rows of its table, for both devices.
#pragma once

#include "common/ops/vocabulary.h"

namespace nnsim {

// Ends a document, wherever it stands.
constexpr char kEndOfSentence[] = "</s>";
constexpr char kFastTextLabelPrefix[] = "__label__";

NN_HD inline bool is_word_separator(uint8_t byte) {
  return (byte == ' ') | (static_cast<uint8_t>(byte - '\t') <= '\r' - '\t') | (byte == 0);
}

// FNV-1a, but of signed bytes.
constexpr uint32_t kFnvOffsetBasis = 2166136261;
constexpr uint32_t kFnvPrime = 16777619;

NN_HD inline uint32_t extend_fnv_hash(uint32_t hash, uint8_t byte) {
  return (hash ^ static_cast<uint32_t>(static_cast<int8_t>(byte))) * kFnvPrime;
}

// A phrase's hash starts from 0, and takes those of its words as signed.
NN_HD inline uint64_t extend_ngram_hash(uint64_t phrase, uint32_t word) {
  return phrase * 116049371 + static_cast<uint64_t>(static_cast<int32_t>(word));
}

// It is given literals, since device code cannot refer to the arrays above.
template <size_t Size>
NN_HD inline bool starts_with_literal(const uint8_t* bytes, const char (&literal)[Size]) {
  bool same = true;
  for (size_t i = 0; same && i + 1 < Size; ++i) same = bytes[i] == static_cast<uint8_t>(literal[i]);
  return same;
}

// Bytes between separators. At least 7 more can be read after them.
struct RawWord {
  const uint8_t* bytes;
  uint32_t size;
  uint32_t id = kNoFeature;  // in the dictionary

  NN_HD static RawWord scan(const uint8_t* first) {
    uint32_t size = 1;
    while (!is_word_separator(first[size])) ++size;
    return {first, size};
  }
  NN_HD uint64_t compute_key() const { return hash_token(bytes, size); }
  NN_HD bool is_end_of_sentence() const { return starts_with_literal(bytes, "</s>") && size == 4; }
  NN_HD uint32_t compute_hash() const {
    uint32_t value = kFnvOffsetBasis;
    for (uint32_t i = 0; i < size; ++i) value = extend_fnv_hash(value, bytes[i]);
    return value;
  }
};

// The table has a row for each word, and then one for each bucket that pruning has kept.
struct FastTextTokeniserConfig {
  uint32_t word_count = 0;  // the dictionary's labels come after them
  uint32_t bucket_count = 0;
  int32_t retained_bucket_count = -1;  // below 0 if it was not pruned
  int32_t min_subword_length = 0;
  int32_t max_subword_length = 0;  // in characters
  int32_t max_word_ngram = 1;      // in words
  // The row of each of the first so many words holds the sum of its own and its subwords'.
  uint32_t summed_word_count = 0;

  NN_HD int32_t get_subword_length_count() const {
    return max(max_subword_length - max(min_subword_length, 1) + 1, 0);
  }
  int64_t get_row_count() const {
    return int64_t{word_count} + (retained_bucket_count < 0 ? bucket_count : retained_bucket_count);
  }
  // A subword starts at each byte of a word and at its separator.
  int64_t get_max_rows_per_byte() const {
    return get_subword_length_count() + ceil_div(max_word_ngram, 2);
  }
};

// Which of 32 buckets were kept, and how many before them.
struct BucketBitmapWord {
  uint32_t bits;
  uint32_t rank;
};

struct FastTextTokeniser : FastTextTokeniserConfig {
  VocabularyView dictionary;
  const BucketBitmapWord* retained_buckets;
  const uint32_t* retained_rows;      // by rising bucket
  const uint32_t* summed_row_counts;  // how many each summed word stands for
  uint64_t reciprocal = ~uint64_t{0} / max(bucket_count, 1U);

  // A label brings no rows, and phrases pass over it.
  NN_HD bool is_label(RawWord word) const {
    return word.id + 1 > word_count ||
           (starts_with_literal(word.bytes, "__label__") && word.id == kNoFeature);
  }

  // The remainder by `buckets`. The estimated quotient is at most 1 too small.
  NN_HD uint32_t get_bucket(uint64_t hash) const {
    return get_remainder(hash, static_cast<__uint128_t>(hash) * reciprocal >> 64);
  }
  NN_HD uint32_t get_bucket(uint32_t hash) const {
    return get_remainder(hash, uint64_t{hash} * static_cast<uint32_t>(reciprocal >> 32) >> 32);
  }
  NN_HD uint32_t get_remainder(uint32_t low_hash, uint32_t low_quotient) const {
    const uint32_t rest = low_hash - low_quotient * bucket_count;
    return min(rest, rest - bucket_count);
  }

  // These two are for a pruned model.
  NN_HD uint32_t is_retained(uint32_t bucket) const {
    return retained_buckets[bucket / 32].bits >> bucket % 32 & 1;
  }
  NN_HD uint32_t get_rank(uint32_t bucket) const {
    const BucketBitmapWord group = retained_buckets[bucket / 32];
    const uint32_t lower = group.bits & ~(~0U << bucket % 32);
#ifdef __CUDA_ARCH__
    return group.rank + __popc(lower);
#else
    return group.rank + __builtin_popcount(lower);
#endif
  }

  NN_HD bool needs_subwords(RawWord word) const {
    return word.id >= summed_word_count && get_subword_length_count() > 0 &&
           !word.is_end_of_sentence();
  }

  // Calls emit(hash) for each run of characters in "<word>", except a bracket alone.
  template <class Emit>
  NN_HD void for_each_subword(RawWord word, const Emit& emit) const {
    const int64_t size = word.size;
    for (int64_t start = -1; start < size; ++start) {
      if (start >= 0 && is_utf8_continuation(word.bytes[start])) continue;
      uint32_t hash = extend_fnv_hash(kFnvOffsetBasis, start < 0 ? '<' : word.bytes[start]);
      int64_t next = start + 1;
      for (int32_t length = 1;; ++length) {
        while (next < size && is_utf8_continuation(word.bytes[next]))
          hash = extend_fnv_hash(hash, word.bytes[next++]);
        if (length >= min_subword_length && (length > 1 || start >= 0)) emit(hash);
        if (length == max_subword_length || next > size) break;
        hash = extend_fnv_hash(hash, next == size ? '>' : word.bytes[next]);
        ++next;
      }
    }
  }

  // Skips any separators, and looks the word up.
  NN_HD RawWord read_word(const uint8_t* cursor) const {
    while (is_word_separator(*cursor)) ++cursor;
    RawWord word = RawWord::scan(cursor);
    word.id = dictionary.find(word.compute_key());
    return word;
  }

  // Calls emit(row, distance) for the rows of a word, and of the word n-grams from it to `distance`
  // words later. Unless max_word_ngram is 1, its text must go on to a kEndOfSentence. Returns how
  // many rows those stand for in the document's mean.
  template <class Emit>
  NN_HD uint32_t for_each_row(RawWord word, const Emit& emit) const {
    if (is_label(word)) return 0;
    uint32_t count = 0;
    int distance = 0;
    const auto emit_bucket = [&](uint32_t bucket) {
      if (retained_bucket_count >= 0 && is_retained(bucket) == 0) return;
      emit(retained_bucket_count < 0 ? word_count + bucket : retained_rows[get_rank(bucket)],
           distance);
      ++count;
    };
    if (word.id != kNoFeature) {
      emit(word.id, distance);
      count = get_summed_row_count(word.id);
    }
    if (needs_subwords(word))
      for_each_subword(word, [&](uint32_t hash) { emit_bucket(get_bucket(hash)); });
    uint64_t ngram = max_word_ngram > 1 ? extend_ngram_hash(0, word.compute_hash()) : 0;
    for (int32_t length = 1; length < max_word_ngram && !word.is_end_of_sentence();) {
      word = read_word(word.bytes + word.size);
      ++distance;
      if (is_label(word)) continue;
      ngram = extend_ngram_hash(ngram, word.compute_hash());
      emit_bucket(get_bucket(ngram));
      ++length;
    }
    return count;
  }

  NN_HD uint32_t get_summed_row_count(uint32_t id) const {
    return id < summed_word_count ? summed_row_counts[id] : 1;
  }
  NN_HD static float get_mean_scale(uint64_t rows) {
    return rows == 0 ? 0 : 1 / static_cast<float>(rows);
  }
};

}  // namespace nnsim
