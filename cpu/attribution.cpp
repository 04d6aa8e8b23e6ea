// Mapping: a worker owns whole documents; a lane owns a unit.
// Bound:   loading rows of int8 weights, which the forward pass has just read.
// Order:   each lane adds its units, then the lanes are added.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attribution.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

void write_attributions(const SparseLinearAttribution& op, Scratch& scratch) {
  const int64_t stride = op.weights_int8.stride();
  for (int64_t document = 0; document < op.rows.count; ++document) {
    const RowSpan span = op.rows.spans[document];
    const float* gradient = op.grad_preactivation.row(document);
    float* values = scratch.sums.resize(span.size);
    for (int64_t i = 0; i < span.size; i += kLanes) {
      store(load(op.rows.values + span.start + i), values + i);
    }
    for (int64_t i = 0; i < span.size; ++i) {
      const uint32_t id = op.rows.ids[span.start + i];
      const int8_t* weights = op.weights_int8.row(id);
      Vector sum = hn::Zero(Floats());
      for (int64_t unit = 0; unit < stride; unit += kLanes) {
        sum = hn::MulAdd(load(weights + unit), load(gradient + unit), sum);
      }
      op.attributions[span.start + i] =
          values[i] * span.scale * op.row_scales[id] * reduce_sum(sum);
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(write_attributions);

void CpuBackend::run(const SparseLinearAttribution& op) {
  HWY_DYNAMIC_DISPATCH(write_attributions)(op, scratch_[0]);
}

void CpuBackend::run(const EmbeddingAttribution& op) {
  for (int64_t document = 0; document < op.rows.count; ++document) op.write(document, 0, 1);
}

}  // namespace nnsim::cpu
#endif
