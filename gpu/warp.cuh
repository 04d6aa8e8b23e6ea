// Warp-level primitives. All 32 lanes of a warp must make each warp_* call together.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "common/backend/backend.h"

namespace nnsim::gpu {

constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = 8;
constexpr int kBlockThreads = kBlockWarps * kWarpThreads;
constexpr unsigned kFullMask = ~0U;
// A lane owns two adjacent columns of a row, so a warp covers a tile of this many.
constexpr int kTileColumns = 2 * kWarpThreads;

// Dynamic shared memory, of the size given at the launch.
extern __shared__ __align__(32) float shared_memory[];

NN_HD constexpr int count_column_tiles(int columns) {
  return (columns + kTileColumns - 1) / kTileColumns;
}

// Programmatic dependent launch: from compute capability 9.0 on, a kernel's blocks start while the
// previous kernel still runs, and wait here for its end. That hides most of the launch latency.
__device__ inline void wait_for_grid_dependency() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline int64_t get_thread_index() {
  return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}
__device__ inline int get_lane() { return static_cast<int>(threadIdx.x % kWarpThreads); }
__device__ inline int get_warp_in_block() { return static_cast<int>(threadIdx.x / kWarpThreads); }
__device__ inline int64_t get_warp_index() {
  return int64_t{blockIdx.x} * kBlockWarps + get_warp_in_block();
}
__device__ inline int get_lane_column(int64_t tile) {
  return static_cast<int>(tile) * kTileColumns + 2 * get_lane();
}

// Sums each aligned group of `lanes` lanes, a power of two, in a fixed tree. All get the result.
template <class T>
__device__ inline T warp_sum(T value, int lanes = kWarpThreads) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kFullMask, value, distance);
  }
  return value;
}

__device__ inline int count_lower_lanes(unsigned lane_bits) {
  return __popc(lane_bits & ((1U << get_lane()) - 1));
}

// Returns `total` plus the counts of the lower lanes, and adds the counts of all lanes to `total`.
__device__ inline uint32_t warp_allocate(uint32_t count, uint32_t& total) {
  uint32_t sum = count;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const uint32_t lower = __shfl_sync(kFullMask, sum, get_lane() + kWarpThreads - distance);
    if (get_lane() >= distance) sum += lower;
  }
  const uint32_t offset = total + sum - count;
  total += __shfl_sync(kFullMask, sum, kWarpThreads - 1);
  return offset;
}

template <class T>
__device__ inline T warp_max(T value) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(kFullMask, value, distance));
  }
  return value;
}

__device__ inline float to_float(Half bits) { return __half2float(__ushort_as_half(bits)); }
__device__ inline Half to_half(float value) { return __half_as_ushort(__float2half_rn(value)); }

__device__ inline float2 load_float2(const float* source) {
  return *reinterpret_cast<const float2*>(source);
}

__device__ inline float2 load_float2(const int8_t* source) {
  const char2 pair = *reinterpret_cast<const char2*>(source);
  return {static_cast<float>(pair.x), static_cast<float>(pair.y)};
}

__device__ inline void store_float2(float2 pair, float* target) {
  *reinterpret_cast<float2*>(target) = pair;
}

__device__ inline float4 load_float4(const float* source) {
  return *reinterpret_cast<const float4*>(source);
}

__device__ inline void store_float4(float4 values, float* target) {
  *reinterpret_cast<float4*>(target) = values;
}

__device__ inline float get_component(float4 vector, int index) {
  return index < 2 ? (index == 0 ? vector.x : vector.y) : (index == 2 ? vector.z : vector.w);
}

// Returns transform(value, index) of each component.
template <class Transform>
__device__ inline float4 map_components(float4 vector, const Transform& transform) {
  return {transform(vector.x, 0), transform(vector.y, 1), transform(vector.z, 2),
          transform(vector.w, 3)};
}

struct Term {
  uint32_t row;
  float factor;
};

// The sum of factor * row over term(0) to term(count - 1), in the lane's two columns.
// Mapping: the lanes compute 32 terms in parallel, then all read each row whose factor is not 0.
// Bound:   the latency of those reads, so several are issued before the first is used.
// Order:   by term index.
template <class T, class GetTerm>
__device__ inline float2 warp_sum_rows(Matrix<T> matrix, int column, int64_t count, GetTerm term) {
  constexpr int kUnroll = 8;
  const bool in_row = column < matrix.stride();
  float2 sum{0, 0};
  for (int64_t base = 0; base < count; base += kWarpThreads) {
    const Term lane_term = base + get_lane() < count ? term(base + get_lane()) : Term{0, 0};
    for (unsigned remaining = __ballot_sync(kFullMask, lane_term.factor != 0); remaining != 0;) {
      float factors[kUnroll];
      float2 pairs[kUnroll];
      for (int i = 0; i < kUnroll; ++i, remaining &= remaining - 1) {
        factors[i] = 0;
        pairs[i] = {0, 0};
        if (remaining == 0) continue;
        const int source_lane = __ffs(static_cast<int>(remaining)) - 1;
        const uint32_t row = __shfl_sync(kFullMask, lane_term.row, source_lane);
        factors[i] = __shfl_sync(kFullMask, lane_term.factor, source_lane);
        if (in_row) pairs[i] = load_float2(matrix.row(row) + column);
      }
      for (int i = 0; i < kUnroll; ++i) {
        sum = {fmaf(factors[i], pairs[i].x, sum.x), fmaf(factors[i], pairs[i].y, sum.y)};
      }
    }
  }
  return sum;
}

// Subtracts lane 0's `step` times the gradient from a row.
template <class T>
__device__ inline void warp_update_row(Matrix<T> weights, int64_t row, const float* gradient,
                                       float step) {
  step = __shfl_sync(kFullMask, step, 0);
  for (int column = get_lane_column(0); column < weights.stride(); column += kTileColumns) {
    const float2 sum = load_float2(gradient + column);
    const float2 old = load_float2(weights.row(row) + column);
    store_float2({fmaf(-step, sum.x, old.x), fmaf(-step, sum.y, old.y)}, weights.row(row) + column);
  }
}

}  // namespace nnsim::gpu
