// Each strip of the GEMM is compared with each document's k-th best score while it is in the L1
// cache, and nearly all of its scores are then discarded.
// Mapping: a worker owns a block of documents; a lane owns one. Bound: multiply-adds.
// Order:   a softmax's total adds the labels in order.
#include <algorithm>
#include <numeric>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/label_ranking.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Scores a set of labels for a set of documents. Each document's keys form a min-heap.
class LabelScan {
 public:
  LabelScan(const RankLabels& op, std::span<const int32_t> documents)
      : op_(op),
        documents_(documents),
        thresholds_(documents.size() + kRowAlignment),
        max_logits_(op.needs_normaliser() ? thresholds_.size() : 0,
                    std::numeric_limits<float>::lowest()),
        totals_(max_logits_.size()) {
    for (size_t i = 0; i < documents.size(); ++i)
      thresholds_[i] = RankLabels::get_score_threshold(get_heap(i)[0]);
  }

  // If `labels` is null, scores labels 0 to count - 1.
  void run(const int32_t* labels, int64_t count, Scratch& scratch) {
    if (count == 0 || documents_.empty()) return;
    const MatrixView weights = op_.parameters.weights;
    run_gemm_serial({{weights.data, {weights.stride(), labels}, {1}},
                     {op_.x.data, {1}, {op_.x.stride(), documents_.data()}},
                     count,
                     std::ssize(documents_),
                     weights.columns,
                     nullptr,
                     0,
                     [&](const Strip& strip, Scratch&) HWY_ATTR { process_strip(strip, labels); }},
                    scratch);
  }

  float get_total(int64_t column) const { return totals_.empty() ? 0 : totals_[column]; }

 private:
  uint64_t* get_heap(size_t column) const { return op_.keys + int64_t{documents_[column]} * op_.k; }

  HWY_NOINLINE void process_strip(const Strip& strip, const int32_t* labels) {
    const int64_t first = strip.first_column;
    const int64_t columns = std::min(strip.columns, std::ssize(documents_) - first);
    const float* const thresholds = thresholds_.data() + first;
    const bool needs_every_score = op_.needs_every_score();
    for (int64_t r = 0; r < strip.rows; ++r) {
      const auto label = static_cast<int32_t>(IndexMap{1, labels}.get_offset(strip.first_row + r));
      float* const scores = strip.row(r);
      const Vector bias = splat(op_.parameters.bias[label]);
      for (int64_t i = 0; i < columns; i += kLanes) {
        const Vector score = hn::Add(load(scores + i), bias);
        store(score, scores + i);
        const auto is_below = hn::Lt(score, load(thresholds + i));
        if (HWY_LIKELY(hn::AllTrue(Floats(), is_below))) continue;
        for (uint64_t remaining = get_mask_bits(Floats(), hn::Not(is_below)); remaining != 0;
             remaining &= remaining - 1) {
          const int64_t column = i + std::countr_zero(remaining);
          if (column < columns) insert_candidate(first + column, scores[column], label);
        }
      }
      if (needs_every_score) record_scores(label, scores, first, columns);
    }
  }

  void insert_candidate(int64_t column, float score, int32_t label) {
    uint64_t* const keys = get_heap(column);
    const uint64_t key = make_rank_key(score, label);
    if (key < keys[0]) return;
    std::pop_heap(keys, keys + op_.k, std::greater());
    keys[op_.k - 1] = key;
    std::push_heap(keys, keys + op_.k, std::greater());
    thresholds_[column] = RankLabels::get_score_threshold(keys[0]);
    // Online softmax: a total is relative to the maximum logit so far.
    if (const float logit = op_.calibration.compute_logit(score);
        !max_logits_.empty() && logit > max_logits_[column])
      totals_[column] *= std::exp(std::exchange(max_logits_[column], logit) - logit);
  }

  void record_scores(int32_t label, const float* HWY_RESTRICT scores, int64_t first,
                     int64_t columns) {
    const int32_t* const documents = documents_.data() + first;
    if (!totals_.empty()) {
      const Calibration calibration = op_.calibration;
      // Whole vectors, so that a document's total has the same bits in any column.
      for (int64_t base = 0; base < columns; base += kRowAlignment) {
        float* HWY_RESTRICT totals = totals_.data() + first + base;
        const float* HWY_RESTRICT max_logits = max_logits_.data() + first + base;
#pragma GCC ivdep
#pragma GCC unroll 1
        for (int i = 0; i < kRowAlignment; ++i)
          totals[i] += fast_exp(calibration.compute_logit(scores[base + i]) - max_logits[i]);
      }
    }
    if (uint32_t* const bins = op_.bins; bins != nullptr) {
      for (int64_t base = 0; base < columns; base += kRowAlignment) {
        int32_t bin_indices[kRowAlignment];
#pragma GCC unroll 1
        for (int i = 0; i < kRowAlignment; ++i) bin_indices[i] = get_score_bin(scores[base + i]);
        for (int64_t i = 0; i < std::min<int64_t>(kRowAlignment, columns - base); ++i)
          ++bins[documents[base + i] * RankLabels::kBinStride + bin_indices[i]];
      }
    }
    for (int64_t i = 0; i < columns && op_.scores.data != nullptr; ++i)
      op_.scores.row(documents[i])[label] = scores[i];
  }

