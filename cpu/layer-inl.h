// Helpers that the kernels of several layers share.
#if defined(NN_CPU_LAYER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NN_CPU_LAYER_INL_H
#undef NN_CPU_LAYER_INL_H
#else
#define NN_CPU_LAYER_INL_H
#endif

#include <algorithm>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Calls loop(activation as a compile-time constant), so that the loop vectorises.
template <class Loop>
HWY_INLINE void dispatch_activation(Activation activation, const Loop& loop) {
  using enum Activation;
  if (activation == kRelu) return loop(std::integral_constant<Activation, kRelu>());
  if (activation == kSigmoid) return loop(std::integral_constant<Activation, kSigmoid>());
  if (activation == kTanh) return loop(std::integral_constant<Activation, kTanh>());
  loop(std::integral_constant<Activation, kNone>());
}

// Processes rows of unit_count sums in place, and leaves their padding zero.
HWY_INLINE void add_bias_and_activate(const float* bias, int64_t unit_count, Activation activation,
                                      float* first, int64_t rows = 1, int64_t stride = 0) {
  dispatch_activation(activation, [=](auto constant) HWY_ATTR {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t unit = 0; unit < unit_count; unit += kRowAlignment) {
        float* HWY_RESTRICT sums = first + r * stride + unit;
        const float* HWY_RESTRICT biases = bias + unit;
#pragma GCC ivdep
#pragma GCC unroll 1
        for (int i = 0; i < kRowAlignment; ++i) sums[i] = activate(constant, sums[i] + biases[i]);
      }
      if (constant == Activation::kSigmoid)
        std::fill(first + r * stride + unit_count, first + r * stride + pad_columns(unit_count),
                  0.0F);
    }
  });
}

// grad_input may alias `gradient`.
HWY_INLINE void apply_activation_backward(Activation activation, const float* outputs,
                                          const float* gradient, int64_t count, float* grad_input) {
  dispatch_activation(activation, [=](auto constant) HWY_ATTR {
#pragma GCC ivdep
    for (int64_t i = 0; i < count; ++i)
      grad_input[i] = activation_backward(constant, outputs[i], gradient[i]);
  });
}

// If a gradient is mostly zeros, its product with a matrix is a weighted sum of the few rows that
// its non-zero elements select. The next two helpers list those as Terms.

// Appends a term with the row unit * row_stride for each non-zero unit, and returns the new count.
// `terms` must have capacity for all units.
HWY_INLINE int64_t append_nonzero_terms(const float* gradient, int64_t unit_count,
                                        uint32_t row_stride, int64_t count, Terms& terms) {
  auto rows = hn::Mul(hn::Iota(Words(), 0), hn::Set(Words(), row_stride));
  for (int64_t unit = 0; unit < unit_count; unit += kLanes) {
    // If training diverges, even the padding may be NaN.
    const LaneCompressor nonzero(
        hn::And(hn::FirstN(Words(), unit_count - unit),
                hn::RebindMask(Words(), hn::Ne(load(gradient + unit), hn::Zero(Floats())))));
    nonzero.store(load(gradient + unit), terms.factors.data() + count);
    nonzero.store(rows, terms.rows.data() + count);
    count += nonzero.count();
    rows = hn::Add(rows, hn::Set(Words(), kLanes * row_stride));
  }
  return count;
}

// For each of kRowAlignment columns of a gradient, the terms of its non-zero elements.
class ColumnTerms {
 public:
  // A term's row is map_row(the gradient's row index).
  template <class MapRow>
  HWY_INLINE ColumnTerms(MatrixView gradient, int64_t first_unit, const MapRow& map_row,
                         Terms& terms)
      // The extra cache line avoids a power-of-two stride.
      : capacity_(gradient.rows + kRowAlignment), terms_(terms) {
    terms.resize(kRowAlignment * capacity_);
    uint32_t* rows = terms.rows.data();
    float* factors = terms.factors.data();
    for (int64_t row = 0; row < gradient.rows; ++row) {
      const float* values = gradient.row(row) + first_unit;
      uint64_t nonzero = 0;
      for (int64_t i = 0; i < kRowAlignment; i += kLanes)
        nonzero |= get_nonzero_bits(values + i) << i;
      for (; nonzero != 0; nonzero &= nonzero - 1) {
        const int unit = std::countr_zero(nonzero);
        const int64_t index = unit * capacity_ + counts_[unit]++;
        rows[index] = map_row(row);
        factors[index] = values[unit];
      }
    }
  }

  const uint32_t* get_rows(int64_t unit) const { return terms_.rows.data() + unit * capacity_; }
  const float* get_factors(int64_t unit) const { return terms_.factors.data() + unit * capacity_; }
  int64_t get_count(int64_t unit) const { return counts_[unit]; }

 private:
  int64_t capacity_;
  const Terms& terms_;
  int64_t counts_[kRowAlignment] = {};
};

// Transposes the trained weights of up to kRowAlignment units into the layout that forward reads.
HWY_INLINE void copy_transposed_weights(const LinearUpdate& op, int64_t first) {
  const int64_t stride = pad_columns(static_cast<int>(op.weights.rows));
  const int64_t unit_count = std::min<int64_t>(kRowAlignment, op.weights.columns - first);
  const float* HWY_RESTRICT transposed = op.state.values + first * stride;
  for (int64_t input = 0; input < op.weights.rows; ++input) {
    float* HWY_RESTRICT out = op.weights.row(input) + first;
    for (int64_t unit = 0; unit < unit_count; ++unit) out[unit] = transposed[unit * stride + input];
  }
}

// Updates the biases of `count` units from `first` on; both are multiples of kRowAlignment.
// Order: a unit adds its documents' gradients in batch order.
HWY_INLINE void update_bias(Gradient gradient, int64_t first, int64_t count, ParameterState bias,
                            Optimiser optimiser, Scratch& scratch) {
  float* sums = scratch.sums.resize(count);
  sum_terms(
      count,
      [&](int64_t column, int64_t, const auto& add) HWY_ATTR {
        for (int64_t i = 0; i < gradient.grad_preactivation.rows; ++i)
          add(gradient.grad_preactivation.row(i) + first + column, 1);
      },
      sums);
  update_parameters(optimiser, bias, first, count, sums);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
