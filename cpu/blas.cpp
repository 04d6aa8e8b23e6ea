// BLAS levels 1 and 2. Bound: memory bandwidth.
#include <algorithm>
#include <numeric>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/blas.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void compute_axpy(int64_t count, float factor, const float* x, float* y) {
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::MulAdd(splat(factor), load(x + i), load(y + i)), y + i);
}

// The dot product of y with each of `Rows` rows.
// Order: each position modulo kRowAlignment adds its terms, then those sums are added.
template <int Rows>
HWY_INLINE void dot_rows(const float* x, int64_t count, const float* y, float* results) {
  constexpr int kVectors = kRowAlignment / kLanes;
  Vector sums[Rows][kVectors];
  for (auto& row : sums) std::fill_n(row, kVectors, hn::Zero(Floats()));
  for (int64_t i = 0; i < count; i += kRowAlignment) {
    for (int v = 0; v < kVectors; ++v) {
      const Vector factors = load(y + i + v * kLanes);
      for (int r = 0; r < Rows; ++r)
        sums[r][v] = hn::MulAdd(load(x + r * count + i + v * kLanes), factors, sums[r][v]);
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int v = 1; v < kVectors; ++v) sums[r][0] = hn::Add(sums[r][0], sums[r][v]);
    results[r] = reduce_sum(sums[r][0]);
  }
}

void compute_gemv(MatrixView matrix, const float* x, float* y) {
  constexpr int kRows = 4;
  int64_t row = 0;
  for (; row + kRows <= matrix.rows; row += kRows)
    dot_rows<kRows>(matrix.row(row), matrix.stride(), x, y + row);
  for (; row < matrix.rows; ++row) dot_rows<1>(matrix.row(row), matrix.stride(), x, y + row);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(compute_axpy);
HWY_EXPORT(compute_gemv);

constexpr int64_t kChunkFloats = 64 << 10;

void CpuBackend::run(const Axpy& op) {
  for_ranges(op.count, kChunkFloats, [&](int64_t begin, int64_t end, int) {
    HWY_DYNAMIC_DISPATCH(compute_axpy)(end - begin, op.factor, op.x + begin, op.y + begin);
  });
}

// Order: chunks of a fixed size are summed separately, and then added in order.
void CpuBackend::run(const Dot& op) {
  float* chunk_sums = partial_sums_.resize(ceil_div(op.count, kChunkFloats));
  pool_.run_ranges(op.count, kChunkFloats, [&](int64_t begin, int64_t end, int) {
    const MatrixView row{const_cast<float*>(op.x) + begin, 1, static_cast<int>(end - begin)};
    HWY_DYNAMIC_DISPATCH(compute_gemv)(row, op.y + begin, chunk_sums + begin / kChunkFloats);
  });
  *op.result = std::accumulate(chunk_sums, chunk_sums + partial_sums_.size(), 0.0F);
}

void CpuBackend::run(const Gemv& op) {
  for_ranges(op.matrix.rows, ceil_div(kChunkFloats, op.matrix.stride()),
             [&](int64_t begin, int64_t end, int) {
               HWY_DYNAMIC_DISPATCH(compute_gemv)(op.matrix.slice(begin, end), op.x, op.y + begin);
             });
}

}  // namespace nnsim::cpu
#endif
