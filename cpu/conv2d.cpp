// Convolution as implicit GEMM, whose first operand indexes into one zero-padded image. Below
// max-pooling at least three quarters of the gradient is zero, and those terms are skipped.
// Mapping: a worker owns whole images.
#include "cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv2d.cpp"
#include <hwy/foreach_target.h>

#include "cpu/layer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// The accumulator vectors for a patch row: three pixels of 32 channels, or of 64 with AVX-512.
constexpr int kPatchRowVectors = kLanes >= 4 ? 12 : kSumVectors;

// An image with its zero padding, in a worker's scratch.
class PaddedImage {
 public:
  PaddedImage(Conv2dShape shape, ImageScratch& scratch)
      : shape_(shape),
        row_floats_(int64_t{shape.input.width + 2 * shape.padding} * shape.input.channels),
        patch_count_(shape.get_output_shape(0).get_pixel_count()),
        corners_(scratch.corners.resize(patch_count_)),
        taps_(scratch.taps.resize(shape.get_patch_size())),
        data_(scratch.padded.resize(size())) {
    const ImageShape out = shape.get_output_shape(0);
    for (int y = 0; y < out.height; ++y) {
      for (int x = 0; x < out.width; ++x)
        corners_[y * out.width + x] = y * row_floats_ + x * shape.input.channels;
    }
    for (int y = 0; y < shape.kernel_size; ++y) {
      for (int i = 0; i < get_patch_width(); ++i)
        taps_[y * get_patch_width() + i] = y * row_floats_ + i;
    }
    clear();
  }

  void clear() { std::fill_n(data_, size(), 0.0F); }
  void fill(const float* image) {
    for (int y = 0; y < shape_.input.height; ++y)
      std::copy_n(image + y * get_image_row_floats(), get_image_row_floats(), get_image_row(y));
  }

  float* get_image_row(int y) const {
    return get_row(y + shape_.padding) + shape_.padding * shape_.input.channels;
  }
  int64_t get_image_row_floats() const {
    return int64_t{shape_.input.width} * shape_.input.channels;
  }
  float* get_row(int y) const { return data_ + y * row_floats_; }
  int64_t get_patch_count() const { return patch_count_; }
  // The offset of each patch, and the floats in one of its rows.
  int32_t get_corner(int64_t pixel) const { return corners_[pixel]; }
  int get_patch_width() const { return shape_.kernel_size * shape_.input.channels; }
  // The im2col matrix, with a row for each patch.
  Operand get_patches() const { return {data_, {1, corners_}, {1, taps_}}; }

 private:
  int64_t size() const { return (shape_.input.height + 2 * shape_.padding) * row_floats_; }

  Conv2dShape shape_;
  int64_t row_floats_;
  int64_t patch_count_;
  int32_t* corners_;
  int32_t* taps_;
  float* data_;
};

// For each term i, adds factors[i] times the `count` floats at source + rows[i] to sums.
HWY_INLINE void add_patch_rows(const float* source, const uint32_t* rows, const float* factors,
                               int64_t term_count, int64_t count, float* sums) {
  sum_terms<kPatchRowVectors, true>(
      count,
      [&](int64_t column, int64_t, const auto& add) HWY_ATTR {
        for (int64_t i = 0; i < term_count; ++i) add(source + column + rows[i], factors[i]);
      },
      sums);
}

void convolve(const Conv2dForward& op, int64_t begin, int64_t end, Scratch& scratch) {
  PaddedImage padded(op.shape, scratch.image);
  for (int64_t image = begin; image < end; ++image) {
    padded.fill(op.x.row(image));
    run_gemm_serial({padded.get_patches(), Operand::from_matrix(op.weights),
                     padded.get_patch_count(), op.weights.columns, op.weights.rows,
                     op.out.row(image), op.weights.stride(), make_forward_epilogue(op)},
                    scratch);
  }
}

