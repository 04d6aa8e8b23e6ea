// The GEMM kernels that all layers use, in FP32 and on tensor cores.
// Mapping: a block owns a tile of the result, for one split of k. Slices of both operands are
//   double-buffered in shared memory, so the next is loaded while the current one is multiplied.
// Bound:   multiply-adds, or latency for the narrow shapes of a small batch.
// Order:   each split adds its terms in order, then the splits, which depend only on the shapes.
#pragma once

#include <cuda_bf16.h>
#include <mma.h>

#include "gpu/gemm_args.cuh"

namespace nnsim::gpu {

// With several splits of k, each writes its sums to `partial`, and a second launch reduces them.
struct SplitK {
  int depth;  // of each split
  float* partial;
};

// A block's tile of the result, and its range of k.
struct Tile {
  int row, column, split, begin, end;

  __device__ Tile(const GemmArgs& args, SplitK splits, int rows, int columns) {
    const int tile_columns = (args.columns + columns - 1) / columns;
    const int tile_rows = (args.rows + rows - 1) / rows;
    const int index = static_cast<int>(blockIdx.x);
    row = index / tile_columns % tile_rows * rows;
    column = index % tile_columns * columns;
    split = index / tile_columns / tile_rows;
    begin = split * splits.depth;
    end = min(begin + splits.depth, args.depth);
  }
};

// The operands' layouts. k runs along the columns of a alone in a forward pass, of both operands in
// a backward pass, and of neither in an update.
template <bool KInColumnsOfA, bool KInColumnsOfB, bool IsConvolution>
struct OperandLayouts {
  static constexpr bool kKInColumnsOfA = KInColumnsOfA;
  static constexpr bool kKInColumnsOfB = KInColumnsOfB;
  static constexpr bool kPlainA = !IsConvolution;
  static constexpr bool kPlainB = !IsConvolution || !KInColumnsOfB;
};

// A thread's part of each slice of one operand, held in registers on its way to shared memory.
template <int Side, int Depth, bool IsPlain, bool KInColumns>
class Slice {
 public:
  __device__ Slice(const Operand& operand, int first) : operand_(operand) {
    for (int i = 0; i < kVectors; ++i) {
      int& position = positions_[i] = first + (KInColumns ? get_row(i) : get_column());
      if (IsPlain && KInColumns && operand.row_indices != nullptr)
        position = position < operand.rows ? operand.row_indices[position] : -1;
    }
  }

  __device__ void fetch(int depth) {
#pragma unroll
    for (int i = 0; i < kVectors && is_active(); ++i) {
      vectors_[i] =
          operand_.load<IsPlain, KInColumns>(KInColumns ? positions_[i] : depth + get_row(i),
                                             KInColumns ? depth + get_column() : positions_[i]);
    }
  }

  // Calls visit(vector, row, column) with each vector's position in the slice, in storage order.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < kVectors && is_active(); ++i) visit(vectors_[i], get_row(i), get_column());
  }

 private:
  static constexpr unsigned kSliceVectors = Side * Depth / 4;
  static constexpr int kVectors = max<int>(kSliceVectors / kBlockThreads, 1);
  static constexpr unsigned kColumns = KInColumns ? Depth : Side;

  __device__ static bool is_active() {
    return kSliceVectors >= kBlockThreads || threadIdx.x < kSliceVectors;
  }
  __device__ static int get_row(int i) {
    return static_cast<int>(4 * threadIdx.x / kColumns + i * (4 * kBlockThreads / kColumns));
  }
  __device__ static int get_column() { return static_cast<int>(4 * threadIdx.x % kColumns); }

  const Operand& operand_;
  int positions_[kVectors];  // along the dimension other than k
  float4 vectors_[kVectors];
};

// Row padding that avoids shared-memory bank conflicts.
constexpr int kSharedPadding = 4;

