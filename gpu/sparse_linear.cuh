#pragma once

#include "gpu/row_sums.cuh"

namespace nnsim::gpu {

// A batch's entries by feature. An entry has its row in the batch in the high 16 bits, and its
// value in the low 16.
struct FeatureMajor {
  const uint32_t* ids;
  const uint32_t* starts;  // into entries: one for each feature, and the end
  const uint32_t* entries;
  int64_t feature_count;
  int64_t frequent_count;  // the leading features, which have a block each
};

// A document's position in its shard.
struct Placement {
  uint32_t first_entry;
  uint32_t batch;
  uint32_t row_in_batch;
};

// Mapping: a warp owns a document. Bound: memory bandwidth.
__global__ void gather_entries_kernel(RowsView rows, const Placement* placements, int id_bits,
                                      uint64_t* keys, uint32_t* entries) {
  wait_for_grid_dependency();
  if (get_warp_index() >= rows.count) return;
  const RowSpan span = rows.spans[get_warp_index()];
  const Placement placement = placements[get_warp_index()];
  for (int32_t i = get_lane(); i < span.size; i += kWarpThreads) {
    keys[placement.first_entry + i] =
        uint64_t{placement.batch} << id_bits | rows.ids[span.start + i];
    entries[placement.first_entry + i] = placement.row_in_batch << 16 | rows.values[span.start + i];
  }
}

// Several blocks may process a long row. Each stores its partial sums, and the last one adds them.
struct SplitRows {
  static constexpr int kMaxCount = 8;
  static constexpr int kMinEntries = 512;

