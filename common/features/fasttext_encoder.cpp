#include "common/features/fasttext_encoder.h"

#include <bit>
#include <unordered_map>

#include "common/base/error.h"
#include "common/text/text_ranges.h"

namespace nnsim {
namespace {

constexpr std::string_view kDocumentSuffix = " </s> ";

void write_with_suffix(std::string_view text, uint8_t* bytes) {
  char* out = reinterpret_cast<char*>(bytes);
  kDocumentSuffix.copy(out + text.copy(out, text.size()), kDocumentSuffix.size());
}

class FastTextSession final : public EncoderSession {
 public:
  FastTextSession(FastTextTokeniser tokeniser, Backend& backend, ThreadPool& pool)
      : tokeniser_(tokeniser),
        extractor_(backend.get_feature_extractor()),
        pool_(pool),
        host_bytes_(backend.get_pinned_memory()) {}

  void encode(const Documents& documents, Rows& rows) override {
    constexpr int64_t kTaskBytes = 64 << 10;
    host_starts_.resize(documents.size() + 1);
    int64_t size = host_starts_[0] = 1;
    for (int64_t i = 0; i < documents.size(); ++i)
      host_starts_[i + 1] = size += std::ssize(documents.texts[i]) + std::ssize(kDocumentSuffix);
    uint8_t* bytes = host_bytes_.resize(size);
    bytes[0] = ' ';
    for_each_text_range(pool_, {nullptr, host_starts_.data(), documents.size(), size}, kTaskBytes,
                        [&](int64_t begin, int64_t end, int) {
                          for (int64_t i = begin; i < end; ++i)
                            write_with_suffix(documents.texts[i], bytes + host_starts_[i]);
                        });
    extractor_.look_up_words({bytes, host_starts_.data(), documents.size(), size}, tokeniser_,
                             rows);
  }

 private:
  FastTextTokeniser tokeniser_;
  FeatureExtractor& extractor_;
  ThreadPool& pool_;
  Array<uint8_t> host_bytes_;
  std::vector<int64_t> host_starts_;
};

// The row has an entry for each occurrence, and all entries with one id have the same attribution.
class FastTextAttributor final : public TokenAttributor {
 public:
  explicit FastTextAttributor(FastTextEncoder::HostTokeniser host) : host_(std::move(host)) {}

 private:
  void assign_credits(const AttributedDocument& document) override {
    std::unordered_map<uint32_t, float> by_id(document.ids.size());
    for (size_t entry = 0; entry < document.ids.size(); ++entry)
      by_id[document.ids[entry]] = document.attributions[entry];
    write_with_suffix(document.text,
                      bytes_.resize(std::ssize(document.text) + std::ssize(kDocumentSuffix)));
    std::vector<RawWord> raw_words;
    std::vector<Word> words;
    for (const uint8_t* cursor = bytes_.data();
         raw_words.empty() || !raw_words.back().is_end_of_sentence();) {
      const RawWord word = raw_words.emplace_back(host_.tokeniser.read_word(cursor));
      cursor = word.bytes + word.size;
      words.push_back(
          {word.compute_key(), {word.bytes - bytes_.data(), cursor - bytes_.data()}, {}});
    }
    words_.assign(std::move(words));
    // The end-of-sentence word is reported neither alone nor in a phrase.
    const auto end = static_cast<int32_t>(raw_words.size() - 1);
    for (int32_t first = 0; first < end; ++first) {
      host_.tokeniser.for_each_row(raw_words[first], [&](uint32_t row, int distance) {
        add_credit({first, std::min(first + distance, end - 1)}, by_id[row]);
      });
    }
  }

  FastTextEncoder::HostTokeniser host_;
  Array<uint8_t> bytes_;
};

}  // namespace

std::vector<Tensor> FastTextEncoder::get_tensors() {
  const FastTextTokeniserConfig& tokeniser = fasttext.tokeniser;
  std::vector<Tensor> tensors;
  if (tokeniser.retained_bucket_count > 0)
    tensors.push_back(
        {"buckets.kept", "U32", {tokeniser.retained_bucket_count, 2}, &retained_pairs});
  if (tokeniser.summed_word_count > 0)
    tensors.push_back(
        {"lexicon.summed_rows", "U32", {tokeniser.summed_word_count}, &summed_row_counts});
  return list_tensors(tokeniser.word_count + label_count_, std::move(tensors));
}

// Builds a bitmap of the retained buckets with running counts, and their rows in bucket order.
void FastTextEncoder::finish_loading() {
  if (fasttext.tokeniser.retained_bucket_count < 0) return;
  retained_buckets_.resize(ceil_div(fasttext.tokeniser.bucket_count, 32));
  retained_rows_.resize(fasttext.tokeniser.retained_bucket_count);
  const FastTextTokeniser tokeniser = get_tokeniser();
  for (int64_t pair = 0; pair < retained_pairs.size(); pair += 2) {
    const uint32_t bucket = retained_pairs[pair];
    require_range("a pruned bucket", bucket, 0, int64_t{tokeniser.bucket_count} - 1);
    require_range("a pruned bucket's row", retained_pairs[pair + 1], 0, retained_rows_.size() - 1);
    if (tokeniser.is_retained(bucket) != 0)
      throw CorruptFieldError("a pruned bucket", std::to_string(bucket), "no repeats");
    retained_buckets_[bucket / 32].bits |= 1U << bucket % 32;
  }
  for (int64_t i = 1; i < retained_buckets_.size(); ++i)
    retained_buckets_[i].rank =
        retained_buckets_[i - 1].rank + std::popcount(retained_buckets_[i - 1].bits);
  for (int64_t pair = 0; pair < retained_pairs.size(); pair += 2)
    retained_rows_[tokeniser.get_rank(retained_pairs[pair])] =
        tokeniser.word_count + retained_pairs[pair + 1];
}

void FastTextEncoder::move_to(Memory& memory) {
  Encoder::move_to(memory);
  retained_buckets_.move_to(memory);
  retained_rows_.move_to(memory);
}

FastTextEncoder::HostTokeniser FastTextEncoder::get_host_tokeniser() const {
  Vocabulary host;
  host.keys = vocabulary.keys.to_host();
  host.slots = vocabulary.slots.to_host();
  HostTokeniser result{std::move(host), retained_buckets_.to_host(), retained_rows_.to_host(),
                       summed_row_counts.to_host()};
  result.tokeniser = {fasttext.tokeniser, result.vocabulary.view(), result.retained_buckets.data(),
                      result.retained_rows.data(), result.summed_row_counts.data()};
  return result;
}

std::unique_ptr<EncoderSession> FastTextEncoder::create_session(Backend& backend,
                                                                ThreadPool& pool) const {
  return std::make_unique<FastTextSession>(get_tokeniser(), backend, pool);
}

std::unique_ptr<TokenAttributor> FastTextEncoder::create_attributor() const {
  return std::make_unique<FastTextAttributor>(get_host_tokeniser());
}

}  // namespace nnsim
