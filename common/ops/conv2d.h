// A 2-D convolution with stride 1: a linear layer applied to every patch of each image. x and out
// have one row for each image, and weights has one row for each value of a patch.
#pragma once

#include "common/base/image_shape.h"
#include "common/ops/linear.h"

namespace nnsim {

// The input's shape, the side of the square patch that each output reads, and the zero padding.
struct Conv2dShape {
  ImageShape input;
  int kernel_size = 1;
  int padding = 0;

  // The number of values in a patch, which are in HWC order.
  NN_HD int get_patch_size() const { return kernel_size * kernel_size * input.channels; }
  NN_HD ImageShape get_output_shape(int filter_count) const {
    const int shrinkage = kernel_size - 1 - 2 * padding;
    return {input.height - shrinkage, input.width - shrinkage, pad_columns(filter_count)};
  }
  // The shape of the transposed convolution, from the output's gradient to the input's.
  NN_HD Conv2dShape get_transposed(int filter_count) const {
    return {get_output_shape(filter_count), kernel_size, kernel_size - 1 - padding};
  }
};

struct Conv2dForward : LinearForward {
  Conv2dShape shape;
};

struct Conv2dBackward : LinearBackward {
  Conv2dShape shape;
};

struct Conv2dUpdate : LinearUpdate {
  Conv2dShape shape;
};

}  // namespace nnsim
