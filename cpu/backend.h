// The CPU backend. Its operations are defined in the files of this directory that match
// common/ops/.
#pragma once

#include <memory>
#include <vector>

#include "common/backend/backend.h"
#include "common/base/thread_pool.h"
#include "cpu/gemm.h"
#include "cpu/scratch.h"

namespace nnsim::cpu {

// An element-wise task on fewer floats costs more to dispatch to another core than to run.
constexpr int64_t kMinTaskFloats = 16 << 10;

class CpuBackend final : public Backend, public FeatureExtractor {
 public:
  explicit CpuBackend(ThreadPool& pool);
  ~CpuBackend() override;

  const DeviceInfo& get_device_info() const override { return info_; }
  Memory& get_device_memory() override { return get_host_memory(); }
  void execute(std::span<const Op> ops) override;
  FeatureExtractor& get_feature_extractor() override { return *this; }
  std::unique_ptr<Scanner> create_scanner(const PatternTableView& patterns) override;

  void collect_features(TextView text, bool use_char_ngrams, Vocabulary& vocabulary,
                        Rows& rows) override;
  void collect_shared_features(TextView text, bool use_char_ngrams, SharedFeatures& features,
                               RowSpan* spans) override;
  Array<uint32_t> prune_vocabulary(Vocabulary& vocabulary, Rows& rows, int64_t limit,
                                   bool keep_rare) override;
  void renumber_rows(RowsView rows, const uint32_t* new_ids_plus_1) override;
  void discount_rows(RowsView rows, uint32_t* document_counts) override;
  Array<float> compute_feature_weights(Vocabulary& vocabulary, const uint32_t* document_counts,
                                       RowsView rows, const RaggedArray& host_documents_by_label,
                                       int64_t document_count) override;
  void index_vocabulary(Vocabulary& vocabulary) override;
  void look_up_features(TextView text, bool use_char_ngrams, const Vocabulary& vocabulary,
                        Rows& rows) override;
  void apply_tfidf(RowsView rows, TfidfWeights weights) override;
  void look_up_words(TextView text, const FastTextTokeniser& tokeniser, Rows& rows) override;

 private:
  void run(std::monostate /*op*/) {}
#define NN_DECLARE_KERNEL(Name) void run(const Name& op);
  NN_FOR_EACH_OP(NN_DECLARE_KERNEL)
#undef NN_DECLARE_KERNEL
  void run_by_row_ranges(std::span<const Op> ops, int64_t row_count);

  // Calls task(begin, end, worker) on ranges that cover 0..count. They are multiples of
  // `granularity`, with several for each worker to balance the load.
  template <class Task>
  void for_ranges(int64_t count, int64_t granularity, const Task& task) {
    constexpr int64_t kRangesPerWorker = 8;
    const int64_t grain =
        granularity * ceil_div(count, granularity * kRangesPerWorker * pool_.get_thread_count());
    pool_.run_ranges(count, max(grain, granularity), task);
  }

  void run_gemm(const GemmArgs& args);
  void write_text_rows(TextView text, bool use_char_ngrams, const Vocabulary& vocabulary,
                       std::atomic<uint32_t>* next_id, RowsView rows,
                       std::atomic<int64_t>& next_entry);

  ThreadPool& pool_;
  DeviceInfo info_;
  std::vector<Scratch> scratch_;
  SampledStepScratch sampled_;
  std::vector<PartitionedTerms> partitions_;
  Array<float> partial_sums_;
  // A single-threaded backend for each worker of run_by_row_ranges.
  struct Worker;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace nnsim::cpu
