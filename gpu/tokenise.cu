// Normalised text to rows of term counts.
#include "common/ops/tokenise.h"
#include "gpu/backend.cuh"

namespace nnsim::gpu {
namespace {

// Finds each token's features in the vocabulary, and with AddsKeys inserts the missing ones.
template <bool AddsKeys>
struct FeatureTokeniser : SegmentTokeniser {
  static constexpr bool kCountsRepeats = true;

  FeatureTokeniser(bool char_ngrams, const Vocabulary& features)
      : SegmentTokeniser{static_cast<int>(get_max_features_per_byte(char_ngrams)),
                         char_ngrams ? kMaxLengthTokens : kLeadTokens},
        use_char_ngrams(char_ngrams),
        vocabulary(features.view()) {}

  __device__ static bool is_token_start(const uint8_t* byte) {
    return is_token_edge(byte[0], byte[-1]);
  }

  __device__ uint32_t write_ids(LaneToken token) {
    TokenContext context{token.bytes, 0, kStartKey, first_position + get_lane()};
    if (token.bytes != nullptr) {
      context.size_bytes = get_token_bytes(token.bytes);
      context.key = hash_token(token.bytes, context.size_bytes);
    }
    for (int distance = 1; distance <= 3; ++distance) {
      const uint64_t lane_key = get_lane() + distance >= kWarpThreads ? previous_key : context.key;
      context.previous_keys[distance - 1] =
          __shfl_sync(kFullMask, lane_key, get_lane() + kWarpThreads - distance);
    }
    previous_key = context.key;
    first_position += kWarpThreads;
    if (token.ids == nullptr) return 0;

    const uint8_t* next = token.bytes + context.size_bytes;
    while (use_char_ngrams && next < token.document_end && *next == ' ') ++next;
    context.is_last = next == token.document_end;
    uint32_t count = 0;
    for_each_feature(context, use_char_ngrams, [&](uint64_t key) {
      uint32_t id = key != 0 ? vocabulary.find(key) : kNoFeature;
      if (AddsKeys && key != 0 && id == kNoFeature) id = insert_key(key);
      if (id != kNoFeature) token.ids[count++] = id;
    });
    return count;
  }

  // find may have missed a key that another block has just inserted. If so, the new id is left
  // unused, with the key 0.
  __device__ uint32_t insert_key(uint64_t key) const {
    const uint32_t id = first_new_id + atomicAdd(&counters->key_count, 1U);
    vocabulary.keys[id] = key;
    __threadfence();
    for (uint32_t slot = vocabulary.get_home_slot(key);; slot = vocabulary.get_next_slot(slot)) {
      const uint32_t entry = atomicCAS(vocabulary.slots + slot, 0U, vocabulary.make_entry(key, id));
      if (entry == 0) return id;
      if (!vocabulary.matches_tag(entry, key)) continue;
      __threadfence();
      if (__ldcg(vocabulary.keys + vocabulary.get_entry_id(entry)) != key) continue;
      vocabulary.keys[id] = 0;
      return vocabulary.get_entry_id(entry);
    }
  }

  bool use_char_ngrams;
  VocabularyView vocabulary;
  uint32_t first_new_id = 0;
  int first_position = 0;             // of the first lane's token, counted from the context's start
  uint64_t previous_key = kStartKey;  // of the lane's token in the previous 32
};

}  // namespace

void GpuBackend::collect_features(TextView host_text, bool use_char_ngrams, Vocabulary& vocabulary,
                                  Rows& rows) {
  // The table cannot grow during a launch, so it has space for every key that the text could add.
  const int64_t key_count = vocabulary.size();
  const int64_t max_key_count =
      key_count + host_text.size_bytes * get_max_features_per_byte(use_char_ngrams);
  if (4 * max_key_count >= 3 * vocabulary.slots.size()) {
    vocabulary.reset_slots(max_key_count * 3 / 2);
    index_vocabulary(vocabulary);
  }
  vocabulary.keys.resize(max_key_count);
  FeatureTokeniser<true> tokeniser(use_char_ngrams, vocabulary);
  tokeniser.first_new_id = static_cast<uint32_t>(key_count);
  vocabulary.keys.resize(key_count +
                         row_builder_.append_rows(host_text, tokeniser, rows).key_count);
}

void GpuBackend::look_up_features(TextView host_text, bool use_char_ngrams,
                                  const Vocabulary& vocabulary, Rows& rows) {
  rows.resize(0, 0);
  row_builder_.append_rows(host_text, FeatureTokeniser<false>(use_char_ngrams, vocabulary), rows);
}

}  // namespace nnsim::gpu
