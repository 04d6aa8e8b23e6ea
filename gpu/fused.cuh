// The forward pass, the loss and the backward pass of a few small layers, in one launch.
// Mapping: a block owns a row. Forward, a thread owns four units for a partition of the inputs;
//   backward, a group of lanes owns an input.
// Bound:   the latency of reading the weights from the L2 cache.
// Order:   forward, a partition's inputs in order and then the partitions; backward, each lane's
//   units and then the lanes.
#pragma once

#include "gpu/loss.cuh"
#include "gpu/row_sums.cuh"

namespace nnsim::gpu {

constexpr int kMaxFusedUnits = 4 * kBlockThreads;

struct FusedPass {
  static constexpr int kMaxLayers = 8;

  // A LinearForward or a LinearBackward or, without weights, an ApplyDropout.
  struct Step {
    MatrixView input;
    MatrixView weights;
    const float* bias_or_x;  // x is the input of the layer's forward pass
    Activation activation;
    MatrixView out;
    DropoutMask dropout = {};
  };

  Step steps[2 * kMaxLayers];
  int forward_count;  // the loss comes after this many steps
  int step_count;
  ComputeLoss loss;
};

__device__ inline void store_masked(const FusedPass::Step& step, int row, int column, float value) {
  const int64_t index = int64_t{row} * step.out.stride() + column;
  step.out.data[index] = activation_backward(step.activation, step.bias_or_x[index], value);
}

__device__ inline void block_dropout(const FusedPass::Step& step, int row) {
  const uint32_t salt = step.dropout.get_salt(row);
  for (int unit = static_cast<int>(threadIdx.x); unit < step.out.columns; unit += kBlockThreads)
    store_masked(step, row, unit,
                 ApplyDropout::apply(step.dropout, salt, unit, step.input.row(row)[unit]));
}

__device__ inline void block_forward(const FusedPass::Step& step, int row) {
  const float* x = step.input.row(row);
  const int stride = step.weights.stride();
  const int partition_count = kMaxFusedUnits / stride;
  const int offset = 4 * static_cast<int>(threadIdx.x);
  float4 sums{0, 0, 0, 0};
  if (offset < partition_count * stride) {
#pragma unroll 16
    for (int input = offset / stride; input < step.weights.rows; input += partition_count) {
      const float4 weights = load_float4(step.weights.row(input) + offset % stride);
      sums = {fmaf(x[input], weights.x, sums.x), fmaf(x[input], weights.y, sums.y),
              fmaf(x[input], weights.z, sums.z), fmaf(x[input], weights.w, sums.w)};
    }
  }
  store_float4(sums, shared_memory + offset);
  __syncthreads();  // every partition's sums are written before they are added
  for (int unit = static_cast<int>(threadIdx.x); unit < step.out.columns; unit += kBlockThreads) {
    float sum = 0;
    for (int i = 0; i < partition_count; ++i) sum += shared_memory[i * stride + unit];
    step.out.row(row)[unit] = activate(step.activation, sum + step.bias_or_x[unit]);
  }
}

__device__ inline void block_backward(const FusedPass::Step& step, int row) {
  const LaneGroups groups(step.weights.stride());
  for (int input = groups.get_group(); input - groups.get_group() < step.weights.rows;
       input += groups.get_group_count()) {
    const bool exists = input < step.weights.rows;
    float sum = 0;
    for (int unit = groups.get_column(0); exists && unit < step.weights.stride();
         unit += groups.get_width()) {
      const Sums gradients = Sums::load(step.input.row(row) + unit);
      const Sums weights = Sums::load(step.weights.row(input) + unit);
      for (int k = 0; k < kLaneColumns; ++k) sum = fmaf(gradients[k], weights[k], sum);
    }
    sum = warp_sum(sum, groups.get_lane_count());
    if (exists && groups.get_column(0) == 0) store_masked(step, row, input, sum);
  }
}

__global__ void __launch_bounds__(kBlockThreads, 2)
    fused_pass_kernel(const __grid_constant__ FusedPass pass) {
  wait_for_grid_dependency();
  const int row = static_cast<int>(blockIdx.x);
  for (int i = 0; i < pass.step_count; ++i) {
    const FusedPass::Step& step = pass.steps[i];
    if (step.weights.data == nullptr) {
      block_dropout(step, row);
    } else {
      i < pass.forward_count ? block_forward(step, row) : block_backward(step, row);
    }
    __syncthreads();  // the step's output is written before the next step reads it
    if (i + 1 != pass.forward_count) continue;
    if (get_warp_in_block() == 0) warp_write_loss(pass.loss, row);
    __syncthreads();  // and so is the loss's gradient
  }
}

}  // namespace nnsim::gpu
