#include <bit>

#include "gpu/backend.cuh"
#include "gpu/gemm.cuh"

namespace nnsim::gpu {
namespace {

// Two for each multiprocessor of a large GPU.
constexpr int64_t kTargetBlocks = 264;
constexpr int64_t kMinSplitDepth = 64;

// The shapes alone determine the tile size and the k splits, so every GPU sums in the same order.
struct GemmLauncher {
  Stream& stream;
  Array<float>& partial_sums;
  const GemmArgs& args;
  bool on_tensor_cores;

  int64_t count_tiles(int rows, int columns) const {
    return ceil_div(args.rows, rows) * ceil_div(args.columns, columns);
  }

  void launch_splits(void (*kernel)(GemmArgs, SplitK), int resident_blocks, int64_t blocks,
                     int shared_floats) const {
    constexpr unsigned kSplitsPerLane = 8;
    const int64_t target_blocks = kTargetBlocks * resident_blocks / 2;
    const int64_t max_splits =
        max<int64_t>(1, min(target_blocks / blocks, args.depth / kMinSplitDepth));
    SplitK splits{static_cast<int>(ceil_div(args.depth, max_splits * kTensorDepth) * kTensorDepth)};
    const auto count = static_cast<int>(ceil_div(args.depth, splits.depth));
    const int64_t floats = int64_t{args.rows} * args.columns;
    if (count > 1) splits.partial = partial_sums.resize(count * floats);
    stream.launch(kernel, blocks * count, shared_floats, args, splits);
    if (count == 1) return;
    const int lanes = min<int>(std::bit_ceil(count / kSplitsPerLane), kWarpThreads);
    stream.launch(reduce_splits_kernel, ceil_div(floats / 4 * lanes, kBlockThreads), 0, args,
                  splits.partial, count, lanes);
  }

  template <int Rows, int Columns, int ResidentBlocks, class Layouts>
  void launch_tiles() const {
    launch_splits(gemm_kernel<Rows, Columns, ResidentBlocks, Layouts>, ResidentBlocks,
                  count_tiles(Rows, Columns), kGemmSharedFloats<Rows, Columns>);
  }

  template <class Layouts>
  void run_as() const {
    if (on_tensor_cores) {
      launch_splits(tensor_gemm_kernel<Layouts>, 2, count_tiles(kTensorSide, kTensorSide),
                    kTensorSharedFloats);
    } else if constexpr (Layouts::kPlainA) {
      const bool is_large =
          min(args.rows, args.columns) >= 128 && count_tiles(128, 128) >= kTargetBlocks;
      is_large ? launch_tiles<128, 128, 2, Layouts>() : launch_tiles<64, 64, 4, Layouts>();
    } else {
      args.columns <= 32 ? launch_tiles<128, 32, 3, Layouts>()
                         : launch_tiles<128, 64, 2, Layouts>();
    }
  }

  template <bool IsConvolution>
  void run() const {
    if (args.b.has_k_in_columns) return run_as<OperandLayouts<true, true, IsConvolution>>();
    if (args.a.has_k_in_columns) return run_as<OperandLayouts<true, false, IsConvolution>>();
    run_as<OperandLayouts<false, false, IsConvolution>>();
  }
};

}  // namespace

void GpuBackend::set_bf16_enabled(bool is_enabled) {
  bf16_ = is_enabled && stream_.get_major_capability() >= 8;
}

void GpuBackend::run_gemm(const GemmArgs& args) {
  if (args.rows == 0) return;
  const GemmLauncher launcher{stream_, partial_sums_, args, bf16_};
  args.a.is_plain() ? launcher.run<false>() : launcher.run<true>();
}

}  // namespace nnsim::gpu
