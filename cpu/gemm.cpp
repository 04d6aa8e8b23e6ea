// Mapping: a worker owns a block of the result. It packs a block of b, which stays in the L2 cache,
//   and multiplies it by strips of a's rows, which stay in the L1 cache. The registers hold a tile.
// Bound:   multiply-adds.
#include "cpu/gemm.h"

#include <algorithm>
#include <numeric>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

#ifndef NN_CPU_GEMM_ONCE
#define NN_CPU_GEMM_ONCE
namespace nnsim::cpu {

constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockFloats = 64 << 10;
constexpr int64_t kMaxBlockDepth = 640;

struct GemmBlock {
  int64_t row, end_row, column, end_column;
};

}  // namespace nnsim::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

constexpr int kTileRows = kLanes == 16 ? 8 : kLanes == 8 ? 6 : 4;
constexpr int kTileVectors = kLanes >= 8 ? 2 : 3;
constexpr int64_t kPanelColumns = kTileVectors * kLanes;

// A strip of a: element (row, k) is rows[row][offsets[k]].
struct StripOperand {
  const float* rows[kTileRows];
  const int64_t* offsets;
  int64_t depth;
};

template <int Rows>
HWY_INLINE void multiply_tile(const StripOperand& a, const float* HWY_RESTRICT b, int64_t b_stride,
                              bool accumulates, float* HWY_RESTRICT out, int64_t out_stride) {
  Vector sums[Rows][kTileVectors];
  const float* rows[Rows];
  for (int r = 0; r < Rows; ++r) {
    rows[r] = a.rows[r];
    for (int v = 0; v < kTileVectors; ++v)
      sums[r][v] = accumulates ? load(out + r * out_stride + v * kLanes) : hn::Zero(Floats());
  }
  const int64_t* const end = a.offsets + a.depth;
#pragma GCC unroll 2
  for (const int64_t* offset = a.offsets; offset != end; ++offset, b += b_stride) {
    Vector columns[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) columns[v] = load(b + v * kLanes);
    for (int r = 0; r < Rows; ++r) {
      const Vector factor = splat(rows[r][*offset]);
      for (int v = 0; v < kTileVectors; ++v)
        sums[r][v] = hn::MulAdd(factor, columns[v], sums[r][v]);
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < kTileVectors; ++v) store(sums[r][v], out + r * out_stride + v * kLanes);
  }
}

// A block of b, as panels of a tile's width.
struct Panels {
  const float* data;
  int64_t row_stride;
  int64_t panel_stride;
};

// `next` is the next strip of a, or null if it should not be prefetched.
template <int Rows = kTileRows>
HWY_NOINLINE void multiply_strip(const StripOperand& a, const StripOperand* next, Panels b,
                                 bool accumulates, const Strip& out,
                                 const GemmArgs* epilogue_args) {
  if constexpr (Rows > 1) {
    if (out.rows < Rows)
      return multiply_strip<Rows - 1>(a, next, b, accumulates, out, epilogue_args);
  }
  int64_t column = 0;
  for (int tile = 0; column + kPanelColumns <= out.columns;
       column += kPanelColumns, b.data += b.panel_stride) {
    if (next != nullptr && tile < kTileRows)
      prefetch(next->rows[tile++] + next->offsets[0], a.depth);
    for (int r = 0; r < Rows; ++r) prefetch(out.row(r) + column + kPanelColumns, kPanelColumns);
    if (epilogue_args != nullptr) {
      const int64_t stride = epilogue_args->out_stride;
      for (const float* array : epilogue_args->epilogue_inputs) {
        array += out.first_row * stride + out.first_column + column;
        for (int r = 0; r < Rows; ++r) prefetch(array + r * stride, kPanelColumns);
      }
    }
    multiply_tile<Rows>(a, b.data, b.row_stride, accumulates, out.sums + column, out.stride);
  }
  if constexpr (kRowAlignment % kPanelColumns != 0) {
    const int64_t tail_columns = out.columns - column;
    if (tail_columns == 0) return;
    float tile[Rows * kPanelColumns] = {};
    for (int r = 0; r < Rows && accumulates; ++r)
      std::copy_n(out.row(r) + column, tail_columns, tile + r * kPanelColumns);
    multiply_tile<Rows>(a, b.data, b.row_stride, true, tile, kPanelColumns);
    for (int r = 0; r < Rows; ++r)
      std::copy_n(tile + r * kPanelColumns, tail_columns, out.row(r) + column);
  }
}

