// Converts an image to the size and channel count that a model reads.
#pragma once

#include <cstdint>

#include "common/base/image_shape.h"

namespace nnsim {

inline bool is_grey_or_rgb(ImageShape shape) { return shape.channels == 1 || shape.channels == 3; }

// Stretches the image to the shape `to`, which has 1 or 3 channels, and may overwrite `pixels`. A
// second or fourth channel is alpha, and is composited over white.
void resize_image(uint8_t* pixels, ImageShape from, ImageShape to, uint8_t* out);

// Rotates and mirrors `pixels` for an EXIF orientation from 1 to 8. `upright` is the result's
// shape.
void apply_orientation(uint8_t* pixels, ImageShape upright, int orientation);

// Returns `shape` with its width and height swapped, if the EXIF orientation transposes the image.
inline ImageShape get_oriented_shape(ImageShape shape, int orientation) {
  return orientation >= 5 ? ImageShape{shape.width, shape.height, shape.channels} : shape;
}

}  // namespace nnsim
