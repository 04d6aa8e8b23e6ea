// Mapping: a thread owns one value of the output. Bound: memory bandwidth.
#include "gpu/backend.cuh"
#include "gpu/divisor.cuh"
#include "gpu/primitives.cuh"

namespace nnsim::gpu {

void GpuBackend::run(const ApplyDropout& op) {
  const Divisor stride_divisor(op.out.stride());
  stream_.for_each(to_item_count(op.out.rows * op.out.stride()), [=] __device__(int offset) {
    int column = offset;
    const uint32_t salt = op.dropout.get_salt(op.first_row + stride_divisor.divide(column));
    op.out.data[offset] =
        activation_backward(op.x_activation, op.x.data[offset],
                            ApplyDropout::apply(op.dropout, salt, column, op.values.data[offset]));
  });
}

}  // namespace nnsim::gpu
