// Mapping: a thread owns one value of the output. Bound: memory bandwidth.
#include "gpu/backend.cuh"
#include "gpu/divisor.cuh"
#include "gpu/primitives.cuh"

namespace nnsim::gpu {

void GpuBackend::run(const Standardise& op) {
  const Divisor column_divisor(op.out.columns);
  stream_.for_each(to_item_count(op.out.rows * op.out.columns), [=] __device__(int i) {
    const int document = column_divisor.divide(i);
    const char* row = op.rows.bytes + op.rows.spans[document].start;
    const float value = op.is_uint8 ? static_cast<float>(static_cast<uint8_t>(row[i]))
                                    : reinterpret_cast<const float*>(row)[i];
    op.out.row(document)[i] = standardise(value, op.means[i], op.scales[i]);
  });
}

}  // namespace nnsim::gpu
