// The GPU backend. Its operations are defined in the files of this directory that match
// common/ops/.
#pragma once

#include "common/backend/backend.h"
#include "gpu/device.h"
#include "gpu/gemm_args.cuh"
#include "gpu/pinned.cuh"
#include "gpu/row_builder.cuh"

namespace nnsim::gpu {

class GpuBackend final : public Backend, public FeatureExtractor {
 public:
  GpuBackend(int device, int64_t shard_entries)
      : stream_(device), pinned_(device), shard_entries_(shard_entries) {}

  const DeviceInfo& get_device_info() const override { return info_; }
  Memory& get_device_memory() override { return stream_; }
  Memory& get_pinned_memory() override { return pinned_; }
  void synchronize() override { stream_.wait(); }
  void execute(std::span<const Op> ops) override;
  void set_bf16_enabled(bool is_enabled) override;
  std::unique_ptr<BatchIndex> create_batch_index(RowsView rows, int64_t feature_count,
                                                 std::span<const int64_t> host_bounds) override;
  FeatureExtractor& get_feature_extractor() override { return *this; }
  std::unique_ptr<Scanner> create_scanner(const PatternTableView& patterns) override;

  void collect_features(TextView host_text, bool use_char_ngrams, Vocabulary& vocabulary,
                        Rows& rows) override;
  Array<uint32_t> prune_vocabulary(Vocabulary& vocabulary, Rows& rows, int64_t limit,
                                   bool keep_rare) override;
  void renumber_rows(RowsView rows, const uint32_t* new_ids_plus_1) override;
  void discount_rows(RowsView rows, uint32_t* document_counts) override;
  Array<float> compute_feature_weights(Vocabulary& vocabulary, const uint32_t* document_counts,
                                       RowsView rows, const RaggedArray& host_documents_by_label,
                                       int64_t document_count) override;
  void index_vocabulary(Vocabulary& vocabulary) override;
  void look_up_features(TextView host_text, bool use_char_ngrams, const Vocabulary& vocabulary,
                        Rows& rows) override;
  void apply_tfidf(RowsView rows, TfidfWeights weights) override;
  void look_up_words(TextView host_text, const FastTextTokeniser& tokeniser, Rows& rows) override;

  // nvcc requires a member function that contains a device lambda to be public.
  void run(std::monostate /*op*/) {}
#define NN_DECLARE_KERNEL(Name) void run(const Name& op);
  NN_FOR_EACH_OP(NN_DECLARE_KERNEL)
#undef NN_DECLARE_KERNEL
  void run_gemm(const GemmArgs& product);
  void compute_means(Projections projections);

 private:
  // Runs a prefix of `ops` as one kernel and returns its length, or returns 0.
  size_t run_fused(std::span<const Op> ops);

  DeviceInfo info_{"gpu", kTextBatchBytes, kActivationFloats};
  Stream stream_;
  PinnedMemory pinned_;
  RowBuilder row_builder_{stream_, pinned_};
  Array<float> partial_sums_{stream_};
  Array<uint32_t> arrivals_{stream_};
  ScoreTileScratch tiles_{stream_};
  bool bf16_ = false;
  int64_t shard_entries_;
};

}  // namespace nnsim::gpu
