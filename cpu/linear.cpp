// Linear layers as GEMM with a fused epilogue. Under the hinge loss most of the gradient is exactly
// zero, so the backward pass and the update then sum only the non-zero terms.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linear.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void activate_strip(const LinearForward& op, const Strip& strip) {
  add_bias_and_activate(op.bias + strip.first_column,
                        std::min(strip.columns, op.weights.columns - strip.first_column),
                        op.activation, strip.sums, strip.rows, strip.stride);
}

// Applies the activation's derivative. The strip's rows are documents or, if `transposed`, inputs.
void finish_backward_strip(const LinearBackward& op, const Strip& strip, bool transposed) {
  if (!transposed) {
    for (int64_t r = 0; r < strip.rows; ++r) {
      apply_activation_backward(op.x_activation, op.x.row(strip.first_row + r) + strip.first_column,
                                strip.row(r), strip.columns, strip.row(r));
    }
    return;
  }
  dispatch_activation(op.x_activation, [&](auto activation) HWY_ATTR {
    for (int64_t i = 0; i < std::min(strip.columns, op.x.rows - strip.first_column); ++i) {
      const float* x = op.x.row(strip.first_column + i) + strip.first_row;
      float* grad_input = op.grad_input.row(strip.first_column + i) + strip.first_row;
      for (int64_t r = 0; r < strip.rows; ++r)
        grad_input[r] = activation_backward(activation, x[r], strip.row(r)[i]);
    }
  });
}

void update_strip(const LinearUpdate& op, const Strip& strip, Scratch& scratch) {
  if (strip.first_row == 0)
    update_bias(op.gradient, strip.first_column, strip.columns, op.bias, op.optimiser, scratch);
  for (int64_t r = 0; r < strip.rows; ++r) {
    update_parameters(op.optimiser, op.state,
                      (strip.first_row + r) * op.weights.stride() + strip.first_column,
                      strip.columns, strip.row(r));
  }
}

// Mapping: a worker owns whole documents. Order: an input adds its units in order.
void backward_sparse(const LinearBackward& op, Scratch& scratch) {
  const int64_t unit_count = op.gradient.grad_preactivation.columns;
  scratch.terms.resize(unit_count);
  for (int64_t document = 0; document < op.x.rows; ++document) {
    const int64_t count = append_nonzero_terms(op.gradient.grad_preactivation.row(document),
                                               op.gradient.losses[document] != 0 ? unit_count : 0,
                                               1, 0, scratch.terms);
    float* grad_input = op.grad_input.row(document);
    sum_rows(op.transposed_weights, scratch.terms.rows.data(), scratch.terms.factors.data(), count,
             grad_input);
    apply_activation_backward(op.x_activation, op.x.row(document), grad_input,
                              op.grad_input.stride(), grad_input);
  }
}

// Mapping: a worker owns kRowAlignment units, a cache line in each row of the forward weights.
// Order:   a weight adds its documents in batch order.
void update_units(const LinearUpdate& op, int64_t first, Scratch& scratch) {
  update_bias(op.gradient, first, kRowAlignment, op.bias, op.optimiser, scratch);
  const ColumnTerms columns(
      op.gradient.grad_preactivation, first, [](int64_t document) { return document; },
      scratch.terms);
  const int64_t stride = op.x.stride();
  float* sums = scratch.sums.resize(stride);
  for (int64_t unit = 0; unit < std::min<int64_t>(kRowAlignment, op.weights.columns - first);
       ++unit) {
    sum_rows(op.x, columns.get_rows(unit), columns.get_factors(unit), columns.get_count(unit),
             sums);
    update_parameters(op.optimiser, op.state, (first + unit) * stride, stride, sums);
  }
  copy_transposed_weights(op, first);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(activate_strip);
HWY_EXPORT(finish_backward_strip);
HWY_EXPORT(update_strip);
HWY_EXPORT(backward_sparse);
HWY_EXPORT(update_units);

GemmArgs::Epilogue make_forward_epilogue(const LinearForward& op) {
  if (op.bias == nullptr) return {};
  return [&op](const Strip& strip, Scratch&) { HWY_DYNAMIC_DISPATCH(activate_strip)(op, strip); };
}

void CpuBackend::run(const LinearForward& op) {
  run_gemm({Operand::from_matrix(op.x), Operand::from_matrix(op.weights), op.x.rows, op.out.columns,
            op.x.columns, op.out.data, op.out.stride(), make_forward_epilogue(op)});
}

void CpuBackend::run(const LinearBackward& op) {
  if (op.transposed_weights.data != nullptr)
    return HWY_DYNAMIC_DISPATCH(backward_sparse)(op, scratch_[0]);
  const MatrixView gradient = op.gradient.grad_preactivation;
  // One operand must be transposed while it is packed, which is slow, so the smaller one is chosen.
  const bool transposed = gradient.rows < gradient.columns;
  const auto epilogue = [&op, transposed](const Strip& strip, Scratch&) {
    HWY_DYNAMIC_DISPATCH(finish_backward_strip)(op, strip, transposed);
  };
  if (transposed) {
    run_gemm({Operand::from_matrix(op.weights), Operand::from_matrix(gradient).transpose(),
              op.x.columns, gradient.rows, gradient.columns, nullptr, 0, epilogue});
  } else {
    run_gemm({Operand::from_matrix(gradient), Operand::from_matrix(op.weights).transpose(),
              gradient.rows, op.x.columns, gradient.columns, op.grad_input.data,
              op.grad_input.stride(), epilogue});
  }
}

void CpuBackend::run(const LinearUpdate& op) {
  if (op.is_state_transposed) {
    return pool_.run(op.weights.stride() / kRowAlignment, [&](int64_t group, int worker) {
      HWY_DYNAMIC_DISPATCH(update_units)(op, group * kRowAlignment, scratch_[worker]);
    });
  }
  const float* const state[] = {op.state.values, op.state.means, op.state.squares};
  run_gemm({Operand::from_matrix(op.x).transpose(),
            Operand::from_matrix(op.gradient.grad_preactivation), op.x.columns, op.weights.columns,
            op.x.rows, nullptr, op.weights.stride(),
            [&op](const Strip& strip, Scratch& scratch) {
              HWY_DYNAMIC_DISPATCH(update_strip)(op, strip, scratch);
            },
            false, state});
}

}  // namespace nnsim::cpu
#endif
