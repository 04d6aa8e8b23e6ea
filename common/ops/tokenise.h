// Normalised text to feature keys, on either device. Saved models depend on every rule here.
#pragma once

#include <cstring>
#include <string_view>

#include "common/base/hash.h"

namespace nnsim {

// Concatenated normalised documents, with a space before and after each one.
struct TextView {
  const uint8_t* bytes;
  const int64_t* starts;  // one for each document, and the end
  int64_t document_count;
  int64_t size_bytes;

  TextView slice(int64_t begin, int64_t end) const {
    return {bytes, starts + begin, end - begin, size_bytes};
  }
  // The next three are for text on the host.
  std::string_view get_document(int64_t document) const {
    return {reinterpret_cast<const char*>(bytes) + starts[document],
            static_cast<size_t>(starts[document + 1] - starts[document])};
  }
  int64_t get_document_bytes() const { return starts[document_count] - starts[0]; }
  // Returns the number of documents that start within the first first_bytes bytes.
  int64_t count_documents_within(int64_t first_bytes) const {
    return lower_bound(starts, document_count, starts[0] + first_bytes);
  }
};

// The normaliser has folded case and put spaces around each non-ASCII character that is a token by
// itself, so three classes of byte are enough: space, word, and ASCII punctuation.
NN_HD constexpr bool is_word_byte(uint8_t byte) {
  return (static_cast<uint8_t>(byte - 'a') < 26) | (static_cast<uint8_t>(byte - '0') < 10) |
         (byte >= 0x80);
}

// Whether `byte` is its token's first or last, given its neighbour on that side.
NN_HD inline bool is_token_edge(uint8_t byte, uint8_t neighbour) {
  return (byte != ' ') & !(is_word_byte(byte) & is_word_byte(neighbour));
}

NN_HD inline int64_t get_token_bytes(const uint8_t* token) {
  int64_t size = 1;
  while (!is_token_edge(token[size - 1], token[size])) ++size;
  return size;
}

// A key is a 62-bit hash above its kind, and so is never 0.
// Unspaced n-grams, stems, leading tokens and lengths are pruned and weighted as kPair.
enum class FeatureKind : uint8_t { kToken = 1, kPair = 2, kCharNgram = 3 };

NN_HD inline uint64_t make_key(uint64_t hash, FeatureKind kind) {
  return (hash & ~uint64_t{3}) | static_cast<uint64_t>(kind);
}

NN_HD inline FeatureKind get_feature_kind(uint64_t key) {
  return static_cast<FeatureKind>(key & 3);
}

// Reads up to 7 bytes past the token.
NN_HD inline uint64_t hash_token(const uint8_t* token, int64_t size_bytes) {
  uint64_t hash = 0;
  uint64_t chunk = 0;
  for (; size_bytes > 8; size_bytes -= 8, token += 8) {
    memcpy(&chunk, token, 8);
    hash = mix_hash(hash ^ chunk);
  }
  memcpy(&chunk, token, 8);
  chunk &= ~uint64_t{0} >> (64 - 8 * size_bytes);
  return make_key(mix_hash(hash ^ chunk), FeatureKind::kToken);
}

// The first element of the pair for a document's first token.
constexpr uint64_t kStartKey = 0;

NN_HD inline uint64_t hash_pair(uint64_t first, uint64_t second) {
  return make_key(combine_hashes(first, second), FeatureKind::kPair);
}

// Starts a field's token, and ends its name. The byte is invalid in UTF-8, so text cannot forge it.
constexpr uint8_t kFieldMark = 0xFF;

// In text that is folded for matching, these enclose a non-ASCII character that is a token by
// itself. A classifier has spaces there, but a match must tell those from spaces that were written.
constexpr uint8_t kCharacterStartMark = 0x7F;
constexpr uint8_t kCharacterEndMark = 0x01;

NN_HD inline bool is_utf8_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

// Calls emit(key) for the character 2- to 4-grams of a token that has a space added at each end:
// three for each character and one more for a syllable, and none for a token of one character or of
// a field.
template <class Emit>
NN_HD inline void for_each_char_ngram(const uint8_t* token, int64_t size_bytes, const Emit& emit) {
  if (*token == kFieldMark) return;
  const uint8_t* end = token + size_bytes;
  const auto read_character = [&token] {
    uint64_t code = *token++;
    while (is_utf8_continuation(*token)) code = code << 8 | *token++;
    return code;
  };
  // last_n is a polynomial hash of the n latest characters.
  const auto extend_hash = [](uint64_t hash, uint64_t code) { return (hash + code) * kGolden64; };
  const uint64_t first = read_character();
  if (token >= end) return;
  uint64_t last_1 = extend_hash(0, first);
  uint64_t last_2 = extend_hash(extend_hash(0, ' '), first);
  uint64_t last_3 = 0;
  emit(make_key(last_2, FeatureKind::kCharNgram));
  // From three bytes on, a character is a syllable or more, as in Hangul.
  const auto emit_syllable = [&](uint64_t code) {
    if (code > 0xFFFF) emit(make_key(last_1, FeatureKind::kCharNgram));
  };
  emit_syllable(first);
  const auto append = [&](uint64_t code) {
    if (last_3 != 0) emit(make_key(extend_hash(last_3, code), FeatureKind::kCharNgram));
    last_3 = extend_hash(last_2, code);
    last_2 = extend_hash(last_1, code);
    last_1 = extend_hash(0, code);
    emit_syllable(code);
    emit(make_key(last_3, FeatureKind::kCharNgram));
    emit(make_key(last_2, FeatureKind::kCharNgram));
  };
  while (token < end) append(read_character());
  append(' ');
}

// A token of a document, with what its features depend on.
// The default value precedes a document's first token.
struct TokenContext {
  const uint8_t* bytes = nullptr;
  int64_t size_bytes = 0;
  uint64_t key = kStartKey;
  int64_t position = -1;  // its index, which may saturate at kMaxLengthTokens
  bool is_last = false;
  uint64_t previous_keys[3] = {};  // their keys, the nearest first

