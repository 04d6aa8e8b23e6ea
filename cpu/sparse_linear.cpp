// The sparse first layer's forward pass, and the quantisation of its weights.
// Bound: cache misses on scattered rows of weights, so every loop prefetches from a list of ids.
#include <algorithm>

#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse_linear.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Mapping: a worker owns whole documents; a lane owns a unit.
// Order:   a unit adds its features in stored order, then the bias.
template <class Weight>
void forward_with_weights(const SparseLinearForward& op, Matrix<const Weight> weights,
                          Scratch& scratch) {
  constexpr int64_t kTermsPerBlock = 2048;
  const float* row_scales = op.row_scales;
  const int64_t stride = weights.stride();
  for (int64_t begin = 0, end = op.x.rows.count; begin < end;) {
    // Several documents' terms in one list, so that prefetching continues across documents.
    uint32_t* ends = scratch.ends.resize(end - begin);
    int64_t document_count = 0;
    int64_t count = 0;
    for (; begin + document_count < end && count < kTermsPerBlock; ++document_count) {
      prefetch_row(op.x.rows, begin + document_count + 2);
      count = append_terms(op.x, begin + document_count, count, scratch);
      ends[document_count] = count;
    }
    uint32_t* ids = scratch.terms.rows.data();
    float* factors = scratch.terms.factors.data();
    std::fill_n(ids + count, kLookahead, 0);

    for (int64_t document = 0, first = 0; document < document_count; first = ends[document++]) {
      float* out = op.out.row(begin + document);
      const int64_t last = ends[document];
      sum_terms(
          stride,
          [&](int64_t column, int64_t width, const auto& add) HWY_ATTR {
            const Weight* columns = weights.data + column;
            for (int64_t i = first; i < last; ++i) {
              prefetch(columns + ids[i + kLookahead] * stride, width);
              if constexpr (sizeof(Weight) == 1) hwy::Prefetch(row_scales + ids[i + kLookahead]);
              add(columns + ids[i] * stride,
                  sizeof(Weight) == 1 ? factors[i] * row_scales[ids[i]] : factors[i]);
            }
          },
          out);
      add_bias_and_activate(op.bias, weights.columns, op.activation, out);
    }
    begin += document_count;
  }
}

void forward(const SparseLinearForward& op, Scratch& scratch) {
  if (op.weights_fp16.data != nullptr) {
    forward_with_weights(op, op.weights_fp16, scratch);
  } else {
    forward_with_weights(op, op.weights_int8, scratch);
  }
}

void quantise_rows(Matrix<const Half> weights, Matrix<int8_t> quantised, float* row_scales,
                   int64_t begin, int64_t end) {
  const hn::Rebind<int8_t, Floats> bytes;
  const int64_t stride = weights.stride();
  for (int64_t id = begin; id < end; ++id) {
    const Half* row = weights.row(id);
    int8_t* out = quantised.row(id);
    Vector magnitudes = hn::Zero(Floats());
    for (int64_t i = 0; i < stride; i += kLanes) {
      magnitudes = hn::Max(magnitudes, hn::Abs(load(row + i)));
    }
    const float max_magnitude = reduce_max(magnitudes);
    row_scales[id] = max_magnitude / kMaxQuantisedValue;
    const Vector factor = splat(get_quantisation_factor(max_magnitude));
    for (int64_t i = 0; i < stride; i += kLanes) {
      hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(hn::Mul(load(row + i), factor))), bytes,
                 out + i);
    }
  }
}

void dequantise_rows(Matrix<const int8_t> quantised, const float* row_scales, Matrix<Half> weights,
                     int64_t begin, int64_t end) {
  for (int64_t id = begin; id < end; ++id) {
    for (int64_t i = 0; i < quantised.stride(); i += kLanes) {
      store(hn::Mul(load(quantised.row(id) + i), splat(row_scales[id])), weights.row(id) + i);
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(forward);

HWY_EXPORT(quantise_rows);
HWY_EXPORT(dequantise_rows);

void CpuBackend::run(const SparseLinearForward& op) {
  HWY_DYNAMIC_DISPATCH(forward)(op, scratch_[0]);
}

void CpuBackend::run(const QuantiseRows& op) {
  for_ranges(op.weights.rows, 1024, [&](int64_t begin, int64_t end, int) {
    HWY_DYNAMIC_DISPATCH(quantise_rows)(op.weights, op.weights_int8, op.row_scales, begin, end);
  });
}

void CpuBackend::run(const DequantiseRows& op) {
  for_ranges(op.weights_int8.rows, 1024, [&](int64_t begin, int64_t end, int) {
    HWY_DYNAMIC_DISPATCH(dequantise_rows)(op.weights_int8, op.row_scales, op.weights, begin, end);
  });
}

}  // namespace nnsim::cpu
#endif
