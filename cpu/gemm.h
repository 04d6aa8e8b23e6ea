// The GEMM kernel that all layers use.
#pragma once

#include <functional>

#include "common/ops/linear.h"
#include "cpu/scratch.h"

namespace nnsim::cpu {

// Maps an index along one matrix dimension to an offset. `indices` gathers rows, or addresses a
// convolution's patches in an image without an im2col copy.
struct IndexMap {
  int64_t stride;
  const int32_t* indices = nullptr;

  int64_t get_offset(int64_t i) const { return (indices != nullptr ? indices[i] : i) * stride; }
  bool is_contiguous() const { return stride == 1 && indices == nullptr; }
};

struct Operand {
  const float* data;
  IndexMap rows;
  IndexMap columns;

  static Operand from_matrix(MatrixView matrix) { return {matrix.data, {matrix.stride()}, {1}}; }
  Operand transpose() const { return {data, columns, rows}; }
};

// A few complete rows of the result, which are still in the L1 cache. `columns` is padded.
struct Strip {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
  float* sums;
  int64_t stride;

  float* row(int64_t index) const { return sums + index * stride; }
};

// out = a * b, where a is rows x depth and b is depth x columns. Contiguous rows of b are padded,
// and those of out always are. Each element sums in order of k, however the work is partitioned.
struct GemmArgs {
  // Called on each strip. It may use all of the worker's scratch except `gemm`.
  using Epilogue = std::function<void(const Strip& strip, Scratch& scratch)>;

  Operand a;
  Operand b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  float* out = nullptr;  // null if only the epilogue reads the result
  int64_t out_stride = 0;
  Epilogue epilogue = {};
  bool accumulates = false;  // into out
  // Arrays with the layout of out that the epilogue reads, to be prefetched in the last pass.
  std::span<const float* const> epilogue_inputs = {};
};

// Adds the bias and applies the activation, unless the bias is null. `op` must outlive the result.
GemmArgs::Epilogue make_forward_epilogue(const LinearForward& op);

// Runs on the calling thread. CpuBackend::run_gemm is the parallel version.
void run_gemm_serial(const GemmArgs& args, Scratch& scratch);

}  // namespace nnsim::cpu
