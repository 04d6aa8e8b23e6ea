#pragma once

#include "gpu/warp.cuh"

namespace nnsim::gpu {

// Mapping: a warp owns a row, and closes the gaps of dropped features 32 entries at a time.
// Bound:   scattered reads of the new ids.
__global__ void renumber_rows_kernel(RowsView rows, const uint32_t* new_ids_plus_1) {
  wait_for_grid_dependency();
  if (get_warp_index() >= rows.count) return;
  const RowSpan span = rows.spans[get_warp_index()];
  int32_t retained_count = 0;
  for (int32_t base = 0; base < span.size; base += kWarpThreads) {
    const int64_t source = span.start + base + get_lane();
    const bool in_row = base + get_lane() < span.size;
    const uint32_t id_plus_1 = in_row ? new_ids_plus_1[rows.ids[source]] : 0;
    const uint16_t value = in_row ? rows.values[source] : 0;
    // No lane overwrites an entry, or the row's size, before every lane has read its own.
    __syncwarp();
    const unsigned retained_lanes = __ballot_sync(kFullMask, id_plus_1 != 0);
    if (id_plus_1 != 0) {
      const int64_t target = span.start + retained_count + count_lower_lanes(retained_lanes);
      rows.ids[target] = id_plus_1 - 1;
      rows.values[target] = value;
    }
    retained_count += __popc(retained_lanes);
  }
  if (get_lane() == 0 && span.size > 0) rows.spans[get_warp_index()].size = retained_count;
}

// Mapping: a warp owns a row. Bound: integer atomics, which need no order.
__global__ void discount_rows_kernel(RowsView rows, uint32_t* document_counts) {
  wait_for_grid_dependency();
  if (get_warp_index() >= rows.count) return;
  const RowSpan span = rows.spans[get_warp_index()];
  for (int32_t i = get_lane(); i < span.size; i += kWarpThreads) {
    atomicAdd(document_counts + rows.ids[span.start + i], ~0U);
  }
}

}  // namespace nnsim::gpu
