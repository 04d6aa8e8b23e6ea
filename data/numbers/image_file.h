// A PNG or JPEG file in memory.
#pragma once

#include <string_view>

#include "data/numbers/image_decoder.h"
#include "data/numbers/pixels.h"

namespace nnsim {

bool starts_as_image(std::string_view bytes);

// The constructor and decode() throw ParseError.
class ImageFile {
 public:
  // Reads the header without decoding the pixels. `bytes` must outlive this object.
  explicit ImageFile(std::string_view bytes);

  // Returns the shape after the EXIF orientation is applied, without an alpha channel.
  ImageShape get_shape() const;
  void decode(ImageShape shape, uint8_t* out) &&;

 private:
  std::unique_ptr<ImageDecoder> decoder_;
  int orientation_ = 1;
};

}  // namespace nnsim
