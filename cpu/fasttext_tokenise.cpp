// Raw text to the rows of a fastText model.
// Mapping: a worker owns a partition of the text, and takes all its words through each pass, so
// that
//   what one pass prefetches has arrived in the next.
// Order:   a row has its known words, then its subwords in the order of their SIMD lanes, then its
// word n-grams.
#include "common/base/error.h"
#include "common/features/fasttext_encoder.h"
#include "common/text/text_ranges.h"
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fasttext_tokenise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/find_ids-inl.h"
#include "cpu/word_hashes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Writes the start and end offset of each word, and returns the word count. A separator ends the
// text.
int64_t find_word_edges(const uint8_t* HWY_RESTRICT bytes, int64_t size, TextScratch& scratch) {
  uint8_t* HWY_RESTRICT is_edge = scratch.edges.resize(size);
  for (int64_t i = 0; i < size; ++i)
    is_edge[i] = is_word_separator(bytes[i]) != is_word_separator(bytes[i - 1]) ? 0xFF : 0;
  return find_flag_positions(scratch.edges, scratch.token_starts) / 2;
}

// Replaces the buckets by the rows of those that the table has, and returns their end.
HWY_INLINE uint32_t* map_buckets_to_rows(const FastTextTokeniser& tokeniser, uint32_t* begin,
                                         uint32_t* end) {
  if (tokeniser.retained_bucket_count < 0) {
    for (uint32_t* cursor = begin; cursor < end; ++cursor) *cursor += tokeniser.word_count;
    return end;
  }
  uint32_t* out = begin;
  for (const uint32_t* cursor = begin; cursor < end; cursor += kLanes) {
    const auto is_valid = hn::FirstN(Words(), end - cursor);
    const auto buckets = hn::IfThenElseZero(is_valid, hn::LoadU(Words(), cursor));
    const auto groups = hn::BitCast(Ints(), hn::ShiftLeft<3>(hn::ShiftRight<5>(buckets)));
    static_assert(sizeof(BucketBitmapWord) == 1 << 3);
    const auto bits = hn::GatherOffset(Words(), &tokeniser.retained_buckets->bits, groups);
    const auto shifted_bits = bits >> hn::And(buckets, hn::Set(Words(), 31));
    const Compressor retained(hn::And(is_valid, hn::TestBit(shifted_bits, hn::Set(Words(), 1))));
    retained.store(buckets, out);
    out += retained.count();
  }
  for (uint32_t* cursor = begin; cursor < out; ++cursor)
    *cursor = tokeniser.retained_rows[tokeniser.get_rank(*cursor)];
  return out;
}

// The rows are written one after another from `first_entry`.
HWY_FLATTEN void write_word_rows(TextView text, const FastTextTokeniser tokeniser, RowsView rows,
                                 int64_t first_entry, TextScratch& scratch, FastTextScratch& raw) {
  const uint8_t* bytes = text.bytes + text.starts[0];
  const int64_t count =
      find_word_edges(bytes, text.starts[text.document_count] - text.starts[0], scratch);
  const uint32_t* edges = scratch.token_starts.data();
  const auto get_word = [&](int64_t i) HWY_ATTR {
    return RawWord{bytes + edges[2 * i], edges[2 * i + 1] - edges[2 * i]};
  };
  uint64_t* keys = scratch.keys.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = get_word(i).compute_key();
    hwy::Prefetch(tokeniser.dictionary.slots + tokeniser.dictionary.get_home_slot(keys[i]));
  }
  find_ids(tokeniser.dictionary, scratch);
  const uint32_t* ids = scratch.ids.data();
  const uint32_t* word_hashes =
      tokeniser.max_word_ngram > 1 ? hash_words(count, get_word, raw) : nullptr;
  uint32_t* hashes = raw.hashes.data();  // of a document, without its labels
  uint32_t* subword_indices = raw.word_indices.resize(count);

  uint32_t* out = rows.ids + first_entry;
  int64_t next = 0;
  for (int64_t document = 0; document < text.document_count; ++document) {
    while (bytes + edges[2 * next] < text.bytes + text.starts[document]) ++next;
    uint32_t* const first = out;
    int64_t word_count = 0;
    int64_t subword_word_count = 0;
    int64_t summed_row_count = 0;  // that precomputed sums include
    for (bool is_finished = false; !is_finished; ++next) {
      RawWord word = get_word(next);
      word.id = ids[next];
      is_finished = word.is_end_of_sentence();
      if (HWY_UNLIKELY(tokeniser.is_label(word))) continue;
      *out = word.id;
      out += word.id != kNoFeature ? 1 : 0;
      if (tokeniser.max_word_ngram > 1) hashes[word_count++] = word_hashes[next];
      if (tokeniser.get_subword_length_count() == 0) continue;
      summed_row_count += tokeniser.get_summed_row_count(word.id) - int64_t{1};
      subword_indices[subword_word_count] = next;
      subword_word_count += tokeniser.needs_subwords(word) ? 1 : 0;
    }

    uint32_t* const buckets = out;
    if (subword_word_count > 0) {
      out = append_subword_buckets(
          tokeniser, {subword_indices, subword_indices + subword_word_count},
          text.starts[document + 1] - text.starts[document], get_word, raw, out);
    }
    for (int64_t i = 0; i + 1 < word_count; ++i) {
      uint64_t ngram_hash = extend_ngram_hash(0, hashes[i]);
      for (int64_t last = i + 1; last < min(i + tokeniser.max_word_ngram, word_count); ++last)
        *out++ = tokeniser.get_bucket(ngram_hash = extend_ngram_hash(ngram_hash, hashes[last]));
    }
    out = map_buckets_to_rows(tokeniser, buckets, out);
    if (out - first > INT32_MAX) {
      throw Error("a document has more than 2^31 subwords and word n-grams", "Split it.");
    }
    rows.spans[document] = {first - rows.ids, static_cast<int32_t>(out - first),
                            FastTextTokeniser::get_mean_scale(out - first + summed_row_count)};
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(write_word_rows);

// Each partition has capacity for the maximum entry count of its bytes, plus one vector, so no
// counting pass is needed.
void CpuBackend::look_up_words(TextView text, const FastTextTokeniser& tokeniser, Rows& rows) {
  constexpr int64_t kPartitionBytes = 16 << 10;
  rows.spans.resize(text.document_count);
  const auto get_first_entry = [&](int64_t document) {
    return text.starts[document] * tokeniser.get_max_rows_per_byte() + document * kRowAlignment;
  };
  rows.ids.resize(get_first_entry(text.document_count));
  for_each_text_range(pool_, text, kPartitionBytes, [&](int64_t begin, int64_t end, int worker) {
    HWY_DYNAMIC_DISPATCH(write_word_rows)
    (text.slice(begin, end), tokeniser, rows.view().slice(begin, end), get_first_entry(begin),
     scratch_[worker].text, scratch_[worker].raw);
  });
}

}  // namespace nnsim::cpu
#endif
