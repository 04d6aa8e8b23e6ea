// ISA-L, zlib, zstd, liblzma and iconv behind one interface.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nnsim {

enum class Compression { kNone, kGzip, kZstd, kXz };

// Returns the file extension with its dot, or an empty string for kNone.
std::string_view get_extension(Compression compression);

class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Converts as much as fits, and advances `input` and `output` past it. is_last means that no
  // bytes follow `input`. Returns true once all output has been produced. Throws ParseError.
  virtual bool convert(std::string_view& input, std::span<char>& output, bool is_last) = 0;
};

// The decompressor reads all members of concatenated files, and verifies their checksums.
std::unique_ptr<Codec> make_decompressor(Compression compression);
// The compressor uses a fast level, so that it keeps up with inference.
std::unique_ptr<Codec> make_compressor(Compression compression);
// Throws UsageError if iconv does not know an encoding.
std::unique_ptr<Codec> make_transcoder(const std::string& from, const std::string& to = "UTF-8");

// Returns the whole of `input`, converted by a new `codec`. Throws ParseError.
std::string convert_all(Codec& codec, std::string_view input);

}  // namespace nnsim
