// Buffered reading of a file or pipe, with decompression and conversion to UTF-8.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "common/base/checksum.h"
#include "data/bytes/codec.h"
#include "data/parse_error.h"

namespace nnsim {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Blocks until it has read at least one byte, and returns 0 at the end. Throws ParseError.
  virtual size_t read(std::span<char> buffer) = 0;
  // True if more bytes, or the end of the input, are available within timeout_ms.
  virtual bool poll(int timeout_ms) = 0;
};

class FileSource;

struct StreamOptions {
  std::stop_token stop_token = {};  // makes a read that is waiting for a pipe throw Error
  Checksum* checksum = nullptr;     // receives the file's bytes as they are stored
};

// Corrupt data, or a file that changed while it was read, ends the stream: the valid bytes stay
// readable, and get_error() returns the cause. Views of the buffer are valid until the next read,
// and kPaddingBytes after them can be read.
class InputStream {
 public:
  // The path "-" is standard input. The stream is decompressed if it starts with a known magic
  // number, and is then converted from `encoding` unless that is empty.
  InputStream(const std::string& path, const std::string& encoding, StreamOptions options = {});

  // Passes the buffered bytes, and all later ones, through `codec`.
  void push_codec(std::unique_ptr<Codec> codec);

  // Appends one block to the buffer. Returns false at the end of the stream.
  bool read_block();
  bool poll(int timeout_ms) { return has_ended_ || source_->poll(timeout_ms); }
  // Reads until the buffer has min_bytes or the stream ends, and then up to max_bytes for as long
  // as input is available within timeout_ms. Returns the whole buffer.
  std::string_view peek(size_t min_bytes = 0, size_t max_bytes = 0, int timeout_ms = 0);
  // Like peek(size_bytes), but does not wait for more than the first line of a pipe.
  std::string_view peek_available(size_t size_bytes);
  // Returns the rest of the stream, or a prefix longer than max_bytes. Throws ParseError.
  std::string_view peek_all(size_t max_bytes);
  void skip(size_t size_bytes) { offset_ += size_bytes; }
  // Moves the first size_bytes of the buffer into `out`, which gets kPaddingBytes of capacity too.
  void take(size_t size_bytes, std::string& out);

  bool has_ended() const { return has_ended_; }
  const std::optional<ParseError>& get_error() const { return error_; }

  const std::string& get_name() const;
  // Returns how many bytes have been read from the file, before decompression, since the last call.
  int64_t take_progress_bytes();

  // Returns the file offset of the first unread byte if the rest of the stream can be read with
  // read_at: the file is regular, is not decoded, and has more than the buffered bytes.
  std::optional<int64_t> get_unread_offset() const;
  // Returns the size that the file had when it was opened.
  int64_t get_file_size() const;
  // Replaces `out` by a range of the file, and is thread-safe. Returns false if the file is
  // shorter.
  bool read_at(int64_t offset, int64_t size_bytes, std::string& out) const;
  // Adds a range from read_at to StreamOptions::checksum. Ranges must be added in order.
  void add_to_checksum(int64_t offset, std::string_view bytes);
  // True if the file is regular, and its size or modification time has changed since it was opened.
  bool is_file_modified() const;

 private:
  InputStream() = default;

  std::unique_ptr<ByteSource> source_;
  FileSource* file_ = nullptr;  // the innermost source, which source_ owns
  std::string buffer_;
  size_t offset_ = 0;  // of the first unread byte in buffer_
  bool has_ended_ = false;
  std::optional<ParseError> error_;
};

// Returns the compression that the first bytes of a regular file show.
Compression detect_file_compression(const std::string& path);

// Returns the name that messages use for `path`.
std::string get_display_name(const std::string& path);

}  // namespace nnsim
