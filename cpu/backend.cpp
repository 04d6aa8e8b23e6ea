// Op dispatch. Adjacent row-wise ops on sparse rows are fused: each worker takes a range of rows
// through all of them while the rows are in its cache, and the workers synchronise once.
#include "cpu/backend.h"

#include <algorithm>

namespace nnsim::cpu {
namespace {

// Returns the op's number of rows, or -1 if it is not row-wise.
int64_t get_row_count(Op op) {
  return std::visit(
      []<class T>(T& typed) -> int64_t {
        if constexpr (RowwiseOp<T>) return std::get<0>(typed.get_row_operands()).rows;
        return -1;
      },
      op);
}

// Dense rows are never fused: their weights are larger than a range's activations, so each op
// partitions its own work.
bool starts_fused_run(const Op& op) {
  if (const auto* backward = std::get_if<LinearBackward>(&op))
    return backward->transposed_weights.data != nullptr;
  return std::holds_alternative<SparseLinearForward>(op) ||
         std::holds_alternative<EmbeddingForward>(op) ||
         std::holds_alternative<SparseLinearAttribution>(op) ||
         std::holds_alternative<EmbeddingAttribution>(op);
}

// A row operand is a view with slice(), a pointer to one value for each row, or a row index.
template <class Operand>
void slice_operand(Operand& operand, int64_t begin, int64_t end) {
  if constexpr (std::is_class_v<Operand>) {
    operand = operand.slice(begin, end);
  } else {
    operand += begin;
  }
}

}  // namespace

struct CpuBackend::Worker {
  ThreadPool pool{1};
  CpuBackend backend{pool};
};

// The batch sizes fit each core's L2 cache. Threads synchronise after each batch of text, so
// several threads take more each.
CpuBackend::CpuBackend(ThreadPool& pool) : pool_(pool), scratch_(pool.get_thread_count()) {
  const int64_t count = pool.get_thread_count();
  info_ = {"cpu, " + std::to_string(count) + (count > 1 ? " threads" : " thread"),
           count > 1 ? count << 18 : 1 << 17, count << 16};
  while (count > 1 && std::ssize(workers_) < count) workers_.push_back(std::make_unique<Worker>());
}

CpuBackend::~CpuBackend() = default;

void CpuBackend::execute(std::span<const Op> ops) {
  while (!ops.empty()) {
    size_t count = 1;
    if (starts_fused_run(ops[0])) {
      const int64_t row_count = get_row_count(ops[0]);
      while (count < ops.size() && get_row_count(ops[count]) == row_count) ++count;
      run_by_row_ranges(ops.first(count), row_count);
    } else {
      std::visit([this](const auto& op) { run(op); }, ops[0]);
    }
    ops = ops.subspan(count);
  }
}

void CpuBackend::run_by_row_ranges(std::span<const Op> ops, int64_t row_count) {
  // A range is whole tiles of the GEMM kernel, and enough of them to amortise packing the weights.
  const int64_t rows_per_thread = ceil_div(row_count, pool_.get_thread_count());
  const int64_t granularity =
      rows_per_thread >= 96 ? 24 : std::clamp<int64_t>(rows_per_thread, 1, 6);
  for_ranges(row_count, granularity, [&](int64_t begin, int64_t end, int worker) {
    CpuBackend& backend = workers_.empty() ? *this : workers_[worker]->backend;
    const auto run_range = [&]<class T>(T op) {
      if constexpr (RowwiseOp<T>) {
        std::apply([&](auto&... operands) { (slice_operand(operands, begin, end), ...); },
                   op.get_row_operands());
        backend.run(op);
      }
    };
    for (const Op& op : ops) std::visit(run_range, op);
  });
}

}  // namespace nnsim::cpu