  NN_HD TokenContext advance(const uint8_t* token, int64_t size, bool last) const {
    return {token,        size, hash_token(token, size),
            position + 1, last, {key, previous_keys[0], previous_keys[1]}};
  }
};

constexpr int kStemCharacters = 5;
constexpr int kLeadTokens = 10;
constexpr int kMaxLengthTokens = 256;

// The key of a token's first kStemCharacters characters, or 0 if it has fewer or is a field's.
NN_HD inline uint64_t hash_stem(const uint8_t* token, int64_t size_bytes) {
  constexpr uint64_t kStemBytes = (uint64_t{1} << 8 * kStemCharacters) - 1;
  constexpr uint64_t kStemSalt = 1;
  uint64_t chunk = 0;
  memcpy(&chunk, token, 8);
  chunk &= kStemBytes;
  int64_t character_count = size_bytes;
  if ((chunk & 0x8080808080808080) != 0) {
    if (*token == kFieldMark) return 0;
    int64_t end = 0;
    for (character_count = 0; character_count < kStemCharacters && end < size_bytes;
         ++character_count) {
      do ++end;
      while (is_utf8_continuation(token[end]));
    }
    // An ASCII stem has one key, whatever follows it.
    if (end > kStemCharacters) chunk = hash_token(token, end);
  }
  return hash_pair(kStemSalt, chunk) & -static_cast<uint64_t>(character_count >= kStemCharacters);
}

NN_HD inline uint64_t hash_length_class(uint64_t size_class) {
  constexpr uint64_t kLengthSalt = 3;
  return hash_pair(kLengthSalt, size_class);
}

// Two classes for each doubling of a number of tokens.
NN_HD inline uint64_t hash_length(int64_t token_count) {
  const int64_t length = 1 + min<int64_t>(token_count, kMaxLengthTokens);
  uint64_t size_class = 0;
  while (int64_t{2} << size_class <= length * length) ++size_class;
  return hash_length_class(size_class);
}

NN_HD inline bool is_length_key(uint64_t key) {
  for (uint64_t size_class = 0; (uint64_t{1} << size_class / 2) <= kMaxLengthTokens; ++size_class) {
    if (key == hash_length_class(size_class)) return true;
  }
  return false;
}

// Where a script has no spaces a token is one character, and a pair less than a word. So there are
// 3-grams of tokens, and 4-grams in the alphabets from Thai to Khmer.
template <class Emit>
NN_HD inline void for_each_unspaced_ngram(const TokenContext& token, const Emit& emit) {
  constexpr uint8_t kFirstOfThreeBytes = 0xE0;
  constexpr uint8_t kFirstPastKhmer = 0xE2;
  if (((token.size_bytes != 3) | (*token.bytes < kFirstOfThreeBytes)) ||
      *token.bytes == kFieldMark || token.position < 2)
    return;
  const uint64_t trigram =
      hash_pair(hash_pair(token.previous_keys[1], token.previous_keys[0]), token.key);
  emit(trigram);
  if (*token.bytes < kFirstPastKhmer && token.position > 2)
    emit(hash_pair(token.previous_keys[2], trigram));
}

// Calls emit(key) for the features of a token other than itself and its pair. Short documents have
// character n-grams and a length; long ones have stems, and a second feature for each leading
// token. A key of 0 means no feature, which avoids a branch on the token's length.
template <class Emit>
NN_HD inline void for_each_extra_feature(const TokenContext& token, bool use_char_ngrams,
                                         const Emit& emit) {
  constexpr uint64_t kLeadSalt = 2;
  for_each_unspaced_ngram(token, emit);
  if (use_char_ngrams) {
    for_each_char_ngram(token.bytes, token.size_bytes, emit);
    if (token.is_last) emit(hash_length(token.position + 1));
  } else {
    emit(hash_stem(token.bytes, token.size_bytes));
    if (token.position < kLeadTokens) emit(hash_pair(kLeadSalt, token.key));
  }
}

// Calls emit(key) for every feature of a token, in the order of a row. A key of 0 means none.
template <class Emit>
NN_HD inline void for_each_feature(const TokenContext& token, bool use_char_ngrams,
                                   const Emit& emit) {
  emit(token.key);
  emit(hash_pair(token.previous_keys[0], token.key));
  for_each_extra_feature(token, use_char_ngrams, emit);
}

// An upper bound. A token has itself, a pair and perhaps a leading-token feature, and from 3 bytes
// unspaced n-grams or a stem. A word of n >= 2 bytes has 3n character n-grams, and the length
// feature counts towards the document's last space.
NN_HD constexpr int64_t get_max_features_per_byte(bool use_char_ngrams) {
  return use_char_ngrams ? 4 : 3;
}

}  // namespace nnsim
