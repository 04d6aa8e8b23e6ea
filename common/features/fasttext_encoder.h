#pragma once

#include "common/features/encoder.h"

namespace nnsim {

struct FastTextConfig {
  // As fastText numbers and names its losses.
  enum Loss { kHierarchicalSoftmax = 1, kNegativeSampling, kSoftmax, kOneVersusAll };
  static constexpr std::string_view kLossNames[] = {"", "hs", "ns", "softmax", "ova"};
  static constexpr int kMaxDimension = 1 << 16;
  static constexpr int kMaxNgramLength = 64;
  static constexpr int64_t kMaxRows = int64_t{1} << 30;
  // A pruned model's bucket index takes two bits for each bucket, however few are retained.
  static constexpr int64_t kMaxPrunedBuckets = int64_t{1} << 28;

  int loss = kSoftmax;
  FastTextTokeniserConfig tokeniser;
  int dimension = 0;
  int subvector_size = 0;  // of product quantisation; 0 for floats
  bool has_norms = false;
  bool is_merged = false;             // the output matrix has been multiplied into the embeddings
  std::string label_prefix;           // that was stripped from the labels
  std::vector<int64_t> label_counts;  // for the Huffman tree
};

// Maps raw bytes to rows of a fastText model's embedding table. The vocabulary holds fastText's
// words and then its labels.
class FastTextEncoder final : public Encoder {
 public:
  FastTextEncoder(FastTextConfig config, int64_t label_count, int64_t word_list_bytes)
      : Encoder({.feature_count = static_cast<int>(config.tokeniser.get_row_count()),
                 .word_list_bytes = word_list_bytes}),
        fasttext(std::move(config)),
        label_count_(label_count) {}

  std::vector<Tensor> get_tensors() override;
  const FastTextConfig* get_fasttext_config() const override { return &fasttext; }
  void finish_loading() override;
  void move_to(Memory& memory) override;
  void prepare(Backend& backend) override { index_vocabulary(backend); }
  std::unique_ptr<EncoderSession> create_session(Backend& backend, ThreadPool& pool) const override;
  std::unique_ptr<TokenAttributor> create_attributor() const override;

  // A tokeniser with the arrays behind it, borrowed if they are on the host and otherwise copied.
  struct HostTokeniser {
    Vocabulary vocabulary;
    Array<BucketBitmapWord> retained_buckets;
    Array<uint32_t> retained_rows, summed_row_counts;
    FastTextTokeniser tokeniser;
  };
  HostTokeniser get_host_tokeniser() const;
  FastTextTokeniser get_tokeniser() const {
    return {fasttext.tokeniser, vocabulary.view(), retained_buckets_.data(), retained_rows_.data(),
            summed_row_counts.data()};
  }

  FastTextConfig fasttext;
  Array<uint32_t>
      retained_pairs;  // of a pruned model: a bucket, and its index among the buckets' rows
  Array<uint32_t> summed_row_counts;

 private:
  int64_t label_count_;
  Array<BucketBitmapWord> retained_buckets_;
  Array<uint32_t> retained_rows_;
};

}  // namespace nnsim