  int max_count;
  float* sums;               // max_count rows for each document
  uint32_t* arrival_counts;  // for each document, and zero between launches
};

// Whether the block is the last of `count` to make this call, and so may read what they wrote.
__device__ inline bool is_last_to_arrive(uint32_t* arrival_counts, int count) {
  __threadfence();
  __syncthreads();  // every thread has stored its sums
  if (threadIdx.x == 0) {
    const bool is_last = atomicAdd(arrival_counts, 1U) + 1 == static_cast<uint32_t>(count);
    if (is_last) *arrival_counts = 0;
    shared_memory[0] = is_last ? 1 : 0;
    __threadfence();
  }
  __syncthreads();  // the result is written
  return shared_memory[0] != 0;
}

// Mapping: a block owns a document, or a split of a long one that would delay the batch. Its groups
// take the features round-robin. Bound:   the latency of reading scattered rows of weights. Order:
// a group adds its features in stored order; then the groups, splits and bias are added.
template <class Weight>
__global__ void __launch_bounds__(kBlockThreads, 3)
    sparse_forward_kernel(const __grid_constant__ SparseLinearForward op,
                          Matrix<const Weight> weights, SplitRows splits) {
  wait_for_grid_dependency();
  const RowsView rows = op.x.rows;
  const int document = static_cast<int>(blockIdx.x) / splits.max_count;
  const int split = static_cast<int>(blockIdx.x) % splits.max_count;
  const RowSpan span = rows.spans[document];
  const int count = min(splits.max_count, (span.size - 1) / SplitRows::kMinEntries + 1);
  if (split >= count) return;
  const uint32_t salt = op.x.get_salt(document);
  const auto get_term = [&](int i) {
    const uint32_t id = rows.ids[span.start + i];
    const float value = to_float(rows.values[span.start + i]) * (span.scale * op.x.dropout.scale);
    if (sizeof(Weight) == 1) return Term{id, value * op.row_scales[id]};
    return Term{id, op.x.dropout.is_retained(salt, id) ? value : 0};
  };
  const auto write_output = [&](int unit, float sum) {
    op.out.row(document)[unit] =
        unit < weights.columns ? activate(op.activation, sum + op.bias[unit]) : 0;
  };
  const LaneGroups groups(weights.stride());
  const MatrixView sums{splits.sums, 0, weights.columns};
  const int thread_index = static_cast<int>(threadIdx.x);
  for (int pass = 0; pass < groups.get_pass_count(); ++pass) {
    const float total =
        block_reduce(groups, sum_rows<8>(weights, groups.get_column(pass),
                                         split * groups.get_group_count() + groups.get_group(),
                                         count * groups.get_group_count(), span.size, get_term));
    const int unit = pass * groups.get_width() + thread_index;
    if (unit >= weights.stride()) continue;
    count == 1 ? write_output(unit, total) : void(sums.row(blockIdx.x)[unit] = total);
  }
  if (count == 1 || !is_last_to_arrive(splits.arrival_counts + document, count)) return;
  for (int unit = thread_index; unit < weights.stride(); unit += kBlockThreads) {
    float total = 0;
#pragma unroll
    for (int i = 0; i < SplitRows::kMaxCount; ++i)
      total += i < count ? __ldcg(sums.row(document * splits.max_count + i) + unit) : 0;
    write_output(unit, total);
  }
}

// The sum of the gradients of the documents with a loss, for a layer's biases.
__device__ inline void block_update_bias(const SparseLinearUpdate& op, LaneGroups groups) {
  const MatrixView grad_preactivation = op.gradient.grad_preactivation;
  for (int pass = 0; pass < groups.get_pass_count(); ++pass) {
    const float total =
        block_reduce(groups, sum_rows<4>(grad_preactivation, groups.get_column(pass),
                                         groups.get_group(), groups.get_group_count(),
                                         static_cast<int>(grad_preactivation.rows), [&](int i) {
                                           return Term{static_cast<uint32_t>(i),
                                                       op.gradient.losses[i] != 0 ? 1.0F : 0.0F};
                                         }));
    const int unit = pass * groups.get_width() + static_cast<int>(threadIdx.x);
    if (unit < grad_preactivation.stride()) op.bias.step(op.optimiser, unit, total);
  }
}

// Mapping: the first block owns the biases. Each frequent feature has a block, and each other one a
//   group. A row's gradient waits in shared memory until its norm is known.
// Bound:   the latency of the chain from a feature to its entries, their documents and its row.
// Order:   a group adds its documents in batch order, and then the groups are added.
__global__ void __launch_bounds__(kBlockThreads, 4)
    sparse_update_kernel(const __grid_constant__ SparseLinearUpdate op, FeatureMajor batch) {
  wait_for_grid_dependency();
  const int stride = op.weights.stride();
  const LaneGroups groups(stride);
  if (blockIdx.x == 0) return block_update_bias(op, groups);
  const int64_t block = blockIdx.x - 1;
  const bool is_block_wide = block < batch.frequent_count;
  const int64_t requested_feature =
      is_block_wide
          ? block
          : batch.frequent_count + (block - batch.frequent_count) * groups.get_group_count() +
                groups.get_group();
  const int64_t feature = min(requested_feature, batch.feature_count - 1);
  const bool owns_feature = is_block_wide ? groups.get_group() == 0 : feature == requested_feature;
  const uint32_t id = batch.ids[feature];
  const uint32_t* entries = batch.entries + batch.starts[feature];
  const auto count = static_cast<int>(batch.starts[feature + 1] - batch.starts[feature]);
  const DropoutMask dropout = op.x.dropout;
  const auto get_term = [&](int i) {
    const uint32_t document = entries[i] >> 16;
    const float scale = op.x.rows.spans[document].scale * dropout.scale;
    const bool contributes =
        (op.gradient.losses[document] != 0) & dropout.is_retained(op.x.get_salt(document), id);
    return Term{document, contributes ? to_float(static_cast<Half>(entries[i])) * scale : 0};
  };

  const MatrixView grad_preactivation = op.gradient.grad_preactivation;
  float* gradient = is_block_wide ? shared_memory + kBlockReduceFloats
                                  : shared_memory + groups.get_group() * groups.get_pass_count() *
                                                        groups.get_width();
  for (int pass = 0; pass < groups.get_pass_count(); ++pass) {
    const int column = groups.get_column(pass);
    if (!is_block_wide) {
      sum_rows<2>(grad_preactivation, column, 0, 1, count, get_term).store(gradient + column);
      continue;
    }
    const float total =
        block_reduce(groups, sum_rows<4>(grad_preactivation, column, groups.get_group(),
                                         groups.get_group_count(), count, get_term));
    if (static_cast<int>(threadIdx.x) < groups.get_width())
      gradient[pass * groups.get_width() + threadIdx.x] = total;
    __syncthreads();  // the first group reads them
  }
  float squares = 0;
  for (int pass = 0; pass < groups.get_pass_count(); ++pass) {
    const Sums sums = Sums::load(gradient + groups.get_column(pass));
    for (const float sum : sums.values) squares = fmaf(sum, sum, squares);
  }
  squares = warp_sum(squares, groups.get_lane_count());
  const bool is_updated = owns_feature && squares != 0;
  Half* row = op.weights.row(id);
  float accumulator = is_updated ? op.accumulators[id] : 0;
  Vector8<Half> weights{};
  if (is_updated && groups.get_column(0) < stride)
    weights = Vector8<Half>::load(row + groups.get_column(0));
  __syncwarp();  // every lane has read the accumulator
  if (!is_updated) return;
  const float step = compute_adagrad_step(accumulator, squares, op.learning_rate);
  if (groups.get_column(0) == 0) op.accumulators[id] = accumulator;
  for (int column = groups.get_column(0); column < stride; column += groups.get_width()) {
    if (column >= groups.get_width()) weights = Vector8<Half>::load(row + column);
    const Sums sums = Sums::load(gradient + column);
    for (int k = 0; k < kLaneColumns; ++k)
      weights.values[k] = to_half(fmaf(-step, sums[k], weights[k]));
    weights.store(row + column);
  }
}

// Mapping: a warp owns a row. Bound: memory bandwidth.
__global__ void quantise_kernel(Matrix<const Half> weights, Matrix<int8_t> quantised,
                                float* row_scales) {
  wait_for_grid_dependency();
  const int64_t id = get_warp_index();
  if (id >= weights.rows) return;
  float max_magnitude = 0;
  for (int i = get_lane(); i < weights.stride(); i += kWarpThreads) {
    max_magnitude = max(max_magnitude, fabsf(to_float(weights.row(id)[i])));
  }
  max_magnitude = warp_max(max_magnitude);
  if (get_lane() == 0) row_scales[id] = max_magnitude / kMaxQuantisedValue;
  for (int i = get_lane(); i < weights.stride(); i += kWarpThreads) {
    const float code = to_float(weights.row(id)[i]) * get_quantisation_factor(max_magnitude);
    quantised.row(id)[i] = static_cast<int8_t>(__float2int_rn(code));
  }
}

}  // namespace nnsim::gpu
