// SIMD versions of the hashes of common/ops/fasttext_tokenise.h, which process one word with a
// branch on each byte. Here a lane owns a word, or the start of a subword.
#if defined(NN_CPU_WORD_HASHES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NN_CPU_WORD_HASHES_INL_H
#undef NN_CPU_WORD_HASHES_INL_H
#else
#define NN_CPU_WORD_HASHES_INL_H
#endif

#include "cpu/find_ids-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Applies extend_fnv_hash to each lane's lowest byte. Words have no NUL, so zero lanes are skipped.
HWY_INLINE hn::Vec<Words> hash_lanes(hn::Vec<Words> hashes, hn::Vec<Words> bytes) {
  const auto lowest = hn::ShiftRight<24>(hn::BitCast(Ints(), hn::ShiftLeft<24>(bytes)));
  const auto extended =
      hn::Mul(hn::Xor(hashes, hn::BitCast(Words(), lowest)), hn::Set(Words(), kFnvPrime));
  return hn::IfThenElse(hn::Eq(bytes, hn::Zero(Words())), hashes, extended);
}

template <class T>
HWY_INLINE T load_prefix(const uint8_t* bytes, uint32_t size) {
  T chunk = 0;
  std::memcpy(&chunk, bytes, sizeof chunk);
  return chunk & ~T{0} >> 8 * (sizeof chunk - min<size_t>(size, sizeof chunk));
}

// RawWord::compute_hash of each word. A word of up to 8 bytes takes a lane and a fixed trip count.
template <class GetWord>
HWY_INLINE const uint32_t* hash_words(int64_t count, const GetWord& get_word,
                                      FastTextScratch& scratch) {
  uint32_t* hashes = scratch.hashes.resize(count);  // initially holds bytes 0 to 3
  uint32_t* high_halves = scratch.characters.resize(count);
  uint32_t* long_words = scratch.word_indices.resize(count);
  int64_t long_count = 0;
  for (int64_t i = 0; i < count; ++i) {
    const RawWord word = get_word(i);
    const auto chunk = load_prefix<uint64_t>(word.bytes, word.size);
    hashes[i] = chunk;
    high_halves[i] = chunk >> 32;
    long_words[long_count] = i;
    long_count += word.size > sizeof chunk ? 1 : 0;
  }
  for (int64_t i = 0; i < count; i += kLanes) {
    auto lane_hashes = hn::Set(Words(), kFnvOffsetBasis);
    for (const uint32_t* half : {hashes, high_halves}) {
      auto bytes = hn::LoadU(Words(), half + i);
      for (int byte = 0; byte < 4; ++byte, bytes = hn::ShiftRight<8>(bytes))
        lane_hashes = hash_lanes(lane_hashes, bytes);
    }
    hn::StoreU(lane_hashes, Words(), hashes + i);
  }
  for (const uint32_t i : std::span(long_words, long_count)) hashes[i] = get_word(i).compute_hash();
  return hashes;
}

// Writes the words as " <one> <two> " with each character in 32 bits, and returns the character
// count. Returns 0 if a character has more than 4 bytes, which only invalid UTF-8 has.
template <class GetWord>
HWY_INLINE int64_t decode_words(std::span<const uint32_t> words, int64_t max_bytes,
                                const GetWord& get_word, FastTextScratch& scratch) {
  constexpr uint32_t kCopyBytes = 16;
  uint8_t* const bytes = scratch.word_bytes.resize(2 * max_bytes + 2);
  uint8_t* end = bytes;
  for (const uint32_t i : words) {
    const RawWord word = get_word(i);
    *end++ = ' ';
    *end++ = '<';
    for (uint32_t position = 0; position == 0 || position < word.size; position += kCopyBytes)
      std::memcpy(end + position, word.bytes + position, kCopyBytes);
    end += word.size;
    *end++ = '>';
  }
  *end++ = ' ';
  const int64_t size = end - bytes;
  uint32_t* HWY_RESTRICT characters = scratch.characters.resize(size + kLanes);
  uint8_t* HWY_RESTRICT is_start = scratch.flags.resize(size);
  uint8_t all_start = 0xFF;
  for (int64_t i = 0; i < size; ++i) {
    characters[i] = bytes[i];
    all_start &= is_start[i] = is_utf8_continuation(bytes[i]) ? 0 : 0xFF;
  }
  if (all_start != 0) return size;
  const int64_t count = find_flag_positions(scratch.flags, scratch.starts);
  const uint32_t* starts = scratch.starts.data();
  uint32_t max_size = 0;
  for (int64_t i = 0; i + 1 < count; ++i) {
    characters[i] = load_prefix<uint32_t>(bytes + starts[i], starts[i + 1] - starts[i]);
    max_size = max(max_size, starts[i + 1] - starts[i]);
  }
  characters[count - 1] = ' ';
  return max_size <= sizeof(uint32_t) ? count : 0;
}

// The hashes of FastTextTokeniser::for_each_subword in another order: a lane owns the subwords that
// start at one of decode_words's characters. Returns the end of the output.
HWY_INLINE uint32_t* hash_subwords(const FastTextTokeniser& tokeniser, const uint32_t* characters,
                                   int64_t count, uint32_t* out) {
  const auto is_letter = [&](int64_t position) HWY_ATTR {
    return hn::Ne(hn::LoadU(Words(), characters + position), hn::Set(Words(), ' '));
  };
  for (int64_t first = 1; first < count; first += kLanes) {
    auto in_word = hn::FirstN(Words(), count - first);
    auto hashes = hn::Set(Words(), kFnvOffsetBasis);
    for (int64_t position = first; position < min(first + tokeniser.max_subword_length, count);
         ++position) {
      in_word = hn::And(in_word, is_letter(position));
      auto bytes = hn::IfThenElseZero(in_word, hn::LoadU(Words(), characters + position));
      do {
        hashes = hash_lanes(hashes, bytes);
        bytes = hn::ShiftRight<8>(bytes);
      } while (!hn::AllTrue(Words(), hn::Eq(bytes, hn::Zero(Words()))));
      if (position - first + 1 < tokeniser.min_subword_length) continue;
      const LaneCompressor complete(
          position > first
              ? in_word
              : hn::And(in_word, hn::And(is_letter(position - 1), is_letter(position + 1))));
      complete.store(hashes, out);
      out += complete.count();
    }
  }
  return out;
}

template <class GetWord>
HWY_INLINE uint32_t* append_subword_buckets(const FastTextTokeniser& tokeniser,
                                            std::span<const uint32_t> words, int64_t max_bytes,
                                            const GetWord& get_word, FastTextScratch& scratch,
                                            uint32_t* const first) {
  uint32_t* out = first;
  if (const int64_t count = decode_words(words, max_bytes, get_word, scratch); count > 0) {
    out = hash_subwords(tokeniser, scratch.characters.data(), count, out);
  } else {
    for (const uint32_t i : words)
      tokeniser.for_each_subword(get_word(i), [&](uint32_t hash) HWY_ATTR { *out++ = hash; });
  }
  for (uint32_t* position = first; position < out; ++position)
    *position = tokeniser.get_bucket(*position);
  return out;
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