// Convolves the gradient with the flipped filters.
void convolve_backward(const Conv2dBackward& op, int64_t begin, int64_t end, Scratch& scratch) {
  const Conv2dShape transposed = op.shape.get_transposed(op.weights.columns);
  const int channels = op.shape.input.channels;
  const int stride = op.weights.stride();
  PaddedImage padded(transposed, scratch.image);
  int32_t* rows = scratch.image.weight_rows.resize(transposed.get_patch_size());
  for (int k = 0, last_tap = transposed.kernel_size * transposed.kernel_size - 1;
       k < transposed.get_patch_size(); ++k)
    rows[k] = (last_tap - k / stride) * channels * stride + k % stride;
  for (int64_t image = begin; image < end; ++image) {
    padded.fill(op.gradient.grad_preactivation.row(image));
    float* grad_input = op.grad_input.row(image);
    run_gemm_serial(
        {padded.get_patches(), Operand{op.weights.data, {1, rows}, {stride}},
         padded.get_patch_count(), channels, transposed.get_patch_size(), grad_input, channels},
        scratch);
    apply_activation_backward(op.x_activation, op.x.row(image), grad_input, op.grad_input.columns,
                              grad_input);
  }
}

// The backward pass for a sparse gradient. Order: by kernel row, then patch, then filter.
void scatter_backward(const Conv2dBackward& op, int64_t begin, int64_t end, Scratch& scratch) {
  const int stride = op.weights.stride();
  PaddedImage padded(op.shape, scratch.image);
  scratch.terms.resize(padded.get_patch_count() * stride);
  const uint32_t* rows = scratch.terms.rows.data();
  const float* factors = scratch.terms.factors.data();
  uint32_t* starts = scratch.ends.resize(padded.get_patch_count() + 1);
  starts[0] = 0;
  for (int64_t image = begin; image < end; ++image) {
    for (int64_t pixel = 0; pixel < padded.get_patch_count(); ++pixel) {
      starts[pixel + 1] = append_nonzero_terms(
          op.gradient.grad_preactivation.row(image) + pixel * stride, op.weights.columns,
          op.transposed_weights.stride(), starts[pixel], scratch.terms);
    }
    for (int y = 0; y < op.shape.kernel_size; ++y) {
      for (int64_t pixel = 0; pixel < padded.get_patch_count(); ++pixel) {
        add_patch_rows(op.transposed_weights.data + y * padded.get_patch_width(),
                       rows + starts[pixel], factors + starts[pixel],
                       starts[pixel + 1] - starts[pixel], padded.get_patch_width(),
                       padded.get_row(y) + padded.get_corner(pixel));
      }
    }
    for (int y = 0; y < op.shape.input.height; ++y) {
      const int64_t first = y * padded.get_image_row_floats();
      apply_activation_backward(op.x_activation, op.x.row(image) + first, padded.get_image_row(y),
                                padded.get_image_row_floats(), op.grad_input.row(image) + first);
    }
    padded.clear();
  }
}

// Sums the gradients of the weights, in the layout of op.state, and of the bias over some images.
void sum_gradient(const Conv2dUpdate& op, int64_t begin, int64_t end, float* sums, float* biases,
                  Scratch& scratch) {
  const int64_t depth = op.weights.rows;
  const int filter_count = op.weights.columns;
  const int stride = op.weights.stride();
  std::fill(sums, biases + stride, 0.0F);
  PaddedImage padded(op.shape, scratch.image);
  for (int64_t image = begin; image < end; ++image) {
    padded.fill(op.x.row(image));
    const MatrixView gradient{op.gradient.grad_preactivation.row(image), padded.get_patch_count(),
                              filter_count};
    sum_terms<kSumVectors, true>(
        stride,
        [&](int64_t column, int64_t, const auto& add) HWY_ATTR {
          for (int64_t pixel = 0; pixel < gradient.rows; ++pixel)
            add(gradient.data + pixel * stride + column, 1);
        },
        biases);
    if (!op.is_state_transposed) {
      run_gemm_serial({padded.get_patches().transpose(),
                       Operand::from_matrix(gradient),
                       depth,
                       filter_count,
                       padded.get_patch_count(),
                       sums,
                       stride,
                       {},
                       true},
                      scratch);
      continue;
    }
    for (int first = 0; first < filter_count; first += kRowAlignment) {
      const ColumnTerms columns(
          gradient, first, [&](int64_t pixel) { return padded.get_corner(pixel); }, scratch.terms);
      for (int unit = 0; unit < std::min(kRowAlignment, filter_count - first); ++unit) {
        for (int y = 0; y < op.shape.kernel_size; ++y) {
          add_patch_rows(padded.get_row(y), columns.get_rows(unit), columns.get_factors(unit),
                         columns.get_count(unit), padded.get_patch_width(),
                         sums + (first + unit) * depth + y * padded.get_patch_width());
        }
      }
    }
  }
}

