#pragma once

#include "common/backend/backend.h"
#include "common/base/documents.h"
#include "common/base/tensor.h"
#include "common/base/thread_pool.h"
#include "common/features/token_attribution.h"

namespace nnsim {

struct FastTextConfig;
struct PatternTable;

struct EncoderConfig {
  InputSchema schema;
  int feature_count = 0;
  bool use_char_ngrams = false;
  int64_t word_list_bytes = 0;
  int64_t tag_line_bytes = 0;
  TurkishI turkish_i = TurkishI::kMerged;
};

// An Encoder's buffers for one thread and one backend.
class EncoderSession {
 public:
  virtual ~EncoderSession() = default;

  // Replaces `rows`, which are in the backend's memory, with one row for each document.
  virtual void encode(const Documents& documents, Rows& rows) = 0;
  // The header fields of the latest documents, with those that their tags added. May be empty.
  virtual std::span<const std::string_view> get_fields() const { return {}; }
};

// Maps documents to the rows that the first layer reads, like a fitted scikit-learn vectoriser.
class Encoder {
 public:
  explicit Encoder(EncoderConfig encoder_config) : config(std::move(encoder_config)) {}
  virtual ~Encoder() = default;

  // The arrays that a model file stores.
  virtual std::vector<Tensor> get_tensors() { return {}; }
  virtual const FastTextConfig* get_fasttext_config() const { return nullptr; }
  // Builds host-side tables from the loaded tensors. Throws CorruptFieldError.
  virtual void finish_loading() {}
  // Moves or frees the arrays that are not tensors.
  virtual void move_to(Memory& memory) {
    if (&vocabulary.slots.get_memory() != &memory) vocabulary.slots = Array<uint32_t>();
  }
  // Builds the lookup tables, once the tensors are in the backend's memory.
  virtual void prepare(Backend& /*backend*/) {}

  // Throws unless the documents are of the kind that this encoder reads.
  void validate_input(const Documents& documents) const;
  // These two follow prepare. The second throws unless the input is text.
  virtual std::unique_ptr<EncoderSession> create_session(Backend& backend,
                                                         ThreadPool& pool) const = 0;
  virtual std::unique_ptr<TokenAttributor> create_attributor() const;

  // What fitting produced. The members that a subclass does not list as tensors stay empty.
  EncoderConfig config;
  Vocabulary vocabulary;
  Array<float> feature_weights;  // the IDF factor of TF-IDF
  Array<char> words;             // frequent words for `info`, each followed by a space
  Array<char> tag_lines;         // the lexicon of --lexicon
  std::shared_ptr<const PatternTable> tag_table;

 protected:
  // Lists the vocabulary's keys, then `others`, then the words if there are any.
  std::vector<Tensor> list_tensors(int64_t key_count, std::vector<Tensor> others);
  Tensor get_weights_tensor() {
    return {"lexicon.scales", "F32", {config.feature_count}, &feature_weights};
  }
  void index_vocabulary(Backend& backend);
};

// The encoder for config.schema, with empty tensors.
std::unique_ptr<Encoder> create_encoder(EncoderConfig config);

}  // namespace nnsim
