// A sampled head's training step, one tile of labels at a time, without host synchronisation.
#include "gpu/backend.cuh"

namespace nnsim::gpu {

// A document's slots are partitioned among this many warps, each with separate sums.
constexpr int kSlotPartitions = 8;

// Precedes the GEMM, so that the targets' scores are stored. Mapping: a warp owns a document.
__global__ void mark_targets_kernel(SampledStep op, ScoreTile tile, float* thresholds) {
  wait_for_grid_dependency();
  const int64_t document = get_warp_index();
  if (document >= op.x.rows) return;
  if (get_lane() == 0) thresholds[document] = op.get_score_threshold(document);
  for (int64_t i = op.targets.starts[document] + get_lane(); i < op.targets.starts[document + 1];
       i += kWarpThreads) {
    const int64_t slot = op.sample.get_slot(op.targets.values[i]) - tile.first;
    if (slot >= 0 && slot < tile.get_slot_count()) tile.mark(document, static_cast<int>(slot));
  }
}

__device__ inline float compute_error(const SampledStep& op, const ScoreTile& tile,
                                      int64_t document, int slot) {
  const float score = tile.scores.row(document)[slot];
  const Margins margins = op.targets.get_margins(document);
  return op.targets.contains(document, tile.get_label(slot))
             ? hinge_gradient(score, 1, margins.positive)
             : hinge_gradient(score, -1, margins.negative);
}

// Accumulates each partition's gradient and squared errors.
// Mapping: a warp owns a partition of a document's slots. Bound: the latency of scattered rows.
// Order:   tile by tile, and within a tile in the order of warp_visit_marks.
__global__ void propagate_errors_kernel(SampledStep op, ScoreTile tile, MatrixView partial,
                                        float* partial_squares) {
  wait_for_grid_dependency();
  if (get_warp_index() >= partial.rows) return;
  const int64_t document = get_warp_index() / kSlotPartitions;
  const auto get_boundary = [&](int64_t partition) {
    return static_cast<int>(get_partition_start(tile.get_slot_words(), kSlotPartitions, partition));
  };
  const int begin = get_boundary(get_warp_index() % kSlotPartitions);
  const int end = get_boundary(get_warp_index() % kSlotPartitions + 1);
  uint32_t* marks = tile.get_document_marks(document);
  const bool is_first = tile.first == 0;
  float squares = 0;
  for (int column_tile = 0; column_tile < count_column_tiles(partial.stride()); ++column_tile) {
    const int column = get_lane_column(column_tile);
    const bool in_row = column < partial.stride();
    float* out = partial.row(get_warp_index()) + column;
    float2 sum = is_first || !in_row ? float2{0, 0} : load_float2(out);
    warp_visit_marks(marks, begin, end, [&](int slot) {
      const Term term = slot < 0 ? Term{0, 0}
                                 : Term{static_cast<uint32_t>(tile.get_label(slot)),
                                        compute_error(op, tile, document, slot)};
      if (column_tile == 0) squares = fmaf(term.factor, term.factor, squares);
      const float2 addend =
          warp_sum_rows(op.parameters.weights, column, kWarpThreads, [&](int64_t) { return term; });
      sum = {sum.x + addend.x, sum.y + addend.y};
    });
    if (in_row) store_float2(sum, out);
  }
  warp_clear_marks(marks, begin, end);
  squares = warp_sum(squares);
  if (get_lane() == 0)
    partial_squares[get_warp_index()] =
        squares + (is_first ? 0 : partial_squares[get_warp_index()]);
}

// Mapping: a warp owns a slot, whose gradient stays in shared memory until its norm is known.
// Bound:   reading and writing the rows of weights. Order: a label adds its documents in order.
__global__ void update_labels_kernel(SampledStep op, ScoreTile tile) {
  wait_for_grid_dependency();
  if (get_warp_index() >= tile.get_slot_count()) return;
  const auto slot = static_cast<int>(get_warp_index());
  uint32_t* marks = tile.get_slot_marks(slot);
  uint32_t any = 0;
  for (int word = get_lane(); word < tile.get_document_words(); word += kWarpThreads)
    any |= marks[word];
  if (__ballot_sync(kFullMask, any != 0) == 0) return;

  const int column_tile_count = count_column_tiles(op.x.stride());
  float* gradient = shared_memory + get_warp_in_block() * column_tile_count * kTileColumns;
  float squares = 0;
  float grad_bias = 0;
  for (int column_tile = 0; column_tile < column_tile_count; ++column_tile) {
    const float2 sum =
        warp_sum_rows(op.x, get_lane_column(column_tile), op.x.rows, [&](int64_t document) {
          if ((marks[document / ScoreTile::kWordBits] >> document % ScoreTile::kWordBits & 1) == 0)
            return Term{0, 0};
          const float factor =
              op.get_document_weight(document) * compute_error(op, tile, document, slot);
          if (column_tile == 0) grad_bias += factor;
          return Term{static_cast<uint32_t>(document), factor};
        });
    store_float2(sum, gradient + get_lane_column(column_tile));
    squares = fmaf(sum.x, sum.x, fmaf(sum.y, sum.y, squares));
  }
  squares = warp_sum(squares);
  grad_bias = warp_sum(grad_bias);
  __syncwarp();  // every lane has read the marks
  warp_clear_marks(marks, 0, tile.get_document_words());
  if (op.learning_rate == 0) return;
  const int32_t label = tile.get_label(slot);
  warp_update_row(op.parameters.weights, label, gradient,
                  get_lane() == 0 ? op.update_bias(label, squares, grad_bias) : 0);
}

void GpuBackend::run(const SampledStep& op) {
  const int64_t document_count = op.x.rows;
  const int64_t partition_count = document_count * kSlotPartitions;
  float* squares = tile_scratch_.partial.resize(partition_count * (op.x.stride() + kRowAlignment));
  const MatrixView partial{squares + partition_count * kRowAlignment, partition_count,
                           op.x.columns};
  const int64_t max_slots = get_tile_slot_count(document_count, shard_entries_);
  for (int64_t first = 0; first < op.sample.slot_count; first += max_slots) {
    ScoreTile tile =
        make_tile(tile_scratch_, op.x, op.sample, first, max_slots, op.parameters.bias);
    tile.slot_marks =
        tile_scratch_.slot_marks.resize(int64_t{tile.get_slot_count()} * tile.get_document_words());
    stream_.launch_warps(mark_targets_kernel, document_count, op, tile,
                         tile_scratch_.thresholds.data());
    run_gemm(make_score_gemm(op.x, op.parameters.weights, tile));
    stream_.launch_warps(propagate_errors_kernel, partition_count, op, tile, partial, squares);
    stream_.launch(update_labels_kernel, ceil_div(tile.get_slot_count(), kBlockWarps),
                   kBlockWarps * count_column_tiles(op.x.stride()) * kTileColumns, op, tile);
  }
  stream_.for_each(document_count * op.x.stride(), [=] __device__(int64_t index) {
    const int64_t document = index / op.x.stride();
    const int64_t column = index % op.x.stride();
    float sum = 0;
    float loss = 0;
    for (int64_t partition = document * kSlotPartitions;
         partition < (document + 1) * kSlotPartitions; ++partition) {
      sum += partial.row(partition)[column];
      loss += squares[partition];
    }
    const float weight = op.get_document_weight(document);
    op.grad_input.data[index] =
        activation_backward(op.x_activation, op.x.data[index], weight * sum);
    if (column == 0) op.losses[document] = weight * loss / 2;
  });
}

}  // namespace nnsim::gpu