Panels pack_panels(const GemmArgs& args, int64_t first, int64_t depth, int64_t column,
                   int64_t columns, GemmScratch& scratch) {
  constexpr int64_t kPrefetchRows = 4;
  const Operand& b = args.b;
  const int64_t panels = ceil_div(columns, kPanelColumns);
  // An extra cache line keeps one row's stores from all mapping to the same cache set.
  const int64_t panel_stride = depth * kPanelColumns + kRowAlignment;
  float* HWY_RESTRICT packed = scratch.panels.resize(panels * panel_stride);
  if (b.columns.is_contiguous()) {
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = b.data + b.rows.get_offset(first + k) + column;
      const float* prefetched =
          b.data + b.rows.get_offset(std::min(first + k + kPrefetchRows, args.depth - 1)) + column;
      for (int64_t panel = 0; panel < panels; ++panel) {
        prefetch(prefetched + panel * kPanelColumns, kPanelColumns);
        for (int64_t i = 0; i < kPanelColumns; i += kLanes)
          store(load(row + panel * kPanelColumns + i),
                packed + panel * panel_stride + k * kPanelColumns + i);
      }
    }
    return {packed, kPanelColumns, panel_stride};
  }
  for (int64_t j = 0; j < panels * kPanelColumns; ++j) {
    float* HWY_RESTRICT target = packed + j / kPanelColumns * panel_stride + j % kPanelColumns;
    if (column + j >= args.columns) {
      for (int64_t k = 0; k < depth; ++k) target[k * kPanelColumns] = 0;
      continue;
    }
    const float* source = b.data + b.columns.get_offset(column + j);
    const IndexMap rows = b.rows;
    for (int64_t k = 0; k < depth; ++k)
      target[k * kPanelColumns] = source[rows.get_offset(first + k)];
  }
  return {packed, kPanelColumns, panel_stride};
}

// Multiplies a range of k. `out` holds the whole block or, with reuses_strip, a single strip.
void multiply_pass(const GemmArgs& args, int64_t first, int64_t depth, Strip out, bool reuses_strip,
                   Scratch& scratch) {
  constexpr int64_t kL1Floats = 4 << 10;
  constexpr int64_t kPageFloats = 1 << 10;
  const Operand& a = args.a;
  const Operand& b = args.b;
  const bool in_place = b.columns.is_contiguous() && b.rows.indices == nullptr &&
                        (out.rows <= kTileRows || depth * b.rows.stride <= kL1Floats);
  const Panels panels =
      in_place ? Panels{b.data + b.rows.get_offset(first) + out.first_column, b.rows.stride,
                        kPanelColumns}
               : pack_panels(args, first, depth, out.first_column, out.columns, scratch.gemm);

  // A transposed a has a cache line for each k, and those may all map to a few cache sets.
  const bool packs_a = a.rows.is_contiguous() && out.columns > 2 * kPanelColumns;
  int64_t* offsets = scratch.gemm.offsets.resize(2 * depth);
  for (int64_t k = 0; k < depth; ++k) {
    offsets[k] = a.columns.get_offset(first + k);
    offsets[depth + k] = packs_a ? k * kTileRows : k;
  }
  float* packed = scratch.gemm.strip.resize((depth + kRowAlignment) * kTileRows);
  const auto get_strip = [&](int64_t row) {
    StripOperand current{{}, offsets, depth};
    for (int r = 0; r < kTileRows; ++r)
      current.rows[r] = a.data + a.rows.get_offset(out.first_row + std::min(row + r, out.rows - 1));
    return current;
  };
  const bool prefetches = a.columns.is_contiguous() && out.columns >= 4 * kPanelColumns;
  // So do rows whose stride is a multiple of the page size, which b would evict before each tile.
  const bool copies_a = prefetches && a.rows.stride % kPageFloats == 0;
  StripOperand next = get_strip(0);
  for (int64_t row = 0; row < out.rows; row += kTileRows) {
    StripOperand current = std::exchange(next, get_strip(row + kTileRows));
    const Strip strip{out.first_row + row,
                      std::min<int64_t>(kTileRows, out.rows - row),
                      out.first_column,
                      out.columns,
                      out.row(reuses_strip ? 0 : row),
                      out.stride};
    if (packs_a) {
      for (int64_t k = 0; k < depth; ++k)
        std::memcpy(packed + k * kTileRows, current.rows[0] + offsets[k],
                    sizeof(float) * kTileRows);
      for (int r = 0; r < kTileRows; ++r) current.rows[r] = packed + r;
      current.offsets = offsets + depth;
    } else if (copies_a) {
      for (int r = 0; r < kTileRows; ++r) {
        std::copy_n(current.rows[r] + first, depth, packed + r * (depth + kRowAlignment));
        current.rows[r] = packed + r * (depth + kRowAlignment);
      }
      current.offsets = offsets + depth;
    }
    const bool is_last_pass = first + depth == args.depth;
    multiply_strip(current, prefetches ? &next : nullptr, panels, first > 0 || args.accumulates,
                   strip, is_last_pass ? &args : nullptr);
    if (is_last_pass && args.epilogue) args.epilogue(strip, scratch);
  }
}

