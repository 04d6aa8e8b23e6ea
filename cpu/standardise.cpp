// Mapping: a worker owns whole documents. Bound: memory bandwidth.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/standardise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

template <class Element>
HWY_INLINE void standardise_rows_as(const Standardise& op, int64_t begin, int64_t end) {
  const int columns = op.out.columns;
  const auto get_row = [&](int64_t document) {
    return reinterpret_cast<const Element*>(op.rows.bytes + op.rows.spans[document].start);
  };
  const float* HWY_RESTRICT means = op.means;
  const float* HWY_RESTRICT scales = op.scales;
  for (int64_t document = begin; document < end; ++document) {
    prefetch(get_row(std::min(document + 2, end - 1)), std::min(columns, 1024));
    const Element* HWY_RESTRICT values = get_row(document);
    float* HWY_RESTRICT out = op.out.row(document);
    for (int i = 0; i < columns; ++i) out[i] = standardise(values[i], means[i], scales[i]);
  }
}

void standardise_rows(const Standardise& op, int64_t begin, int64_t end) {
  if (op.is_uint8) return standardise_rows_as<uint8_t>(op, begin, end);
  standardise_rows_as<float>(op, begin, end);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(standardise_rows);

void CpuBackend::run(const Standardise& op) {
  for_ranges(op.out.rows, ceil_div(kMinTaskFloats, op.out.columns),
             [&](int64_t begin, int64_t end, int) {
               HWY_DYNAMIC_DISPATCH(standardise_rows)(op, begin, end);
             });
}

}  // namespace nnsim::cpu
#endif
