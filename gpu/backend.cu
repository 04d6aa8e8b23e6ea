// Op dispatch. Small layers before a loss, the loss and their backward passes become one kernel.
#include <optional>

#include "gpu/backend.cuh"
#include "gpu/fused.cuh"

namespace nnsim::gpu {
namespace {

// Returns the op as a step of a FusedPass in one direction, if it can be one.
std::optional<FusedPass::Step> get_fused_step(const Op& op, bool is_backward) {
  std::optional<FusedPass::Step> step;
  if (const auto* dropout = std::get_if<ApplyDropout>(&op)) {
    step = {dropout->values,       {},           dropout->x.data,
            dropout->x_activation, dropout->out, dropout->dropout};
  } else if (const auto* forward = std::get_if<LinearForward>(&op);
             forward != nullptr && !is_backward) {
    step = {forward->x, forward->weights, forward->bias, forward->activation, forward->out};
  } else if (const auto* backward = std::get_if<LinearBackward>(&op);
             backward != nullptr && is_backward) {
    step = {backward->gradient.grad_preactivation, backward->weights, backward->x.data,
            backward->x_activation, backward->grad_input};
  }
  return step && step->weights.stride() <= kMaxFusedUnits ? step : std::nullopt;
}

}  // namespace

size_t GpuBackend::run_fused(std::span<const Op> ops) {
  // Each row reads all the weights from the L2 cache. Beyond this many reads, GEMM is faster.
  constexpr int64_t kMaxWeightReads = int64_t{1} << 25;
  FusedPass pass{};
  size_t next = 0;
  const auto append_steps = [&](bool is_backward, int max_count) {
    for (; next < ops.size() && pass.step_count < max_count; ++next) {
      const std::optional<FusedPass::Step> step = get_fused_step(ops[next], is_backward);
      if (!step) break;
      pass.steps[pass.step_count++] = *step;
    }
  };
  append_steps(false, FusedPass::kMaxLayers);
  const ComputeLoss* loss =
      next > 0 && next < ops.size() ? std::get_if<ComputeLoss>(&ops[next++]) : nullptr;
  if (loss == nullptr) return 0;
  int64_t weight_count = 0;
  for (const FusedPass::Step& step : pass.steps)
    weight_count += step.weights.rows * step.weights.stride();
  if (weight_count * max<int64_t>(loss->scores.rows, 64) > kMaxWeightReads) return 0;
  pass.loss = *loss;
  pass.forward_count = pass.step_count;
  append_steps(true, 2 * pass.forward_count);
  stream_.launch(fused_pass_kernel, loss->scores.rows, kMaxFusedUnits, pass);
  return next;
}

void GpuBackend::execute(std::span<const Op> ops) {
  while (!ops.empty()) {
    const size_t fused_count = run_fused(ops);
    if (fused_count == 0) std::visit([this](const auto& op) { run(op); }, ops[0]);
    ops = ops.subspan(max<size_t>(fused_count, 1));
  }
}

}  // namespace nnsim::gpu
