#pragma once

#include "gpu/warp.cuh"

namespace nnsim::gpu {

// A row with more entries is divided among a block's warps.
constexpr int kLongRowEntries = 1024;

// The number of lanes that read one row of the table, which is a power of two.
NN_HD inline int get_lanes_per_row(int columns) {
  int lanes = 1;
  while (lanes < min(columns, kWarpThreads)) lanes *= 2;
  return lanes;
}

// A column's sum over one warp's partition of the entries, in every lane that has this column.
__device__ inline float warp_sum_entries(const EmbeddingForward& op, RowSpan span, int column,
                                         int warp, int warp_count) {
  constexpr int kLoadsPerIteration = 4;
  const int width = get_lanes_per_row(op.table.columns);
  const int64_t step = warp_count * (kWarpThreads / width);
  const uint32_t* ids = op.rows.ids + span.start;
  const int64_t size = column < op.table.columns ? span.size : 0;
  float sum = 0;
  for (int64_t i = (warp * kWarpThreads + get_lane()) / width; i < size;
       i += kLoadsPerIteration * step) {
    float values[kLoadsPerIteration];
    for (int read = 0; read < kLoadsPerIteration; ++read)
      values[read] = i + read * step < size ? op.table.get_value(ids[i + read * step], column) : 0;
    for (const float value : values) sum += value;
  }
  for (int distance = kWarpThreads / 2; distance >= width; distance /= 2)
    sum += __shfl_xor_sync(kFullMask, sum, distance);
  return sum;
}

// Mapping: a block owns kBlockWarps documents and 32 columns. A warp sums a short document, and
//   then all sum each long one. With few columns, a warp's lanes read several rows at once.
// Bound:   the latency of those reads. Order: fixed by the row's length and the table's width.
__global__ void embedding_forward_kernel(EmbeddingForward op) {
  wait_for_grid_dependency();
  const int64_t tile_count = ceil_div(op.table.columns, kWarpThreads);
  const int64_t first = blockIdx.x / tile_count * kBlockWarps;
  const int tile_start = static_cast<int>(blockIdx.x % tile_count) * kWarpThreads;
  const int width = get_lanes_per_row(op.table.columns);
  const int column = tile_start + get_lane() % width;
  const auto write = [&](int64_t document, float sum) {
    if (tile_start + get_lane() >= op.out.stride()) return;
    op.out.row(document)[tile_start + get_lane()] =
        get_lane() < width ? sum * op.rows.spans[document].scale : 0;
  };
  if (const int64_t warp_document = first + get_local_warp(); warp_document < op.rows.count) {
    const RowSpan span = op.rows.spans[warp_document];
    if (span.size <= kLongRowEntries)
      write(warp_document, warp_sum_entries(op, span, column, 0, 1));
  }
  for (int64_t document = first; document < min(first + kBlockWarps, op.rows.count); ++document) {
    const RowSpan span = op.rows.spans[document];
    if (span.size <= kLongRowEntries) continue;
    shared_memory[threadIdx.x] = warp_sum_entries(op, span, column, get_local_warp(), kBlockWarps);
    __syncthreads();  // every warp's sum is written
    if (get_local_warp() == 0) {
      float sum = 0;
      for (int warp = 0; warp < kBlockWarps; ++warp)
        sum += shared_memory[warp * kWarpThreads + get_lane()];
      write(document, sum);
    }
    __syncthreads();  // and read, before the next document's replaces it
  }
}

}  // namespace nnsim::gpu
