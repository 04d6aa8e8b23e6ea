#include "data/bytes/codec.h"

#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "data/parse_error.h"

namespace nnsim {
namespace {

[[noreturn]] void throw_corrupt(const std::string& detail) {
  throw ParseError{"the compressed data is corrupt, at an unknown offset (" + detail + ")",
                   "Copy the file again from its source.", false};
}

// Runs `call` on a stream of ISA-L, zlib or liblzma, which have the same four buffer members.
template <class Stream, class Call>
auto run_stream(Stream& stream, std::string_view& input, std::span<char>& output,
                const Call& call) {
  constexpr size_t kMaxBytes = 1 << 30;
  const size_t input_bytes = std::min(input.size(), kMaxBytes);
  const size_t output_bytes = std::min(output.size(), kMaxBytes);
  stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(input.data()));
  stream.avail_in = input_bytes;
  stream.next_out = reinterpret_cast<uint8_t*>(output.data());
  stream.avail_out = output_bytes;
  const auto status = call();
  input.remove_prefix(input_bytes - stream.avail_in);
  output = output.subspan(output_bytes - stream.avail_out);
  return status;
}

constexpr int kGzipWindowBits = 16 + MAX_WBITS;

// ISA-L inflates over twice as fast as zlib.
class GzipDecompressor final : public Codec {
 public:
  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    if (state_ == kBetweenMembers) {
      // Tapes and some transfers pad a file with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return is_last;
      isal_inflate_init(&stream_);
      isal_gzip_header_init(&header_);
      stream_.crc_flag = ISAL_GZIP_NO_HDR_VER;
      state_ = kInHeader;
    }
    const int status = run_stream(stream_, input, output, [&] {
      // isal_inflate can parse the header too, but not one that is split between two calls.
      const int code =
          state_ == kInHeader ? isal_read_gzip_header(&stream_, &header_) : isal_inflate(&stream_);
      // Throw before run_stream reads the byte counts, which an error leaves invalid.
      if (code < 0)
        throw_corrupt(code == ISAL_INCORRECT_CHECKSUM ? "a wrong checksum" : "invalid gzip");
      return code;
    });
    if (status == ISAL_END_INPUT) return false;
    state_ = stream_.block_state == ISAL_BLOCK_FINISH ? kBetweenMembers : kInData;
    return state_ == kBetweenMembers && is_last && input.empty();
  }

 private:
  inflate_state stream_{};
  isal_gzip_header header_{};
  enum { kBetweenMembers, kInHeader, kInData } state_ = kBetweenMembers;
};

// zlib's output, unlike ISA-L's, does not depend on how the input is split between calls.
class GzipCompressor final : public Codec {
 public:
  GzipCompressor() {
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    const int flush = is_last ? Z_FINISH : Z_NO_FLUSH;
    return run_stream(stream_, input, output, [&] { return deflate(&stream_, flush); }) ==
           Z_STREAM_END;
  }

 private:
  z_stream stream_{};
};

class XzCodec final : public Codec {
 public:
  explicit XzCodec(bool compresses) {
    const lzma_ret status = compresses
                                ? lzma_easy_encoder(&stream_, 0, LZMA_CHECK_CRC64)
                                : lzma_stream_decoder(&stream_, UINT64_MAX, LZMA_CONCATENATED);
    if (status != LZMA_OK) throw std::bad_alloc();
  }
  ~XzCodec() override { lzma_end(&stream_); }

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    const lzma_action action = is_last ? LZMA_FINISH : LZMA_RUN;
    const lzma_ret status =
        run_stream(stream_, input, output, [&] { return lzma_code(&stream_, action); });
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR) {
      throw_corrupt("xz error " + std::to_string(status));
    }
    return status == LZMA_STREAM_END;
  }

 private:
  lzma_stream stream_{};
};

// Returns the status of `call`, which is 0 at the end of a frame.
template <class Call>
size_t run_zstd(std::string_view& input, std::span<char>& output, const Call& call) {
  ZSTD_inBuffer from{input.data(), input.size(), 0};
  ZSTD_outBuffer to{output.data(), output.size(), 0};
  const size_t status = call(&to, &from);
  if (ZSTD_isError(status) != 0) throw_corrupt(ZSTD_getErrorName(status));
  input.remove_prefix(from.pos);
  output = output.subspan(to.pos);
  return status;
}

