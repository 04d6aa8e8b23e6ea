// Raw text to the rows of a fastText model.
#include "gpu/backend.cuh"

namespace nnsim::gpu {
namespace {

// Gives a word its own rows and those of the n-grams that start with it.
struct WordTokeniser : SegmentTokeniser {
  static constexpr bool kCountsRepeats = false;

  __device__ static bool is_token_start(const uint8_t* byte) {
    return !is_word_separator(byte[0]) && is_word_separator(byte[-1]);
  }

  __device__ uint32_t write_ids(LaneToken token) {
    const RawWord word = token.bytes != nullptr ? fasttext.read_word(token.bytes) : RawWord{};
    const unsigned ends =
        __ballot_sync(kFullMask, token.bytes != nullptr && word.is_end_of_sentence());
    has_ended = ends != 0;
    if (token.bytes == nullptr || count_lower_lanes(ends) > 0) return 0;
    uint32_t count = 0;
    mean_count += fasttext.for_each_row(word, [&](uint32_t row, int) { token.ids[count++] = row; });
    return count;
  }

  FastTextTokeniser fasttext;
};

}  // namespace

void GpuBackend::look_up_words(TextView host_text, const FastTextTokeniser& tokeniser, Rows& rows) {
  rows.resize(0, 0);
  row_builder_.append_rows(
      host_text, WordTokeniser{{static_cast<int>(tokeniser.get_max_rows_per_byte())}, tokeniser},
      rows);
}

}  // namespace nnsim::gpu
