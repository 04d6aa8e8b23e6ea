#include "cpu/backend.h"

namespace nnsim::cpu {

// A document takes only a few additions, so threads would only contend for the counters.
void CpuBackend::run(const CountMetrics& op) {
  for (int64_t document = 0; document < op.targets.count; ++document) {
    op.count_document(document, [](uint64_t* count, uint64_t amount) { *count += amount; });
  }
}

}  // namespace nnsim::cpu
