#include "common/features/encoder.h"

#include <fmt/format.h>

#include "common/base/error.h"
#include "common/features/numeric_encoder.h"
#include "common/features/text_encoder.h"

namespace nnsim {

void Encoder::validate_input(const Documents& documents) const {
  if (documents.size() == 0 ||
      documents.numeric_rows.empty() == (config.schema.kind == InputSchema::kText))
    return;
  throw Error(fmt::format("the model reads {}", InputSchema::kNouns[config.schema.kind]),
              "Give it the kind of input that it was trained on.");
}

std::unique_ptr<TokenAttributor> Encoder::create_attributor() const {
  throw Error(fmt::format("explain shows words, and the model reads {}",
                          InputSchema::kNouns[config.schema.kind]),
              "Use simulate for its predictions.");
}

std::vector<Tensor> Encoder::list_tensors(int64_t key_count, std::vector<Tensor> others) {
  others.insert(others.begin(), {"lexicon.keys", "U64", {key_count}, &vocabulary.keys});
  if (config.word_list_bytes > 0)
    others.push_back({"lexicon.words", "U8", {config.word_list_bytes}, &words});
  return others;
}

void Encoder::index_vocabulary(Backend& backend) {
  // Fewer slots make long probe sequences, and more do not fit in the cache.
  constexpr int64_t kSlotsPerKey = 2;
  if (vocabulary.slots.size() > 0) return;
  vocabulary.reset_slots(kSlotsPerKey * vocabulary.size());
  backend.get_feature_extractor().index_vocabulary(vocabulary);
}

std::unique_ptr<Encoder> create_encoder(EncoderConfig config) {
  if (config.schema.kind == InputSchema::kText) return create_text_encoder(std::move(config));
  return create_numeric_encoder(std::move(config));
}

}  // namespace nnsim