// The sums are staged in shared memory, so the epilogue is compiled once and its stores coalesce.
template <int Rows, int Columns>
__device__ inline void run_staged_epilogue(const GemmArgs& args, SplitK splits, Tile tile,
                                           int first_row) {
  __syncthreads();  // every thread's sums are staged
#pragma unroll 1
  for (int offset = 4 * static_cast<int>(threadIdx.x); offset < Rows * Columns;
       offset += 4 * kBlockThreads) {
    const int row = tile.row + first_row + offset / Columns;
    const int column = tile.column + offset % Columns;
    if (row >= args.rows || column >= args.columns) continue;
    const float4 sums = load_float4(shared_memory + offset / Columns * (Columns + kSharedPadding) +
                                    offset % Columns);
    if (splits.partial == nullptr) {
      args.epilogue(row, column, sums);
    } else {
      store_float4(
          sums, splits.partial + (int64_t{tile.split} * args.rows + row) * args.columns + column);
    }
  }
  __syncthreads();  // and are read before the next ones replace them
}

constexpr int kSliceDepth = 16;

template <int Rows, int Columns>
constexpr int kGemmSharedFloats = 2 * kSliceDepth * (Rows + Columns + 2 * kSharedPadding);

// A thread owns four rows by four columns in each group, which is 64 by 64, or 128 by 32.
template <int Rows, int Columns, int ResidentBlocks, class Layouts>
__global__ void __launch_bounds__(kBlockThreads, ResidentBlocks)
    gemm_kernel(const __grid_constant__ GemmArgs args, SplitK splits) {
  wait_for_grid_dependency();
  constexpr int kGroupColumns = min(Columns, 64);
  constexpr int kGroupRows = 16 * kBlockThreads / kGroupColumns;
  constexpr int kRowSteps = Rows / kGroupRows;
  constexpr int kColumnSteps = Columns / kGroupColumns;
  constexpr int kAStride = Rows + kSharedPadding;
  constexpr int kBStride = Columns + kSharedPadding;
  static_assert(kGroupRows * kBStride <= kGemmSharedFloats<Rows, Columns>);
  const Tile tile(args, splits, Rows, Columns);
  // A warp covers 4 by 8 threads, so that each of its shared-memory reads is one transaction.
  constexpr int kWarpColumns = kGroupColumns / 32;
  const int local_row = 4 * (get_warp_in_block() / kWarpColumns * 4 + get_lane() / 8);
  const int local_column = 4 * (get_warp_in_block() % kWarpColumns * 8 + get_lane() % 8);
  const auto store_slice = [](const auto& slice, bool transposes, int stride, float* shared) {
    slice.for_each([&](float4 vector, int row, int column) {
      if (!transposes) return store_float4(vector, shared + row * stride + column);
      map_components(
          vector, [&](float value, int k) { return shared[(column + k) * stride + row] = value; });
    });
  };

  float4 sums[kRowSteps][4][kColumnSteps] = {};
  Slice<Rows, kSliceDepth, Layouts::kPlainA, Layouts::kKInColumnsOfA> a(args.a, tile.row);
  Slice<Columns, kSliceDepth, Layouts::kPlainB, Layouts::kKInColumnsOfB> b(args.b, tile.column);
  const bool has_rows = tile.row + (local_row & ~15) < args.rows;  // in any lane of the warp
  const auto fetch = [&](int depth) {
    a.fetch(depth);
    b.fetch(depth);
  };
  fetch(tile.begin);
  for (int depth = tile.begin, buffer = 0; depth < tile.end; depth += kSliceDepth, buffer ^= 1) {
    float* shared_a = shared_memory + buffer * kSliceDepth * (kAStride + kBStride);
    float* shared_b = shared_a + kSliceDepth * kAStride;
    store_slice(a, Layouts::kKInColumnsOfA, kAStride, shared_a);
    store_slice(b, Layouts::kKInColumnsOfB, kBStride, shared_b);
    __syncthreads();  // the slices are complete; a warp that runs ahead writes the other buffer
    if (depth + kSliceDepth < tile.end) fetch(depth + kSliceDepth);
    if (kRowSteps * kColumnSteps == 1 && !has_rows) continue;
#pragma unroll
    for (int k = 0; k < kSliceDepth; ++k) {
      float4 columns[kColumnSteps];
      for (int c = 0; c < kColumnSteps; ++c)
        columns[c] = load_float4(shared_b + k * kBStride + c * kGroupColumns + local_column);
      for (int g = 0; g < kRowSteps; ++g) {
        map_components(
            load_float4(shared_a + k * kAStride + g * kGroupRows + local_row),
            [&](float scalar, int r) {
              for (int c = 0; c < kColumnSteps; ++c) {
                float4& sum = sums[g][r][c];
                sum = {fmaf(scalar, columns[c].x, sum.x), fmaf(scalar, columns[c].y, sum.y),
                       fmaf(scalar, columns[c].z, sum.z), fmaf(scalar, columns[c].w, sum.w)};
              }
              return scalar;
            });
      }
    }
  }
  __syncthreads();  // the slices are read before the sums overwrite them
#pragma unroll
  for (int g = 0; g < kRowSteps; ++g) {
    for (int r = 0; r < 4; ++r) {
      for (int c = 0; c < kColumnSteps; ++c)
        store_float4(sums[g][r][c],
                     shared_memory + (local_row + r) * kBStride + c * kGroupColumns + local_column);
    }
    run_staged_epilogue<kGroupRows, Columns>(args, splits, tile, g * kGroupRows);
  }
}

