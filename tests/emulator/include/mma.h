// Tensor cores' 16 by 16 tiles. A lane holds eight sums of one row, and the factors whole.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

// NOLINTBEGIN(readability-identifier-naming)
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

constexpr int kSide = 16;
constexpr int kOwnSums = kSide * kSide / emulator::kLanes;

template <class Use, int Rows, int Columns, int Depth, class Value, class Order = void>
struct fragment {
  static_assert(Rows == kSide && Columns == kSide && Depth == kSide);
  float values[std::is_same_v<Use, accumulator> ? kOwnSums : kSide * kSide];
};
using Sums = fragment<accumulator, kSide, kSide, kSide, float>;

inline int own_row() { return static_cast<int>(threadIdx.x % emulator::kLanes / 2); }
inline int own_column() { return static_cast<int>(threadIdx.x % 2 * kOwnSums); }

// The whole warp must make the call, on a tile that is aligned as hardware wants it.
template <class Value>
void check_tile(const Value* tile, unsigned stride) {
  if (reinterpret_cast<uintptr_t>(tile) % 32 != 0 || stride * sizeof(Value) % 16 != 0)
    emulator::fault("a tensor core's tile is misaligned");
  __syncwarp();
}

inline void fill_fragment(Sums& sums, float value) {
  for (float& sum : sums.values) sum = value;
}

template <class Use, class Value, class Order>
void load_matrix_sync(fragment<Use, kSide, kSide, kSide, Value, Order>& factor, const Value* tile,
                      unsigned stride) {
  check_tile(tile, stride);
  for (int i = 0; i < kSide * kSide; ++i) {
    const int row = i / kSide;
    const int column = i % kSide;
    factor.values[i] = static_cast<float>(
        tile[std::is_same_v<Order, row_major> ? row * stride + column : column * stride + row]);
  }
}

template <class A, class B>
void mma_sync(Sums& result, const A& a, const B& b, const Sums& earlier) {
  result = earlier;
  for (int i = 0; i < kOwnSums; ++i) {
    for (int k = 0; k < kSide; ++k)
      result.values[i] += a.values[own_row() * kSide + k] * b.values[k * kSide + own_column() + i];
  }
}

inline void store_matrix_sync(float* tile, const Sums& sums, unsigned stride, layout_t /*order*/) {
  check_tile(tile, stride);
  for (int i = 0; i < kOwnSums; ++i) tile[own_row() * stride + own_column() + i] = sums.values[i];
}

}  // namespace nvcuda::wmma
// NOLINTEND(readability-identifier-naming)
