#include <cstdio>  // jpeglib.h needs FILE, and does not include it

#include <jpeglib.h>

#include <jerror.h>

#include <vector>

#include "data/numbers/image_decoder.h"
#include "data/shared_library.h"

namespace nnsim {
namespace {

struct Libjpeg : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(jpeg_CreateDecompress);
  NN_IMPORT(jpeg_destroy_decompress);
  NN_IMPORT(jpeg_mem_src);
  NN_IMPORT(jpeg_read_header);
  NN_IMPORT(jpeg_read_scanlines);
  NN_IMPORT(jpeg_save_markers);
  NN_IMPORT(jpeg_start_decompress);
  NN_IMPORT(jpeg_std_error);
};

const Libjpeg& get_libjpeg() {
  static const Libjpeg library = JPEG_LIB_VERSION < 80 ? Libjpeg("libjpeg.so.62", "libjpeg62-turbo")
                                                       : Libjpeg("libjpeg.so.8", "libjpeg-turbo8");
  return library;
}

// libjpeg requires that this does not return. The x86-64 ABI lets an exception pass through C.
[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  if (state->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  if (state->err->msg_code == JWRN_JPEG_EOF) throw make_image_error("is truncated");
  char message[JMSG_LENGTH_MAX];
  state->err->format_message(state, message);
  throw make_image_error(std::string("cannot be decoded: ") + message);
}

// After these warnings, libjpeg would fill the missing pixels with grey.
void handle_jpeg_message(j_common_ptr state, int /*level*/) {
  const int code = state->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC)
    throw_jpeg_error(state);
}

// Each scan of a progressive file is a pass over the image, however few bytes it has.
void limit_jpeg_scans(j_common_ptr state) {
  constexpr int kMaxScanCount = 500;
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMaxScanCount)
    throw make_image_error("has more than " + std::to_string(kMaxScanCount) + " scans");
}

class JpegDecoder final : public ImageDecoder {
 public:
  JpegDecoder() {
    state_.err = jpeg_.jpeg_std_error(&errors_);
    errors_.error_exit = throw_jpeg_error;
    errors_.emit_message = handle_jpeg_message;
  }
  ~JpegDecoder() override { jpeg_.jpeg_destroy_decompress(&state_); }

  void read_header(std::string_view bytes) {
    jpeg_.jpeg_CreateDecompress(&state_, JPEG_LIB_VERSION, sizeof state_);
    state_.progress = &progress_;
    jpeg_.jpeg_mem_src(&state_, as_unsigned(bytes.data()), bytes.size());
    jpeg_.jpeg_save_markers(&state_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_.jpeg_read_header(&state_, TRUE);
    for (auto* marker = state_.marker_list; marker != nullptr && exif.empty();
         marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifMagic)) exif = data.substr(kExifMagic.size());
    }
    if (state_.out_color_space == JCS_UNKNOWN)
      throw make_image_error("has unknown colour channels");
    is_grey = state_.out_color_space == JCS_GRAYSCALE;
    shape = {static_cast<int>(state_.image_height), static_cast<int>(state_.image_width),
             is_grey ? 1 : 3};
  }

  void decode(uint8_t* pixels) override {
    jpeg_.jpeg_start_decompress(&state_);
    std::vector<uint8_t> cmyk(state_.out_color_space == JCS_CMYK ? size_t{4} * shape.width : 0);
    for (int y = 0; y < shape.height; ++y, pixels += ptrdiff_t{shape.width} * shape.channels) {
      uint8_t* row = cmyk.empty() ? pixels : cmyk.data();
      jpeg_.jpeg_read_scanlines(&state_, &row, 1);
      // Adobe's programs set the convention that the inks are stored inverted.
      for (size_t i = 0; i < cmyk.size() / 4 * 3; ++i)
        pixels[i] = (cmyk[i / 3 * 4 + i % 3] * cmyk[i / 3 * 4 + 3] + 127) / 255;
    }
  }

 private:
  const Libjpeg& jpeg_ = get_libjpeg();
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{limit_jpeg_scans};
  jpeg_decompress_struct state_{};
};

}  // namespace

std::unique_ptr<ImageDecoder> create_jpeg_decoder(std::string_view bytes) {
  auto decoder = std::make_unique<JpegDecoder>();
  decoder->read_header(bytes);
  return decoder;
}

}  // namespace nnsim
