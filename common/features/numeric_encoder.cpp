#include "common/features/numeric_encoder.h"

#include "common/features/numeric_rows.h"

namespace nnsim {
namespace {

class DenseEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

  std::unique_ptr<EncoderSession> create_session(Backend& /*backend*/,
                                                 ThreadPool& /*pool*/) const override {
    return std::make_unique<Session>(config.schema);
  }

 private:
  struct Session final : EncoderSession {
    explicit Session(const InputSchema& input_schema) : schema(input_schema) {}
    void encode(const Documents& documents, Rows& rows) override {
      encode_dense_rows(documents, schema, rows);
    }

    const InputSchema& schema;
  };
};

// Hashes each index to a key of the vocabulary, on the host, and weights the values as TF-IDF does.
class SparseEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

  std::vector<Tensor> get_tensors() override {
    return list_tensors(config.feature_count, {get_weights_tensor()});
  }
  void move_to(Memory& memory) override { unit_weights_.move_to(memory); }
  void prepare(Backend& /*backend*/) override {
    host_vocabulary_ = Vocabulary();
    host_vocabulary_.keys.assign(vocabulary.keys.download());
    index_on_host(host_vocabulary_, 0);
    unit_weights_ = make_unit_weights(vocabulary);
  }
  std::unique_ptr<EncoderSession> create_session(Backend& backend,
                                                 ThreadPool& /*pool*/) const override {
    return std::make_unique<Session>(*this, backend.get_feature_extractor());
  }

 private:
  struct Session final : EncoderSession {
    Session(const SparseEncoder& owner, FeatureExtractor& device)
        : encoder(owner), extractor(device) {}
    void encode(const Documents& documents, Rows& rows) override {
      encode_sparse_rows(documents, encoder.host_vocabulary_.view(), id_cache, rows);
      extractor.apply_tfidf(rows.view(),
                            {encoder.vocabulary.keys.data(), encoder.feature_weights.data(),
                             encoder.unit_weights_.data()});
    }

    const SparseEncoder& encoder;
    FeatureExtractor& extractor;
    Array<uint32_t> id_cache;
  };

  Vocabulary host_vocabulary_;
  Array<float> unit_weights_;
};

}  // namespace

std::unique_ptr<Encoder> create_numeric_encoder(EncoderConfig config) {
  if (config.schema.is_dense()) return std::make_unique<DenseEncoder>(std::move(config));
  return std::make_unique<SparseEncoder>(std::move(config));
}

}  // namespace nnsim
