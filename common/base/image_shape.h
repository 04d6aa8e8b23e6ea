#pragma once

#include "common/base/matrix.h"

namespace nnsim {

// The HWC layout of an image in one matrix row. A convolution's output has a channel for each
// filter, padded to kRowAlignment.
struct ImageShape {
  int height = 1;
  int width = 1;
  int channels = 0;

  NN_HD int get_pixel_count() const { return height * width; }
  NN_HD int size() const { return get_pixel_count() * channels; }
  bool operator==(const ImageShape&) const = default;
};

}  // namespace nnsim
