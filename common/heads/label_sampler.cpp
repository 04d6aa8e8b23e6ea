#include "common/heads/label_sampler.h"

#include <algorithm>
#include <bit>

namespace nnsim {

LabelSampler::LabelSampler(Memory& memory, NegativeSampling negatives, MatrixView weights,
                           uint64_t seed)
    : negatives_(negatives),
      weights_(weights),
      seed_(seed),
      bits_(std::clamp<int>(std::bit_width<uint64_t>(weights.rows / LshTables::kBucketSize), 1,
                            LshTables::kMaxBits)),
      planes_(memory),
      table_entries_(memory),
      projections_(memory),
      labels_(memory),
      slot_by_label_(memory, weights.rows) {
  if (negatives != NegativeSampling::kLsh) return;
  planes_.resize(int64_t{weights.columns} * LshTables::kPlanes);
  table_entries_.resize(get_tables().size());
}

void LabelSampler::append_tensors(std::vector<Tensor>& state) {
  if (negatives_ != NegativeSampling::kLsh) return;
  state.push_back({"planes", "F32", {planes_.size()}, &planes_});
  state.push_back({"tables", "U32", {table_entries_.size()}, &table_entries_});
}

Projections LabelSampler::project(MatrixView rows, std::vector<Op>& ops) {
  const MatrixView values{projections_.data() + LshTables::kPlanes, rows.rows, LshTables::kPlanes};
  ops.emplace_back(LinearForward{rows,
                                 {planes_.data(), rows.columns, LshTables::kPlanes},
                                 nullptr,
                                 Activation::kNone,
                                 values});
  return {values, projections_.data()};
}

LabelSample LabelSampler::draw(MatrixView x, const LossArguments& arguments, std::vector<Op>& ops) {
  // Hashing every label costs as much as a step on an eighth of them, so the tables of more labels
  // are rebuilt less often.
  constexpr int64_t kMinRebuildInterval = 32;
  constexpr int64_t kLabelsPerIntervalStep = 2048;
  // Uniform samples reach the labels that a collision evicted from their buckets.
  constexpr int64_t kRowsPerUniformDraw = 4;
  if (negatives_ == NegativeSampling::kAll) return {weights_.rows};
  const uint64_t seed = combine_hashes(seed_, arguments.step);
  // LSH and uniform sampling draw equally many labels.
  const int64_t query_count = LshTables::kTables * x.rows;
  const int64_t negative_count = query_count + ceil_div(x.rows, kRowsPerUniformDraw);
  const int64_t slot_count = arguments.target_count + negative_count;
  SampleLabels op{.targets = arguments.targets,
                  .positive_slot_count = arguments.target_count,
                  .uniform_slot_count = negative_count,
                  .slot_count = slot_count,
                  .tables = get_tables(),
                  .label_count = static_cast<int32_t>(weights_.rows),
                  .seed = seed,
                  .generation = ++generation_,
                  .labels = labels_.resize(slot_count),
                  .slot_by_label = slot_by_label_.data()};
  if (negatives_ == NegativeSampling::kLsh) {
    projections_.resize((std::max(x.rows, weights_.rows) + 1) * LshTables::kPlanes);
    if (arguments.step % std::max(kMinRebuildInterval, weights_.rows / kLabelsPerIntervalStep) ==
        0) {
      // New planes each time, so that a label collides with other documents.
      std::vector<float> planes(planes_.size());
      for (size_t i = 0; i < planes.size(); ++i) planes[i] = random_normal(mix_hash(seed), i);
      planes_.assign(planes);
      const Projections labels = project(weights_, ops);
      ops.emplace_back(BuildLshTables{labels, get_tables(), mix_hash(mix_hash(seed))});
    }
    op.uniform_slot_count -= query_count;
    op.queries = project(x, ops);
  }
  ops.emplace_back(op);
  return {slot_count, op.labels, op.slot_by_label};
}

}  // namespace nnsim
