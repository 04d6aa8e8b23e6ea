// The decoders of PNG and JPEG. Their libraries are loaded on first use.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/image_shape.h"
#include "data/parse_error.h"

namespace nnsim {

// All functions throw ParseError for a bad file, and std::bad_alloc if memory runs out.
class ImageDecoder {
 public:
  ImageDecoder() = default;
  ImageDecoder(const ImageDecoder&) = delete;
  ImageDecoder& operator=(const ImageDecoder&) = delete;
  virtual ~ImageDecoder() = default;

  // Writes shape.size() bytes. It may be called only once.
  virtual void decode(uint8_t* pixels) = 0;

  ImageShape shape;  // the channels are grey, RGB or RGBA
  bool is_grey = false;
  std::string_view exif;  // from its TIFF header, or empty
};

// These read only the header. `bytes` must outlive the decoder.
std::unique_ptr<ImageDecoder> create_png_decoder(std::string_view bytes);
std::unique_ptr<ImageDecoder> create_jpeg_decoder(std::string_view bytes);

constexpr std::string_view kExifMagic("Exif\0\0", 6);

inline ParseError make_image_error(const std::string& cause) {
  return {"the image " + cause, "Copy it again from its source, or remove it."};
}

inline const uint8_t* as_unsigned(const char* bytes) {
  return reinterpret_cast<const uint8_t*>(bytes);
}

}  // namespace nnsim
