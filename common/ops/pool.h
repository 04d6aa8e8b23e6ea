// Max-pooling of images.
#pragma once

#include "common/base/image_shape.h"
#include "common/ops/activation.h"

namespace nnsim {

// Non-overlapping square windows. Incomplete windows at the edges are ignored.
struct Pool2dShape {
  ImageShape input;
  int kernel_size;

  NN_HD ImageShape get_output_shape() const {
    return {input.height / kernel_size, input.width / kernel_size, input.channels};
  }
  // The input offset of a pixel of window (y, x). Its pixels are numbered in row-major order.
  NN_HD int get_input_offset(int y, int x, int pixel) const {
    return ((y * kernel_size + pixel / kernel_size) * input.width + x * kernel_size +
            pixel % kernel_size) *
           input.channels;
  }
};

struct PoolForward {
  MatrixView x;
  Pool2dShape shape;
  MatrixView out;
};

// Routes each window's gradient to the first of its maximal pixels. The channels are padded.
struct PoolBackward {
  MatrixView x;
  Activation x_activation;
  Pool2dShape shape;
  MatrixView out;
  MatrixView gradient;
  MatrixView grad_input;
};

}  // namespace nnsim
