#include "gpu/backend.cuh"

namespace nnsim::gpu {

void GpuBackend::run(const LinearForward& op) {
  run_gemm({Operand::from_matrix(op.x).with_k_in_columns(),
            Operand::from_matrix(op.weights),
            static_cast<int>(op.x.rows),
            op.out.stride(),
            op.x.columns,
            {Epilogue::kActivate, op.out, op.activation, op.bias}});
}

void GpuBackend::run(const LinearBackward& op) {
  run_gemm({Operand::from_matrix(op.gradient.grad_preactivation).with_k_in_columns(),
            op.weights.data != nullptr ? Operand::from_matrix(op.weights).with_k_in_columns()
                                       : Operand::from_matrix(op.transposed_weights),
            static_cast<int>(op.x.rows),
            op.grad_input.stride(),
            op.gradient.grad_preactivation.columns,
            {Epilogue::kBackward, op.grad_input, op.x_activation, op.x.data}});
}

void GpuBackend::run(const LinearUpdate& op) {
  const Operand x = Operand::from_matrix(op.x).with_ones_column();
  run_gemm({x, Operand::from_matrix(op.gradient.grad_preactivation), x.ones_column + 1,
            op.weights.stride(), x.rows, Epilogue::make_update(op)});
}

}  // namespace nnsim::gpu
