// A step samples so few labels that SampleLabels runs on one thread.
#include <algorithm>
#include <atomic>

#include "cpu/backend.h"

namespace nnsim::cpu {

void CpuBackend::run(const BuildLshTables& op) {
  std::fill_n(op.tables.entries, op.tables.size(), 0);
  for (int plane = 0; plane < LshTables::kPlanes; ++plane) op.labels.compute_mean(plane);
  for_ranges(op.labels.values.rows, 1024, [&](int64_t begin, int64_t end, int) {
    for (int64_t label = begin; label < end; ++label) {
      op.insert_label(label, [](uint32_t* address, uint32_t entry) {
        const std::atomic_ref<uint32_t> shared(*address);
        for (uint32_t current = shared;
             current < entry && !shared.compare_exchange_weak(current, entry);) {
        }
      });
    }
  });
}

void CpuBackend::run(const SampleLabels& op) {
  for (int plane = 0; plane < op.queries.values.columns; ++plane) op.queries.compute_mean(plane);
  for (int64_t slot = 0; slot < op.slot_count; ++slot)
    op.propose_label(slot,
                     [](uint64_t* address, uint64_t key) { *address = std::max(*address, key); });
  for (int64_t slot = 0; slot < op.slot_count; ++slot) op.remove_duplicate(slot);
}

}  // namespace nnsim::cpu
