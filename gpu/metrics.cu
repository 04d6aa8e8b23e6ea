#include "gpu/backend.cuh"

namespace nnsim::gpu {

void GpuBackend::run(const CountMetrics& op) {
  stream_.for_each(op.targets.count, [=] __device__(int64_t document) {
    op.count_document(document, [](uint64_t* count, uint64_t amount) {
      atomicAdd(reinterpret_cast<unsigned long long*>(count),
                static_cast<unsigned long long>(amount));
    });
  });
}

}  // namespace nnsim::gpu