  const RankLabels& op_;
  std::span<const int32_t> documents_;
  std::vector<float> thresholds_;
  std::vector<float> max_logits_;
  std::vector<float> totals_;
};

// Each cluster is scored once, for all the documents that probe it.
void scan_clusters(const RankLabels& op, int64_t begin, std::span<const int32_t> documents,
                   Scratch& scratch) {
  const LabelIndexView index = op.index;
  const int64_t centroid_count = index.centroids.weights.rows;
  const int64_t count = std::ssize(documents);
  const int64_t stride = pad_columns(static_cast<int>(centroid_count));
  float* const scores = scratch.sums.resize(count * stride);
  run_gemm_serial({Operand::from_matrix(op.x.slice(begin, begin + count)),
                   Operand::from_matrix(index.centroids.weights).transpose(), count, centroid_count,
                   op.x.columns, scores, stride},
                  scratch);
  std::vector<std::vector<int32_t>> documents_by_centroid(centroid_count);
  uint64_t* const keys = scratch.ranks.resize(centroid_count);
  for (int64_t i = 0; i < count; ++i) {
    for (int32_t centroid = 0; centroid < centroid_count; ++centroid)
      keys[centroid] =
          make_rank_key(scores[i * stride + centroid] + index.centroids.bias[centroid], centroid);
    std::nth_element(keys, keys + index.probe_count - 1, keys + centroid_count, std::greater());
    for (const uint64_t key : std::span(keys, index.probe_count))
      documents_by_centroid[get_ranked_label(key)].push_back(documents[i]);
  }
  for (int64_t cluster = 0; cluster <= centroid_count; ++cluster) {
    LabelScan(op, cluster == 0 ? documents : documents_by_centroid[cluster - 1])
        .run(index.labels + index.starts[cluster],
             index.starts[cluster + 1] - index.starts[cluster], scratch);
  }
}

void score_targets(const RankLabels& op, int64_t document) {
  for (int64_t i = op.targets.starts[document]; i < op.targets.starts[document + 1]; ++i) {
    const int32_t label = op.targets.values[i];
    if (label >= op.parameters.weights.rows) continue;
    const float* row = op.parameters.weights.row(label);
    op.target_scores[i] = op.parameters.bias[label] +
                          std::inner_product(row, row + op.x.columns, op.x.row(document), 0.0F);
  }
}

void rank_block(const RankLabels& op, int64_t begin, int64_t end, Scratch& scratch) {
  std::vector<int32_t> documents(end - begin);
  std::ranges::iota(documents, begin);
  std::fill(op.keys + begin * op.k, op.keys + end * op.k, 0);
  LabelScan scan(op, documents);
  if (op.uses_index()) {
    scan_clusters(op, begin, documents, scratch);
  } else {
    scan.run(nullptr, op.parameters.weights.rows, scratch);
  }
  for (const int64_t document : documents) {
    std::sort_heap(op.keys + document * op.k, op.keys + (document + 1) * op.k, std::greater());
    for (int rank = 0; rank < op.k && op.predictions != nullptr; ++rank)
      op.write_prediction(document, rank, scan.get_total(document - begin));
    if (op.target_scores != nullptr) score_targets(op, document);
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(rank_block);

void CpuBackend::run(const RankLabels& op) {
  if (op.x.rows == 0) return;
  // With the index, blocks are larger, since only some of a block's documents probe each cluster.
  const int64_t max_block_rows = op.uses_index() ? 2048 : 256;
  const int64_t blocks =
      ceil_div(op.x.rows, max_block_rows * pool_.get_thread_count()) * pool_.get_thread_count();
  pool_.run_ranges(op.x.rows, pad_columns(static_cast<int>(ceil_div(op.x.rows, blocks))),
                   [&](int64_t begin, int64_t end, int worker) {
                     HWY_DYNAMIC_DISPATCH(rank_block)(op, begin, end, scratch_[worker]);
                   });
}

}  // namespace nnsim::cpu
#endif
