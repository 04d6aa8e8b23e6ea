// The sparse first layer.
#include <vector>

#include "gpu/backend.cuh"
#include "gpu/primitives.cuh"
#include "gpu/sparse_linear.cuh"

namespace nnsim::gpu {
namespace {

constexpr int64_t kMaxSplitBatchSize = 1024;
// Counts fall about as 1 / rank, so the features after the frequent ones have a few entries each.
constexpr int64_t kEntriesPerFrequentFeature = 256;

struct FeatureMajorCopy final : BatchIndex {
  std::vector<FeatureMajor> batches;
  std::vector<Array<uint32_t>> storage;
};

// Consecutive batches, whose entries are sorted together by batch, feature and document.
struct Shard {
  int64_t first_row = 0;
  std::vector<Placement> placements = {};
  int64_t entry_count = 0;
  std::vector<int64_t> sizes = {};  // the entries of each batch
};

void copy_shard(Stream& stream, RowsView rows, const Shard& shard, int id_bits,
                FeatureMajorCopy& copy) {
  const int64_t batch_count = std::ssize(shard.sizes);
  const Array<Placement> placements(stream, shard.placements);
  Array<uint64_t> keys(stream, to_item_count(shard.entry_count));
  Array<uint32_t> entries(stream, shard.entry_count);
  stream.launch_warps(gather_entries_kernel, placements.size(),
                      rows.slice(shard.first_row, shard.first_row + placements.size()),
                      placements.data(), id_bits, keys.data(), entries.data());
  sort_pairs(stream, keys, entries, id_bits + count_bits(batch_count));

  const Array<uint32_t> runs = find_run_starts(stream, keys);
  const int64_t feature_count = runs.size();
  const int64_t total = shard.entry_count;
  Array<uint32_t> id_array(stream, feature_count);
  Array<uint32_t> start_array(stream, feature_count + 1);
  Array<int64_t> first_features(stream, batch_count + 1);
  const uint64_t* sorted = keys.data();
  const uint32_t* run = runs.data();
  uint32_t* ids = id_array.data();
  uint32_t* starts = start_array.data();
  int64_t* batch_starts = first_features.data();
  stream.for_each(feature_count + 1, [=] __device__(int64_t i) {
    starts[i] = i < feature_count ? run[i] : static_cast<uint32_t>(total);
    if (i < feature_count) ids[i] = static_cast<uint32_t>(sorted[run[i]]) & ((1U << id_bits) - 1);
  });
  stream.for_each(first_features.size(), [=] __device__(int64_t batch) {
    const int64_t entry = lower_bound(sorted, total, static_cast<uint64_t>(batch) << id_bits);
    batch_starts[batch] = lower_bound(run, feature_count, static_cast<uint32_t>(entry));
  });

  const std::vector<int64_t> bounds = first_features.download();
  for (int64_t batch = 0; batch < batch_count; ++batch) {
    const int64_t count = bounds[batch + 1] - bounds[batch];
    copy.batches.push_back({ids + bounds[batch], starts + bounds[batch], entries.data(), count,
                            min(count, shard.sizes[batch] / kEntriesPerFrequentFeature)});
  }
  copy.storage.push_back(std::move(id_array));
  copy.storage.push_back(std::move(start_array));
  copy.storage.push_back(std::move(entries));
}

}  // namespace

std::unique_ptr<BatchIndex> GpuBackend::create_batch_index(RowsView rows, int64_t feature_count,
                                                           std::span<const int64_t> host_bounds) {
  std::vector<RowSpan> spans(rows.count);
  stream_.download(spans.data(), rows.spans, rows.count * static_cast<int64_t>(sizeof(RowSpan)));
  auto copy = std::make_unique<FeatureMajorCopy>();
  Shard shard{host_bounds[0]};
  for (size_t end = 1; end < host_bounds.size(); ++end) {
    const int64_t previous_count = shard.entry_count;
    for (int64_t row = host_bounds[end - 1]; row < host_bounds[end]; ++row) {
      shard.placements.push_back({static_cast<uint32_t>(shard.entry_count),
                                  static_cast<uint32_t>(shard.sizes.size()),
                                  static_cast<uint32_t>(row - host_bounds[end - 1])});
      shard.entry_count += spans[row].size;
    }
    shard.sizes.push_back(shard.entry_count - previous_count);
    if (shard.entry_count >= shard_entries_ || end + 1 == host_bounds.size()) {
      copy_shard(stream_, rows, shard, count_bits(feature_count), *copy);
      shard = {host_bounds[end]};
    }
  }
  return copy;
}

void GpuBackend::run(const SparseLinearForward& op) {
  const int64_t document_count = op.x.rows.count;
  if (op.weights_fp16.data == nullptr) {
    // In inference, a batch has enough documents to occupy the device.
    return stream_.launch(sparse_forward_kernel<int8_t>, document_count, kBlockReduceFloats, op,
                          op.weights_int8, SplitRows{1});
  }
  const int max_count = document_count <= kMaxSplitBatchSize ? SplitRows::kMaxCount : 1;
  stream_.launch(
      sparse_forward_kernel<Half>, document_count * max_count, kBlockReduceFloats, op,
      op.weights_fp16,
      SplitRows{max_count, partial_sums_.resize(document_count * max_count * op.out.stride()),
                arrivals_.resize(document_count)});
}

void GpuBackend::run(const SparseLinearUpdate& op) {
  const FeatureMajor batch = static_cast<FeatureMajorCopy*>(op.x.index)->batches[op.x.batch_number];
  const LaneGroups groups(op.weights.stride());
  stream_.launch(sparse_update_kernel,
                 1 + batch.frequent_count +
                     ceil_div(batch.feature_count - batch.frequent_count, groups.get_group_count()),
                 max(2, groups.get_pass_count()) * kBlockReduceFloats, op, batch);
}

void GpuBackend::run(const QuantiseRows& op) {
  stream_.launch_warps(quantise_kernel, op.weights.rows, op.weights, op.weights_int8,
                       op.row_scales);
}

void GpuBackend::run(const DequantiseRows& op) {
  stream_.for_each(op.weights_int8.rows * op.weights_int8.stride(), [=] __device__(int64_t i) {
    op.weights.data[i] = to_half(static_cast<float>(op.weights_int8.data[i]) *
                                 op.row_scales[i / op.weights_int8.stride()]);
  });
}

}  // namespace nnsim::gpu
