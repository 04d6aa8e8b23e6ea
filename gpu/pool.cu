// Mapping: a thread owns one value of the output or, backward, four. Bound: memory bandwidth.
#include "gpu/backend.cuh"
#include "gpu/divisor.cuh"
#include "gpu/primitives.cuh"

namespace nnsim::gpu {
namespace {

// Maps an index into the output of max-pooling to its window in the input.
class WindowLocator {
 public:
  struct Window {
    int image, out_offset, corner;
  };

  explicit WindowLocator(Pool2dShape shape)
      : shape_(shape),
        size_divisor_(shape.get_output_shape().size()),
        channel_divisor_(shape.input.channels),
        width_divisor_(shape.get_output_shape().width) {}

  __device__ Window find(int value) const {
    const int image = size_divisor_.divide(value);
    const int out_offset = value;
    int x = channel_divisor_.divide(value);
    const int y = width_divisor_.divide(x);
    return {image, out_offset, shape_.get_input_offset(y, x, 0) + value};
  }

  // Calls visit(offset in the image) for each pixel of the window, in row-major order.
  template <class Visit>
  __device__ void for_each_pixel(Window window, const Visit& visit) const {
    for (int y = 0; y < shape_.kernel_size; ++y) {
      for (int x = 0; x < shape_.kernel_size; ++x)
        visit(window.corner + (y * shape_.input.width + x) * shape_.input.channels);
    }
  }

 private:
  Pool2dShape shape_;
  Divisor size_divisor_, channel_divisor_, width_divisor_;
};

}  // namespace

void GpuBackend::run(const PoolForward& op) {
  const WindowLocator locator(op.shape);
  stream_.for_each(to_item_count(op.out.rows * op.out.columns), [=] __device__(int value) {
    const WindowLocator::Window window = locator.find(value);
    const float* x = op.x.row(window.image);
    float maximum = x[window.corner];
    locator.for_each_pixel(window, [&](int offset) { maximum = max(maximum, x[offset]); });
    op.out.row(window.image)[window.out_offset] = maximum;
  });
}

// The gradient of a pixel outside every window is never written, and stays zero.
void GpuBackend::run(const PoolBackward& op) {
  const WindowLocator locator(op.shape);
  stream_.for_each(to_item_count(op.out.rows * op.out.columns) / 4, [=] __device__(int vector) {
    const WindowLocator::Window window = locator.find(4 * vector);
    const float4 maximum = load_float4(op.out.row(window.image) + window.out_offset);
    const float4 gradient = load_float4(op.gradient.row(window.image) + window.out_offset);
    float4 remaining = map_components(gradient, [&](float value, int i) {
      return activation_backward(op.x_activation, get_component(maximum, i), value);
    });
    locator.for_each_pixel(window, [&](int offset) {
      const float4 x = load_float4(op.x.row(window.image) + offset);
      const auto is_max = [&](int i) { return get_component(x, i) == get_component(maximum, i); };
      store_float4(
          map_components(remaining, [&](float value, int i) { return is_max(i) ? value : 0; }),
          op.grad_input.row(window.image) + offset);
      remaining =
          map_components(remaining, [&](float value, int i) { return is_max(i) ? 0 : value; });
    });
  });
}

}  // namespace nnsim::gpu
