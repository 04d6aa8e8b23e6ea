#include "gpu/backend.cuh"
#include "gpu/loss.cuh"

namespace nnsim::gpu {

__global__ void loss_kernel(ComputeLoss op) {
  wait_for_grid_dependency();
  if (get_warp_index() < op.scores.rows) warp_write_loss(op, get_warp_index());
}

void GpuBackend::run(const ComputeLoss& op) {
  stream_.launch_warps(loss_kernel, op.scores.rows, op);
}

}  // namespace nnsim::gpu