constexpr int kTensorSide = 128;
constexpr int kTensorDepth = 32;
constexpr int kTensorPadding = 8;
constexpr int kTensorSliceValues = kTensorSide * (kTensorDepth + kTensorPadding);
constexpr int kTensorSharedFloats = 2 * kTensorSliceValues;

// Rounds the operands to BF16 in shared memory, where they keep their storage order. A warp owns 64
// rows by 32 columns. Requires compute capability 8.0.
template <class Layouts>
__global__ void __launch_bounds__(kBlockThreads, 2)
    tensor_gemm_kernel(const __grid_constant__ GemmArgs args, SplitK splits) {
  wait_for_grid_dependency();
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  namespace wmma = nvcuda::wmma;
  constexpr int kFragment = 16;
  constexpr int kWarpRows = 64;
  constexpr int kRowSteps = kWarpRows / kFragment;
  constexpr int kColumnSteps = 2;
  constexpr int kAStride = (Layouts::kKInColumnsOfA ? kTensorDepth : kTensorSide) + kTensorPadding;
  constexpr int kBStride = (Layouts::kKInColumnsOfB ? kTensorDepth : kTensorSide) + kTensorPadding;
  using AOrder = std::conditional_t<Layouts::kKInColumnsOfA, wmma::row_major, wmma::col_major>;
  using BOrder = std::conditional_t<Layouts::kKInColumnsOfB, wmma::col_major, wmma::row_major>;
  struct alignas(8) Rounded {
    __nv_bfloat16 values[4];
  };
  const Tile tile(args, splits, kTensorSide, kTensorSide);
  const int local_row = get_warp_in_block() / 4 * kWarpRows;
  const int local_column = get_warp_in_block() % 4 * kColumnSteps * kFragment;
  const auto store_slice = [](const auto& slice, int stride, __nv_bfloat16* shared) {
    slice.for_each([&](float4 vector, int row, int column) {
      *reinterpret_cast<Rounded*>(shared + row * stride + column) = {
          {__float2bfloat16_rn(vector.x), __float2bfloat16_rn(vector.y),
           __float2bfloat16_rn(vector.z), __float2bfloat16_rn(vector.w)}};
    });
  };

  wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float> sums[kRowSteps]
                                                                                [kColumnSteps];
  for (auto& row : sums) {
    for (auto& sum : row) wmma::fill_fragment(sum, 0.0F);
  }
  Slice<kTensorSide, kTensorDepth, Layouts::kPlainA, Layouts::kKInColumnsOfA> a(args.a, tile.row);
  Slice<kTensorSide, kTensorDepth, Layouts::kPlainB, Layouts::kKInColumnsOfB> b(args.b,
                                                                                tile.column);
  const auto fetch = [&](int depth) {
    a.fetch(depth);
    b.fetch(depth);
  };
  fetch(tile.begin);
  for (int depth = tile.begin, buffer = 0; depth < tile.end; depth += kTensorDepth, buffer ^= 1) {
    auto* shared_a =
        reinterpret_cast<__nv_bfloat16*>(shared_memory) + 2 * buffer * kTensorSliceValues;
    auto* shared_b = shared_a + kTensorSliceValues;
    store_slice(a, kAStride, shared_a);
    store_slice(b, kBStride, shared_b);
    __syncthreads();  // as in gemm_kernel
    if (depth + kTensorDepth < tile.end) fetch(depth + kTensorDepth);
#pragma unroll
    for (int k = 0; k < kTensorDepth; k += kFragment) {
      wmma::fragment<wmma::matrix_b, kFragment, kFragment, kFragment, __nv_bfloat16, BOrder>
          columns[kColumnSteps];
      for (int c = 0; c < kColumnSteps; ++c) {
        const int column = local_column + c * kFragment;
        wmma::load_matrix_sync(
            columns[c],
            shared_b + (Layouts::kKInColumnsOfB ? column * kBStride + k : k * kBStride + column),
            kBStride);
      }
#pragma unroll
      for (int r = 0; r < kRowSteps; ++r) {
        const int row = local_row + r * kFragment;
        wmma::fragment<wmma::matrix_a, kFragment, kFragment, kFragment, __nv_bfloat16, AOrder> rows;
        wmma::load_matrix_sync(
            rows, shared_a + (Layouts::kKInColumnsOfA ? row * kAStride + k : k * kAStride + row),
            kAStride);
        for (int c = 0; c < kColumnSteps; ++c)
          wmma::mma_sync(sums[r][c], rows, columns[c], sums[r][c]);
      }
    }
  }
  __syncthreads();  // the slices are read before the sums overwrite them
  for (int first_row = 0; first_row < kTensorSide; first_row += kWarpRows) {
    constexpr int kStride = kTensorSide + kSharedPadding;
    if (first_row == local_row) {
#pragma unroll
      for (int i = 0; i < kRowSteps * kColumnSteps; ++i) {
        wmma::store_matrix_sync(
            shared_memory + (i / kColumnSteps * kStride + i % kColumnSteps) * kFragment +
                local_column,
            sums[i / kColumnSteps][i % kColumnSteps], kStride, wmma::mem_row_major);
      }
    }
    run_staged_epilogue<kWarpRows, kTensorSide>(args, splits, tile, first_row);
  }
#endif
}

// Mapping: `lanes` lanes share four sums, and each takes every lanes-th split.
__global__ void reduce_splits_kernel(const __grid_constant__ GemmArgs args, const float* partial,
                                     int split_count, int lanes) {
  wait_for_grid_dependency();
  const int floats = args.rows * args.columns;
  const int offset = 4 * (static_cast<int>(get_thread_index()) / lanes);
  const int first = get_lane() % lanes;
  float4 sums{0, 0, 0, 0};
#pragma unroll 8
  for (int split = offset < floats ? first : split_count; split < split_count; split += lanes) {
    const float4 addend = load_float4(partial + int64_t{split} * floats + offset);
    sums = {sums.x + addend.x, sums.y + addend.y, sums.z + addend.z, sums.w + addend.w};
  }
  sums = map_components(sums, [&](float sum, int) { return warp_sum(sum, lanes); });
  if (offset < floats && first == 0)
    args.epilogue(offset / args.columns, offset % args.columns, sums);
}

}  // namespace nnsim::gpu
