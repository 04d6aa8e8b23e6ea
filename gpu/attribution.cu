#include "gpu/backend.cuh"

namespace nnsim::gpu {

// Mapping: a warp owns a document, and a lane every 32nd of its entries.
// Bound:   the latency of reading scattered rows. Order: an entry adds its units in order.
__global__ void sparse_attribution_kernel(SparseLinearAttribution op) {
  wait_for_grid_dependency();
  const int64_t document = get_warp_index();
  if (document >= op.rows.count) return;
  const RowSpan span = op.rows.spans[document];
  const float* gradient = op.grad_preactivation.row(document);
  for (int64_t entry = span.start + get_lane(); entry < span.start + span.size;
       entry += kWarpThreads) {
    const uint32_t id = op.rows.ids[entry];
    float sum = 0;
    for (int unit = 0; unit < op.weights_int8.stride(); unit += 2) {
      const float2 weights = load_float2(op.weights_int8.row(id) + unit);
      const float2 gradients = load_float2(gradient + unit);
      sum = fmaf(weights.y, gradients.y, fmaf(weights.x, gradients.x, sum));
    }
    op.attributions[entry] = to_float(op.rows.values[entry]) * span.scale * op.row_scales[id] * sum;
  }
}

// Mapping: a warp owns a document, and a lane every 32nd of its entries.
__global__ void embedding_attribution_kernel(EmbeddingAttribution op) {
  wait_for_grid_dependency();
  if (get_warp_index() < op.rows.count) op.write(get_warp_index(), get_lane(), kWarpThreads);
}

void GpuBackend::run(const SparseLinearAttribution& op) {
  stream_.launch_warps(sparse_attribution_kernel, op.rows.count, op);
}

void GpuBackend::run(const EmbeddingAttribution& op) {
  stream_.launch_warps(embedding_attribution_kernel, op.rows.count, op);
}

}  // namespace nnsim::gpu
