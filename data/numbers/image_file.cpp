#include "data/numbers/image_file.h"

#include <fmt/format.h>
#include <libexif/exif-data.h>

#include <memory>

#include "data/shared_library.h"

namespace nnsim {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";
constexpr uint64_t kMaxPixels = 1 << 26;
constexpr uint64_t kMaxSide = 65535;

void validate_image_size(uint64_t width, uint64_t height) {
  if (width * height <= kMaxPixels && std::max(width, height) <= kMaxSide) return;
  throw ParseError{
      fmt::format("the image has {}x{} pixels, above the limit of {} in all or {} on a side", width,
                  height, kMaxPixels, kMaxSide),
      "Scale it down."};
}

struct Libexif : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(exif_content_get_entry);
  NN_IMPORT(exif_data_get_byte_order);
  NN_IMPORT(exif_data_load_data);
  NN_IMPORT(exif_data_new);
  NN_IMPORT(exif_data_unref);
  NN_IMPORT(exif_data_unset_option);
  NN_IMPORT(exif_get_short);
};

int read_exif_orientation(std::string_view tiff) {
  if (tiff.empty()) return 1;
  static const Libexif library("libexif.so.12", "libexif12");
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(library.exif_data_new(),
                                                            library.exif_data_unref);
  if (!exif) throw std::bad_alloc();
  // With this option, libexif would synthesise missing entries.
  library.exif_data_unset_option(exif.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  const std::string bytes = std::string(kExifMagic).append(tiff);
  library.exif_data_load_data(exif.get(), as_unsigned(bytes.data()), bytes.size());
  const ExifEntry* entry =
      library.exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation =
      library.exif_get_short(entry->data, library.exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace

bool starts_as_image(std::string_view bytes) {
  return bytes.starts_with(kPngMagic) || bytes.starts_with(kJpegMagic);
}

ImageFile::ImageFile(std::string_view bytes) {
  if (!starts_as_image(bytes)) {
    throw ParseError{bytes.empty() ? "the file is empty" : "the file is neither PNG nor JPEG",
                     "Save it as one of the two, or remove it."};
  }
  decoder_ = bytes.starts_with(kPngMagic) ? create_png_decoder(bytes) : create_jpeg_decoder(bytes);
  validate_image_size(decoder_->shape.width, decoder_->shape.height);
  orientation_ = read_exif_orientation(decoder_->exif);
}

ImageShape ImageFile::get_shape() const {
  const ImageShape stored = decoder_->shape;
  return get_oriented_shape({stored.height, stored.width, decoder_->is_grey ? 1 : 3}, orientation_);
}

void ImageFile::decode(ImageShape shape, uint8_t* out) && {
  const auto pixels = std::make_unique_for_overwrite<uint8_t[]>(decoder_->shape.size());
  decoder_->decode(pixels.get());
  resize_image(pixels.get(), decoder_->shape, get_oriented_shape(shape, orientation_), out);
  apply_orientation(out, shape, orientation_);
}

}  // namespace nnsim
