// Convolution as implicit GEMM, which reads each patch in place.
#include "gpu/backend.cuh"
#include "gpu/primitives.cuh"

namespace nnsim::gpu {
namespace {

// A view of the same memory with a row for each pixel.
MatrixView reshape_by_pixel(MatrixView images, int channels) {
  return {images.data, to_item_count(images.rows * (images.columns / pad_columns(channels))),
          channels};
}

}  // namespace

void GpuBackend::run(const Conv2dForward& op) {
  const MatrixView out = reshape_by_pixel(op.out, op.weights.columns);
  run_gemm({Operand::from_patches(op.x, op.shape).with_k_in_columns(), Operand::from(op.weights),
            static_cast<int>(out.rows), out.stride(), op.shape.get_patch_size(),
            Epilogue{Epilogue::kActivate, out, op.activation, op.bias}});
}

void GpuBackend::run(const Conv2dBackward& op) {
  const MatrixView grad_input = reshape_by_pixel(op.grad_input, op.shape.input.channels);
  const Conv2dShape transposed = op.shape.get_transposed(op.weights.columns);
  run_gemm({Operand::from_patches(op.gradient.grad_preactivation, transposed).with_k_in_columns(),
            Operand::from_flipped_filters(op.weights, op.shape).with_k_in_columns(),
            static_cast<int>(grad_input.rows), grad_input.stride(), transposed.get_patch_size(),
            Epilogue{Epilogue::kBackward, grad_input, op.x_activation, op.x.data}});
}

void GpuBackend::run(const Conv2dUpdate& op) {
  const Operand patches = Operand::from_patches(op.x, op.shape).with_ones_column();
  run_gemm({patches,
            Operand::from(reshape_by_pixel(op.gradient.grad_preactivation, op.weights.columns)),
            patches.ones_column + 1, op.weights.stride(), patches.rows, Epilogue::make_update(op)});
}

}  // namespace nnsim::gpu
