#include "common/features/text_encoder.h"

#include "common/match/pattern_table.h"
#include "common/match/tagger.h"
#include "common/text/normalise.h"

namespace nnsim {
namespace {

class TextSession final : public EncoderSession {
 public:
  TextSession(const Encoder& encoder, Backend& backend, ThreadPool& pool)
      : encoder_(encoder),
        backend_(backend),
        normaliser_(pool, encoder.config.turkish_i),
        tagger_(backend, pool, encoder.tag_table),
        host_text_(backend.get_pinned_memory()) {}

  void encode(const Documents& documents, Rows& rows) override {
    const Documents& tagged = tagger_.add_tags(documents);
    fields_ = tagged.fields;
    normaliser_.normalise(tagged, host_text_);
    FeatureExtractor& extractor = backend_.get_feature_extractor();
    extractor.look_up_features(host_text_.view(), encoder_.config.use_char_ngrams,
                               encoder_.vocabulary, rows);
    extractor.apply_tfidf(rows.view(),
                          {encoder_.vocabulary.keys.data(), encoder_.feature_weights.data()});
  }

  std::span<const std::string_view> get_fields() const override { return fields_; }

 private:
  const Encoder& encoder_;
  Backend& backend_;
  Normaliser normaliser_;
  Tagger tagger_;
  std::span<const std::string_view> fields_;
  NormalisedText host_text_;
};

// Divides a feature's attribution evenly among its occurrences.
class TextAttributor final : public TokenAttributor {
 public:
  explicit TextAttributor(const Encoder& encoder)
      : vocabulary_keys_(encoder.vocabulary.keys.to_host()),
        use_char_ngrams_(encoder.config.use_char_ngrams),
        turkish_i_(encoder.config.turkish_i) {}

 private:
  void assign_credits(const AttributedDocument& document) override {
    words_.assign(document.text, document.fields, turkish_i_);
    // A hash table from the row's keys to their positions in the row, at a low load factor.
    const size_t entry_count = document.ids.size();
    row_keys_.resize(entry_count);
    row_slots_.assign(std::bit_ceil(4 * entry_count + kGroupSlots), 0);
    const VocabularyView row{row_keys_.data(), row_slots_.data(),
                             std::countr_zero(row_slots_.size())};
    for (size_t entry = 0; entry < entry_count; ++entry)
      row_keys_[entry] = vocabulary_keys_[document.ids[entry]];
    for (uint32_t entry = 0; entry < entry_count; ++entry) row.insert_unsynchronised(entry);

    occurrences_.assign(entry_count, 0);
    words_.for_each_feature(use_char_ngrams_, [&](uint64_t key, WordRange) {
      if (const uint32_t entry = row.find(key); entry != kNoFeature) ++occurrences_[entry];
    });
    words_.for_each_feature(use_char_ngrams_, [&](uint64_t key, WordRange words) {
      if (const uint32_t entry = row.find(key); entry != kNoFeature)
        add_credit(words, document.attributions[entry] / static_cast<float>(occurrences_[entry]));
    });
  }

  Array<uint64_t> vocabulary_keys_;
  bool use_char_ngrams_;
  TurkishI turkish_i_;
  std::vector<uint64_t> row_keys_;
  std::vector<uint32_t> row_slots_;
  std::vector<int32_t> occurrences_;
};

class TextEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

  std::vector<Tensor> get_tensors() override {
    std::vector<Tensor> tensors = list_tensors(config.feature_count, {get_weights_tensor()});
    if (config.tag_line_bytes > 0)
      tensors.push_back({"tags.lines", "U8", {config.tag_line_bytes}, &tag_lines});
    return tensors;
  }
  void finish_loading() override {
    if (config.tag_line_bytes == 0 || tag_table) return;
    tag_table = std::make_shared<PatternTable>(
        build_pattern_table(Array<char>(get_host_memory(), tag_lines.download()),
                            {.turkish_i = config.turkish_i}, "the model's lexicon"));
  }
  void prepare(Backend& backend) override { index_vocabulary(backend); }
  std::unique_ptr<EncoderSession> create_session(Backend& backend,
                                                 ThreadPool& pool) const override {
    return std::make_unique<TextSession>(*this, backend, pool);
  }
  std::unique_ptr<TokenAttributor> create_attributor() const override {
    return std::make_unique<TextAttributor>(*this);
  }
};

}  // namespace

std::unique_ptr<Encoder> create_text_encoder(EncoderConfig config) {
  return std::make_unique<TextEncoder>(std::move(config));
}

}  // namespace nnsim
