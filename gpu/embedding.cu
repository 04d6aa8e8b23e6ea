// The layers of an imported model.
#include "gpu/backend.cuh"
#include "gpu/embedding.cuh"

namespace nnsim::gpu {

void GpuBackend::run(const EmbeddingForward& op) {
  stream_.launch(embedding_forward_kernel,
                 ceil_div(op.rows.count, kBlockWarps) * ceil_div(op.table.columns, kWarpThreads),
                 kBlockThreads, op);
}

}  // namespace nnsim::gpu
