// BLAS levels 1 and 2.
#include "gpu/backend.cuh"

namespace nnsim::gpu {

// The dot product of y with each chunk of `size` of x's `count` floats. y advances by y_step.
// Mapping: a block owns a chunk. Bound: memory bandwidth.
// Order:   each thread adds its terms, then the lanes are added, and then the warps in order.
__global__ void dot_chunks_kernel(const float* x, int64_t count, int64_t size, const float* y,
                                  int64_t y_step, float* results) {
  wait_for_grid_dependency();
  const int64_t first = blockIdx.x * size;
  const int64_t end = min(size, count - first);
  y += blockIdx.x * y_step;
  float sum = 0;
#pragma unroll 4
  for (int64_t i = 4 * threadIdx.x; i < end; i += 4 * kBlockThreads) {
    const float4 a = load_float4(x + first + i);
    const float4 b = load_float4(y + i);
    sum = fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
  }
  sum = warp_sum(sum);
  if (get_lane() == 0) shared_memory[get_warp_in_block()] = sum;
  __syncthreads();  // the first thread reads every warp's sum
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kBlockWarps; ++warp) sum += shared_memory[warp];
  results[blockIdx.x] = sum;
}

// Runs on one warp. Order: each lane adds its values, then the lanes are added.
__global__ void reduce_sum_kernel(const float* values, int64_t count, float* result) {
  wait_for_grid_dependency();
  if (get_warp_index() != 0) return;
  float sum = 0;
#pragma unroll 8
  for (int64_t i = get_lane(); i < count; i += kWarpThreads) sum += values[i];
  sum = warp_sum(sum);
  if (get_lane() == 0) *result = sum;
}

void GpuBackend::run(const Axpy& op) {
  stream_.for_each(op.count / 4, [=] __device__(int64_t i) {
    const float4 a = load_float4(op.x + 4 * i);
    const float4 b = load_float4(op.y + 4 * i);
    store_float4({fmaf(op.factor, a.x, b.x), fmaf(op.factor, a.y, b.y), fmaf(op.factor, a.z, b.z),
                  fmaf(op.factor, a.w, b.w)},
                 op.y + 4 * i);
  });
}

void GpuBackend::run(const Dot& op) {
  constexpr int64_t kChunkFloats = 32 << 10;
  const int64_t chunk_count = ceil_div(op.count, kChunkFloats);
  float* sums = partial_sums_.resize(chunk_count);
  stream_.launch(dot_chunks_kernel, chunk_count, kBlockWarps, op.x, op.count, kChunkFloats, op.y,
                 kChunkFloats, sums);
  stream_.launch_warps(reduce_sum_kernel, 1, sums, chunk_count, op.result);
}

void GpuBackend::run(const Gemv& op) {
  stream_.launch(dot_chunks_kernel, op.matrix.rows, kBlockWarps, op.matrix.data,
                 op.matrix.rows * op.matrix.stride(), op.matrix.stride(), op.x, 0, op.y);
}

}  // namespace nnsim::gpu
