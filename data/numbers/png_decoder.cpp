#include <isa-l/crc.h>
#include <spng.h>

#include "data/numbers/big_endian.h"
#include "data/numbers/image_decoder.h"
#include "data/shared_library.h"

namespace nnsim {
namespace {

struct Libspng : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(spng_ctx_free);
  NN_IMPORT(spng_ctx_new);
  NN_IMPORT(spng_decode_image);
  NN_IMPORT(spng_get_ihdr);
  NN_IMPORT(spng_set_crc_action);
  NN_IMPORT(spng_set_png_buffer);
  NN_IMPORT(spng_strerror);
};

const Libspng& get_libspng() {
  static const Libspng library("libspng.so.0", "libspng0");
  return library;
}

class PngDecoder final : public ImageDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) {
    if (!context_) throw std::bad_alloc();
    select_chunks(bytes);
    check_status(spng_.spng_set_crc_action(context_.get(), SPNG_CRC_USE, SPNG_CRC_USE));
    check_status(spng_.spng_set_png_buffer(context_.get(), chunks_.data(), chunks_.size()));
    spng_ihdr header{};
    check_status(spng_.spng_get_ihdr(context_.get(), &header));
    constexpr int kColourBit = 2;
    constexpr int kAlphaBit = 4;
    is_grey = (header.color_type & kColourBit) == 0;
    has_alpha_ |= (header.color_type & kAlphaBit) != 0;
    shape = {static_cast<int>(header.height), static_cast<int>(header.width),
             has_alpha_                         ? 4
             : is_grey && header.bit_depth <= 8 ? 1
                                                : 3};
  }

  void decode(uint8_t* pixels) override {
    const int format = has_alpha_            ? SPNG_FMT_RGBA8
                       : shape.channels == 3 ? SPNG_FMT_RGB8
                                             : SPNG_FMT_G8;
    check_status(spng_.spng_decode_image(context_.get(), pixels, shape.size(), format,
                                         has_alpha_ ? SPNG_DECODE_TRNS : 0));
  }

 private:
  void check_status(int status) const {
    if (status == SPNG_EMEM) throw std::bad_alloc();
    if (status != SPNG_OK) {
      throw make_image_error(std::string("is corrupt, and cannot be decoded: ") +
                             spng_.spng_strerror(status));
    }
  }

  // Keeps only the chunks that determine the pixels, because libspng would decompress text and
  // colour profiles of any size. It also reads an eXIf chunk only after the pixels that precede it.
  void select_chunks(std::string_view bytes) {
    constexpr size_t kSignatureBytes = 8;
    constexpr size_t kFrameBytes = 12;  // length, type and CRC
    chunks_.reserve(bytes.size());
    chunks_ = bytes.substr(0, kSignatureBytes);
    for (size_t offset = kSignatureBytes; offset + kFrameBytes <= bytes.size();) {
      const size_t size = read_big_endian<uint32_t>(&bytes[offset]);
      if (offset + kFrameBytes + size > bytes.size()) break;
      const std::string_view type = bytes.substr(offset + 4, 4);
      const std::string_view data = bytes.substr(offset + 8, size);
      const bool is_critical = (type[0] & ' ') == 0;
      if (is_critical || type == "tRNS") chunks_ += bytes.substr(offset, kFrameBytes + size);
      if (type == "IEND") return;
      if (type == "eXIf") exif = data;
      has_alpha_ |= type == "tRNS";
      if (is_critical && crc32_gzip_refl(0, as_unsigned(type.data()), size + 4) !=
                             read_big_endian<uint32_t>(data.end()))
        throw make_image_error("is corrupt: a checksum is wrong");
      offset += kFrameBytes + size;
    }
    throw make_image_error("is truncated");
  }

  const Libspng& spng_ = get_libspng();
  std::string chunks_;
  bool has_alpha_ = false;
  std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> context_{spng_.spng_ctx_new(0),
                                                          spng_.spng_ctx_free};
};

}  // namespace

std::unique_ptr<ImageDecoder> create_png_decoder(std::string_view bytes) {
  return std::make_unique<PngDecoder>(bytes);
}

}  // namespace nnsim
