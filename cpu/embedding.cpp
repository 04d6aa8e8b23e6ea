// The embedding layer of a fastText model. Mapping: a worker owns whole documents, and a lane a
// column. Bound:   fetching the table's scattered rows, so they are prefetched, also across
// documents. Order:   each column adds its rows in stored order; a narrow table in two alternating
// sums.
#include <algorithm>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// This stays within the padding after the ids. Values there or between rows are only prefetched.
constexpr int kLookahead = 14;
constexpr int kNarrowColumns = 4;

HWY_INLINE const float* get_float_row(const EmbeddingTable& table, uint32_t row) {
  return reinterpret_cast<const float*>(table.get_float_row(row));
}

HWY_INLINE void sum_narrow_rows(const EmbeddingTable& table, const uint32_t* ids, int64_t count,
                                float* sums) {
  const hn::CappedTag<float, kNarrowColumns> narrow;
  for (int column = 0; column < table.columns; column += hn::MaxLanes(narrow)) {
    const auto add = [&](auto sum, int64_t i) HWY_ATTR {
      hwy::Prefetch(get_float_row(table, ids[i + kLookahead]));
      return hn::Add(sum, hn::LoadU(narrow, get_float_row(table, ids[i]) + column));
    };
    auto even = hn::Zero(narrow);
    auto odd = hn::Zero(narrow);
    for (int64_t i = 0; i + 1 < count; i += 2) {
      even = add(even, i);
      odd = add(odd, i + 1);
    }
    if (count % 2 == 1) even = add(even, count - 1);
    hn::StoreU(hn::Add(even, odd), narrow, sums + column);
  }
}

HWY_INLINE void sum_wide_rows(const EmbeddingTable& table, const uint32_t* ids, int64_t count,
                              float* sums) {
  const auto for_each_row = [&](int64_t column, int64_t width, const auto& add) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      const float* upcoming = get_float_row(table, ids[i + kLookahead]) + column;
      prefetch(upcoming, width);
      hwy::Prefetch(upcoming + width - 1);
      add(get_float_row(table, ids[i]) + column, 1.0F);
    }
  };
  sum_terms(pad_columns(table.columns), for_each_row, sums);
}

HWY_INLINE void sum_quantised_rows(const EmbeddingTable& table, const uint32_t* ids, int64_t count,
                                   float* HWY_RESTRICT sums) {
  std::fill_n(sums, table.columns, 0.0F);
  for (const uint32_t row : std::span(ids, count)) {
    if (table.has_floats(row)) {
      for (int column = 0; column < table.columns; ++column)
        sums[column] += table.get_value(row, column);
      continue;
    }
    const float norm = table.get_norm(row);
    const uint8_t* code = table.get_codes(row);
    for (int column = 0, remaining = table.subvector_size; column < table.columns; ++column) {
      sums[column] += norm * table.centroids[*code * table.columns + column];
      code += --remaining == 0 ? 1 : 0;
      remaining = remaining == 0 ? table.subvector_size : remaining;
    }
  }
}

void compute_embeddings(const EmbeddingForward& op) {
  const EmbeddingTable table = op.table;
  for (int64_t document = 0; document < op.rows.count; ++document) {
    const RowSpan span = op.rows.spans[document];
    const uint32_t* ids = op.rows.ids + span.start;
    float* out = op.out.row(document);
    if (table.is_quantised()) {
      sum_quantised_rows(table, ids, span.size, out);
    } else if (table.columns <= kNarrowColumns) {
      sum_narrow_rows(table, ids, span.size, out);
    } else {
      sum_wide_rows(table, ids, span.size, out);
    }
    // The padding has summed the start of each next row.
    for (int64_t column = 0; column < op.out.stride(); column += kLanes) {
      const auto is_valid = hn::FirstN(Floats(), max<int64_t>(table.columns - column, 0));
      store(hn::IfThenElseZero(is_valid, hn::Mul(load(out + column), splat(span.scale))),
            out + column);
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(compute_embeddings);

void CpuBackend::run(const EmbeddingForward& op) { HWY_DYNAMIC_DISPATCH(compute_embeddings)(op); }

}  // namespace nnsim::cpu
#endif
