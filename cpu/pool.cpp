// Mapping: a worker owns whole images. Bound: memory bandwidth.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Calls visit(offset of the first input pixel, output offset) for each window of an image.
template <class Visit>
HWY_INLINE void for_each_window(Pool2dShape shape, const Visit& visit) {
  const ImageShape out = shape.get_output_shape();
  for (int y = 0; y < out.height; ++y) {
    for (int x = 0; x < out.width; ++x)
      visit(shape.get_input_offset(y, x, 0), (y * out.width + x) * out.channels);
  }
}

HWY_INLINE std::span<const int32_t> list_pixel_offsets(Pool2dShape shape, Scratch& scratch) {
  const int count = shape.kernel_size * shape.kernel_size;
  int32_t* offsets = scratch.image.taps.resize(count);
  for (int pixel = 0; pixel < count; ++pixel) offsets[pixel] = shape.get_input_offset(0, 0, pixel);
  return {offsets, static_cast<size_t>(count)};
}

HWY_INLINE Vector load_window_max(const float* corner, std::span<const int32_t> offsets) {
  Vector maximum = load(corner);
  for (const int32_t offset : offsets.subspan(1)) maximum = hn::Max(maximum, load(corner + offset));
  return maximum;
}

void pool_forward(const PoolForward& op, int64_t begin, int64_t end, Scratch& scratch) {
  const std::span<const int32_t> offsets = list_pixel_offsets(op.shape, scratch);
  const int channels = op.shape.input.channels;
  for (int64_t image = begin; image < end; ++image) {
    const float* x = op.x.row(image);
    float* out = op.out.row(image);
    for_each_window(op.shape, [&](int corner, int out_offset) HWY_ATTR {
      int channel = 0;
      for (; channel + kLanes <= channels; channel += kLanes)
        store(load_window_max(x + corner + channel, offsets), out + out_offset + channel);
      for (; channel < channels; ++channel)
        out[out_offset + channel] = hn::GetLane(load_window_max(x + corner + channel, offsets));
    });
  }
}

// The gradient of a pixel outside every window is never written, and stays zero.
void pool_backward(const PoolBackward& op, int64_t begin, int64_t end, Scratch& scratch) {
  const std::span<const int32_t> offsets = list_pixel_offsets(op.shape, scratch);
  const int channels = op.shape.input.channels;
  float* grad_preactivation = scratch.sums.resize(op.gradient.columns);
  for (int64_t image = begin; image < end; ++image) {
    const float* x = op.x.row(image);
    const float* pooled = op.out.row(image);
    float* grad_input = op.grad_input.row(image);
    apply_activation_backward(op.x_activation, pooled, op.gradient.row(image), op.gradient.columns,
                              grad_preactivation);
    for_each_window(op.shape, [&](int corner, int out_offset) HWY_ATTR {
      for (int channel = 0; channel < channels; channel += kLanes) {
        const Vector maximum = load(pooled + out_offset + channel);
        Vector remaining = load(grad_preactivation + out_offset + channel);
        for (const int32_t offset : offsets) {
          const auto is_max = hn::Eq(load(x + corner + offset + channel), maximum);
          store(hn::IfThenElseZero(is_max, remaining), grad_input + corner + offset + channel);
          remaining = hn::IfThenZeroElse(is_max, remaining);
        }
      }
    });
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(pool_forward);
HWY_EXPORT(pool_backward);

void CpuBackend::run(const PoolForward& op) {
  for_ranges(op.x.rows, 1, [&](int64_t begin, int64_t end, int worker) {
    HWY_DYNAMIC_DISPATCH(pool_forward)(op, begin, end, scratch_[worker]);
  });
}

void CpuBackend::run(const PoolBackward& op) {
  for_ranges(op.x.rows, 1, [&](int64_t begin, int64_t end, int worker) {
    HWY_DYNAMIC_DISPATCH(pool_backward)(op, begin, end, scratch_[worker]);
  });
}

}  // namespace nnsim::cpu
#endif
