// Deterministic despite the atomics, since an integer maximum is independent of the order.
#include "gpu/backend.cuh"

namespace nnsim::gpu {

// Mapping: a thread owns a plane. Its reads are independent, so they overlap.
void GpuBackend::compute_means(Projections projections) {
  stream_.for_each(projections.values.columns, [=] __device__(int64_t plane) {
    projections.compute_mean(static_cast<int>(plane));
  });
}

void GpuBackend::run(const BuildLshTables& op) {
  stream_.for_each(op.tables.size(),
                   [=] __device__(int64_t index) { op.tables.entries[index] = 0; });
  compute_means(op.labels);
  stream_.for_each(op.labels.values.rows, [=] __device__(int64_t label) {
    op.insert_label(label, [](uint32_t* address, uint32_t entry) { atomicMax(address, entry); });
  });
}

void GpuBackend::run(const SampleLabels& op) {
  compute_means(op.queries);
  stream_.for_each(op.slot_count, [=] __device__(int64_t slot) {
    op.propose_label(slot, [](uint64_t* address, uint64_t key) {
      atomicMax(reinterpret_cast<unsigned long long*>(address),
                static_cast<unsigned long long>(key));
    });
  });
  stream_.for_each(op.slot_count, [=] __device__(int64_t slot) { op.remove_duplicate(slot); });
}

}  // namespace nnsim::gpu