// Updates kRowAlignment filters with the sum of the rows of `partials`, which end with the bias's.
void update_filters(const Conv2dUpdate& op, MatrixView partials, int64_t first, Scratch& scratch) {
  const int64_t depth = op.weights.rows;
  const int64_t stride = op.weights.stride();
  const auto step = [&](ParameterState state, int64_t offset_in_state, int64_t column,
                        int64_t count) HWY_ATTR {
    float* sums = scratch.sums.resize(count);
    sum_terms(
        count,
        [&](int64_t offset, int64_t, const auto& add) HWY_ATTR {
          for (int64_t partition = 0; partition < partials.rows; ++partition)
            add(partials.row(partition) + column + offset, 1);
        },
        sums);
    update_parameters(op.optimiser, state, offset_in_state, count, sums);
  };
  step(op.bias, first, partials.columns - stride + first, kRowAlignment);
  if (op.is_state_transposed) {
    step(op.state, first * depth, first * depth,
         std::min<int64_t>(kRowAlignment, op.weights.columns - first) * depth);
    return copy_transposed_weights(op, first);
  }
  // A contiguous range of the state, of the same size as those filters.
  step(op.state, first * depth, first * depth, kRowAlignment * depth);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(convolve);
HWY_EXPORT(convolve_backward);
HWY_EXPORT(scatter_backward);
HWY_EXPORT(sum_gradient);
HWY_EXPORT(update_filters);

void CpuBackend::run(const Conv2dForward& op) {
  for_ranges(op.x.rows, 1, [&](int64_t begin, int64_t end, int worker) {
    HWY_DYNAMIC_DISPATCH(convolve)(op, begin, end, scratch_[worker]);
  });
}

void CpuBackend::run(const Conv2dBackward& op) {
  for_ranges(op.x.rows, 1, [&](int64_t begin, int64_t end, int worker) {
    if (op.transposed_weights.data != nullptr) {
      HWY_DYNAMIC_DISPATCH(scatter_backward)(op, begin, end, scratch_[worker]);
    } else {
      HWY_DYNAMIC_DISPATCH(convolve_backward)(op, begin, end, scratch_[worker]);
    }
  });
}

// Order: the batch is split into partitions whose number is independent of the thread count, and
// their sums are added in order.
void CpuBackend::run(const Conv2dUpdate& op) {
  constexpr int64_t kMaxPartitions = 16;
  constexpr int64_t kMinPartitionImages = 2;
  const int stride = op.weights.stride();
  MatrixView partials{nullptr, std::min(kMaxPartitions, ceil_div(op.x.rows, kMinPartitionImages)),
                      static_cast<int>(op.weights.rows + 1) * stride};
  partials.data = partial_sums_.resize(partials.rows * partials.stride());
  pool_.run(partials.rows, [&](int64_t partition, int worker) {
    HWY_DYNAMIC_DISPATCH(sum_gradient)
    (op, get_partition_start(op.x.rows, partials.rows, partition),
     get_partition_start(op.x.rows, partials.rows, partition + 1), partials.row(partition),
     partials.row(partition) + partials.columns - stride, scratch_[worker]);
  });
  pool_.run(stride / kRowAlignment, [&](int64_t group, int worker) {
    HWY_DYNAMIC_DISPATCH(update_filters)(op, partials, group * kRowAlignment, scratch_[worker]);
  });
}

}  // namespace nnsim::cpu
#endif
