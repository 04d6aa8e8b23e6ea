// Mapping: a worker owns whole documents. Bound: memory bandwidth.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dropout.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void apply_dropout(const ApplyDropout& op, int64_t begin, int64_t end) {
  const DropoutMask dropout = op.dropout;
  const int columns = op.out.stride();
  for (int64_t document = begin; document < end; ++document) {
    const uint32_t salt = dropout.get_salt(op.first_row + document);
    const float* HWY_RESTRICT values = op.values.row(document);
    float* HWY_RESTRICT out = op.out.row(document);
    for (int i = 0; i < columns; ++i) out[i] = ApplyDropout::apply(dropout, salt, i, values[i]);
    if (op.x_activation != Activation::kNone)
      apply_activation_backward(op.x_activation, op.x.row(document), out, columns, out);
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(apply_dropout);

void CpuBackend::run(const ApplyDropout& op) {
  for_ranges(op.out.rows, ceil_div(kMinTaskFloats, op.out.columns),
             [&](int64_t begin, int64_t end, int) {
               HWY_DYNAMIC_DISPATCH(apply_dropout)(op, begin, end);
             });
}

}  // namespace nnsim::cpu
#endif
