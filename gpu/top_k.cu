// Mapping: a warp owns a document. Bound: launch latency or, with many labels, reading the scores.
#include "gpu/backend.cuh"

namespace nnsim::gpu {

// Each rank takes the largest key that is below the previous rank's.
__global__ void top_k_kernel(MatrixView scores, Calibration calibration, int k, Prediction* out) {
  wait_for_grid_dependency();
  const int64_t document = get_warp_index();
  if (document >= scores.rows) return;
  const float* row = scores.row(document);
  uint64_t previous = 0;
  float best = 0;
  float total = 0;
  for (int rank = 0; rank < k; ++rank) {
    uint64_t next = 0;
    for (int label = get_lane(); label < scores.columns; label += kWarpThreads) {
      const uint64_t key = make_rank_key(row[label], label);
      if (rank == 0 || key < previous) next = max(next, key);
    }
    previous = warp_max(next);
    const int32_t best_label = get_ranked_label(previous);
    if (rank == 0 && calibration.needs_normaliser()) {
      best = row[best_label];
      for (int label = get_lane(); label < scores.columns; label += kWarpThreads) {
        total += calibration.compute_probability(row[label], best, 1);
      }
      total = warp_sum(total);
    }
    if (get_lane() == 0)
      out[document * k + rank] = {best_label,
                                  calibration.compute_probability(row[best_label], best, total)};
  }
}

void GpuBackend::run(const TopK& op) {
  stream_.launch_warps(top_k_kernel, op.scores.rows, op.scores, op.calibration, op.predictions.k,
                       op.predictions.data);
}

}  // namespace nnsim::gpu