class ZstdDecompressor final : public Codec {
 public:
  ZstdDecompressor() : context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 31);  // for files made with --long=31
  }
  ~ZstdDecompressor() override { ZSTD_freeDCtx(context_); }

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    if (!is_between_frames_ || !input.empty()) {
      is_between_frames_ =
          0 == run_zstd(input, output, [&](ZSTD_outBuffer* to, ZSTD_inBuffer* from) {
            return ZSTD_decompressStream(context_, to, from);
          });
    }
    return is_between_frames_ && is_last && input.empty();
  }

 private:
  ZSTD_DCtx* context_;
  bool is_between_frames_ = false;
};

class ZstdCompressor final : public Codec {
 public:
  ZstdCompressor() : context_(ZSTD_createCCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_, ZSTD_c_checksumFlag, 1);
  }
  ~ZstdCompressor() override { ZSTD_freeCCtx(context_); }

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    const size_t pending_bytes =
        run_zstd(input, output, [&](ZSTD_outBuffer* to, ZSTD_inBuffer* from) {
          return ZSTD_compressStream2(context_, to, from, is_last ? ZSTD_e_end : ZSTD_e_continue);
        });
    return is_last && pending_bytes == 0;
  }

 private:
  ZSTD_CCtx* context_;
};

class Transcoder final : public Codec {
 public:
  Transcoder(const std::string& encoding, const std::string& target)
      : encoding_(encoding), converter_(iconv_open(target.c_str(), encoding.c_str())) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) {
      throw UsageError("--encoding: '" + encoding + "' is not a known encoding",
                       "Use a name that `iconv --list` prints, such as UTF-16, CP1252 or GBK.");
    }
  }
  ~Transcoder() override { iconv_close(converter_); }

  bool convert(std::string_view& input, std::span<char>& output, bool is_last) override {
    char* from = const_cast<char*>(input.data());
    char* to = output.data();
    size_t input_bytes = input.size();
    size_t output_bytes = output.size();
    // With a null input, iconv writes any character or shift sequence that it has buffered.
    const bool is_flushing = input.empty() && is_last;
    if (input.empty() && !is_last) return false;
    const bool has_failed = iconv(converter_, is_flushing ? nullptr : &from, &input_bytes, &to,
                                  &output_bytes) == SIZE_MAX;
    // Throw only after the valid text has been returned, so that the error has the right line.
    if (has_failed && errno == EILSEQ && to == output.data()) {
      throw ParseError{"the text is not " + encoding_,
                       "Specify the file's encoding with --encoding."};
    }
    input = {from, input_bytes};
    output = {to, output_bytes};
    return is_flushing && !has_failed;
  }

 private:
  std::string encoding_;
  iconv_t converter_;
};

}  // namespace

std::string_view get_extension(Compression compression) {
  constexpr std::string_view kExtensions[] = {"", ".gz", ".zst", ".xz"};
  return kExtensions[std::to_underlying(compression)];
}

std::unique_ptr<Codec> make_decompressor(Compression compression) {
  if (compression == Compression::kGzip) return std::make_unique<GzipDecompressor>();
  if (compression == Compression::kZstd) return std::make_unique<ZstdDecompressor>();
  return std::make_unique<XzCodec>(false);
}

std::unique_ptr<Codec> make_compressor(Compression compression) {
  if (compression == Compression::kGzip) return std::make_unique<GzipCompressor>();
  if (compression == Compression::kZstd) return std::make_unique<ZstdCompressor>();
  return std::make_unique<XzCodec>(true);
}

std::unique_ptr<Codec> make_transcoder(const std::string& from, const std::string& to) {
  return std::make_unique<Transcoder>(from, to);
}

std::string convert_all(Codec& codec, std::string_view input) {
  std::string converted;
  char buffer[64 << 10];
  for (bool is_finished = false; !is_finished;) {
    std::span<char> output = buffer;
    const size_t input_bytes = input.size();
    is_finished = codec.convert(input, output, true);
    if (!is_finished && output.data() == buffer && input.size() == input_bytes)
      throw make_truncation_error();
    converted.append(buffer, output.data());
  }
  return converted;
}

}  // namespace nnsim