void multiply_block(const GemmArgs& args, GemmBlock block, Scratch& scratch) {
  constexpr int64_t kScratchRows = 192;
  for (int64_t column = block.column; column < block.end_column; column += kBlockColumns) {
    const int64_t columns = std::min(kBlockColumns, block.end_column - column);
    const int64_t pass_count =
        ceil_div(args.depth, std::min(kMaxBlockDepth, kBlockFloats / columns));
    const bool reuses_strip = args.out == nullptr && pass_count == 1;
    const int64_t chunk_rows = args.out == nullptr && pass_count > 1 ? kScratchRows : args.rows;
    for (int64_t row = block.row; row < block.end_row; row += chunk_rows) {
      Strip out{row, std::min(chunk_rows, block.end_row - row), column, columns, nullptr, columns};
      if (args.out == nullptr) {
        out.sums = scratch.gemm.sums.resize((reuses_strip ? kTileRows : out.rows) * columns);
      } else {
        out.sums = args.out + row * args.out_stride + column;
        out.stride = args.out_stride;
      }
      for (int64_t pass = 0; pass < pass_count; ++pass) {
        const int64_t first = get_partition_start(args.depth, pass_count, pass);
        multiply_pass(args, first, get_partition_start(args.depth, pass_count, pass + 1) - first,
                      out, reuses_strip, scratch);
      }
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(multiply_block);

void run_gemm_serial(const GemmArgs& args, Scratch& scratch) {
  const GemmBlock all{0, args.rows, 0, pad_columns(static_cast<int>(args.columns))};
  HWY_DYNAMIC_DISPATCH(multiply_block)(args, all, scratch);
}

// Partitions the columns first, since workers with the same columns each pack the same block of b.
void CpuBackend::run_gemm(const GemmArgs& args) {
  constexpr int64_t kMinWorkerProducts = 1 << 17;
  constexpr int64_t kMinBlockColumns = 2 * kRowAlignment;
  constexpr int64_t kRowsToAmortisePacking = 256;
  constexpr int64_t kRowGroup = 24;  // whole tiles on every target
  const int64_t columns = pad_columns(static_cast<int>(args.columns));
  const int64_t worker_count = std::min<int64_t>(
      pool_.get_thread_count(), args.rows * columns * args.depth / kMinWorkerProducts);
  if (worker_count <= 1) return run_gemm_serial(args, scratch_[0]);

  const int64_t groups = ceil_div(columns, kMinBlockColumns);
  const int64_t blocks = ceil_div(columns, kBlockColumns);
  const bool is_tall = args.rows >= kRowsToAmortisePacking * worker_count;
  const int64_t column_parts =
      is_tall ? blocks : std::min(groups, ceil_div(blocks, worker_count) * worker_count);
  const int64_t row_groups = ceil_div(args.rows, kRowGroup);
  const bool is_balanced = column_parts % worker_count == 0 || column_parts >= 4 * worker_count;
  const int64_t row_parts =
      std::min(row_groups, is_balanced ? 1 : worker_count / std::gcd(column_parts, worker_count));
  pool_.run(column_parts * row_parts, [&](int64_t task, int worker) {
    const auto get_row = [&](int64_t part) {
      return std::min(args.rows, kRowGroup * get_partition_start(row_groups, row_parts, part));
    };
    const auto get_column = [&](int64_t part) {
      return std::min(columns, kMinBlockColumns * get_partition_start(groups, column_parts, part));
    };
    const GemmBlock block{get_row(task / column_parts), get_row(task / column_parts + 1),
                          get_column(task % column_parts), get_column(task % column_parts + 1)};
    HWY_DYNAMIC_DISPATCH(multiply_block)(args, block, scratch_[worker]);
  });
}

}  // namespace nnsim::cpu
#endif
