// Weighted sums of scattered rows, by groups of lanes that read each row with vector loads.
#pragma once

#include "gpu/warp.cuh"

namespace nnsim::gpu {

constexpr int kLaneColumns = 8;

// A lane's columns of a row, which take one or two loads.
template <class T>
struct alignas(min<size_t>(kLaneColumns * sizeof(T), 16)) Vector8 {
  T values[kLaneColumns];

  __device__ static Vector8 load(const T* source) {
    return *reinterpret_cast<const Vector8*>(source);
  }
  __device__ void store(T* target) const { *reinterpret_cast<Vector8*>(target) = *this; }
  __device__ float operator[](int i) const {
    if constexpr (std::is_same_v<T, Half>) return to_float(values[i]);
    return values[i];
  }
};

using Sums = Vector8<float>;

// Divides a block into groups of lanes that read one row together: a power of two, and at most a
// warp. A row that is wider than a group takes several passes.
class LaneGroups {
 public:
  NN_HD explicit LaneGroups(int stride) {
    while (get_width() < stride && get_lane_count() < kWarpThreads) ++shift_;
    pass_count_ = ((stride - 1) / kLaneColumns >> shift_) + 1;
  }

  NN_HD int get_lane_count() const { return 1 << shift_; }
  NN_HD int get_width() const { return kLaneColumns << shift_; }
  NN_HD int get_group_count() const { return kBlockThreads >> shift_; }
  NN_HD int get_pass_count() const { return pass_count_; }
  __device__ int get_group() const { return static_cast<int>(threadIdx.x) >> shift_; }
  __device__ int get_column(int pass) const {
    return pass * get_width() +
           (static_cast<int>(threadIdx.x) & (get_lane_count() - 1)) * kLaneColumns;
  }

 private:
  int shift_ = 1;
  int pass_count_ = 1;
};

// The sum of factor * row over term(first), term(first + step) and so on below `count`, in that
// order. It is bound by load latency, so Unroll loads are issued before the first is used.
template <int Unroll, class T, class GetTerm>
__device__ inline Sums sum_rows(Matrix<T> matrix, int column, int first, int step, int count,
                                const GetTerm& term) {
  Sums sums{};
  if (column >= matrix.stride()) return sums;
  for (; first < count; first += Unroll * step) {
    Term terms[Unroll];
    Vector8<std::remove_const_t<T>> rows[Unroll] = {};
#pragma unroll
    for (int i = 0; i < Unroll; ++i) {
      terms[i] = term(min(first + i * step, count - 1));
      if (first + i * step >= count) terms[i].factor = 0;
    }
#pragma unroll
    for (int i = 0; i < Unroll; ++i) {
      if (terms[i].factor != 0) rows[i] = rows[i].load(matrix.row(terms[i].row) + column);
    }
#pragma unroll
    for (int i = 0; i < Unroll; ++i) {
      for (int k = 0; k < kLaneColumns; ++k)
        sums.values[k] = fmaf(terms[i].factor, rows[i][k], sums.values[k]);
    }
  }
  return sums;
}

constexpr int kBlockReduceFloats = kBlockThreads * kLaneColumns;

// Sums over the groups in order, and returns the total of column threadIdx.x of the current pass.
// It uses the first kBlockReduceFloats of shared memory.
__device__ inline float block_reduce(LaneGroups groups, Sums sums) {
  __syncthreads();  // the previous call's sums have been read
  sums.store(shared_memory + threadIdx.x * kLaneColumns);
  __syncthreads();  // every group's sums are written
  float total = 0;
  if (static_cast<int>(threadIdx.x) >= groups.get_width()) return total;
#pragma unroll 8
  for (int group = 0; group < groups.get_group_count(); ++group)
    total += shared_memory[group * groups.get_width() + threadIdx.x];
  return total;
}

}  // namespace nnsim::gpu
