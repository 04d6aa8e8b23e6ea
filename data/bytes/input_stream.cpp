#include "data/bytes/input_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/base/file_descriptor.h"
#include "common/base/memory.h"

namespace nnsim {

class FileSource final : public ByteSource {
 public:
  // With O_NONBLOCK, opening a FIFO does not wait for a writer. read() does, and can be stopped.
  FileSource(const std::string& path, StreamOptions options)
      : name_(get_display_name(path)),
        file_(path == "-" ? dup(STDIN_FILENO)
                          : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
        options_(std::move(options)) {
    if (!file_ || fstat(file_.get(), &status_) != 0)
      throw_errno(name_, "open", "Check the path and its permissions.");
    // Standard input may be positioned anywhere in its file.
    is_seekable_ = S_ISREG(status_.st_mode) && path != "-";
    // A pipe's default capacity of 64 KiB would make chunks too small.
    if (S_ISFIFO(status_.st_mode)) fcntl(file_.get(), F_SETPIPE_SZ, 1 << 20);
  }

  size_t read(std::span<char> buffer) override {
    constexpr int kStopCheckIntervalMs = 50;
    while (true) {
      if (options_.stop_token.stop_requested())
        throw Error("reading " + name_ + " was stopped", "");
      if (!poll(kStopCheckIntervalMs)) continue;
      const ssize_t size = ::read(file_.get(), buffer.data(), buffer.size());
      if (size == 0 && is_modified()) throw make_modification_error();
      if (size >= 0) {
        add_to_checksum(read_bytes_, {buffer.data(), static_cast<size_t>(size)});
        read_bytes_ += size;
        return size;
      }
      if (errno != EAGAIN && errno != EINTR) throw_read_error();
    }
  }

  bool poll(int timeout_ms) override {
    pollfd request{file_.get(), POLLIN, 0};
    return S_ISREG(status_.st_mode) || ::poll(&request, 1, timeout_ms) > 0;
  }

  bool read_at(int64_t offset, std::span<char> buffer) const {
    while (!buffer.empty()) {
      const ssize_t size = pread(file_.get(), buffer.data(), buffer.size(), offset);
      if (size == 0) return false;
      if (size < 0 && errno == EINTR) continue;
      if (size < 0) throw_read_error();
      buffer = buffer.subspan(size);
      offset += size;
    }
    return true;
  }

  // Skips the bytes that have been added before.
  void add_to_checksum(int64_t offset, std::string_view bytes) {
    if (options_.checksum == nullptr || offset + std::ssize(bytes) <= hashed_bytes_ ||
        offset > hashed_bytes_)
      return;
    options_.checksum->add(std::as_bytes(std::span(bytes.substr(hashed_bytes_ - offset))));
    hashed_bytes_ = offset + std::ssize(bytes);
  }

  bool is_modified() const {
    struct stat status{};
    return S_ISREG(status_.st_mode) && fstat(file_.get(), &status) == 0 &&
           (status.st_size != status_.st_size || status.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
            status.st_mtim.tv_nsec != status_.st_mtim.tv_nsec);
  }

  const std::string& get_name() const { return name_; }
  int64_t get_read_bytes() const { return read_bytes_; }
  // Returns 0 unless read_at can be used.
  int64_t get_size_bytes() const { return is_seekable_ ? status_.st_size : 0; }
  int64_t take_progress_bytes() {
    return read_bytes_ - std::exchange(reported_bytes_, read_bytes_);
  }

 private:
  [[noreturn]] void throw_read_error() const {
    throw_errno(name_, "read", "Specify a readable file.");
  }

  std::string name_;
  FileDescriptor file_;
  StreamOptions options_;
  struct stat status_{};
  bool is_seekable_ = false;
  int64_t read_bytes_ = 0;
  int64_t hashed_bytes_ = 0;
  int64_t reported_bytes_ = 0;
};

namespace {

using namespace std::string_view_literals;

class DecodedSource final : public ByteSource {
 public:
  DecodedSource(InputStream input, std::unique_ptr<Codec> codec)
      : input_(std::move(input)), codec_(std::move(codec)), needs_input_(input_.peek().empty()) {}

  size_t read(std::span<char> buffer) override {
    std::span<char> output = buffer;
    while (output.size() == buffer.size() && !is_finished_) {
      if (needs_input_ && !input_.read_block() && input_.get_error())
        throw ParseError(*input_.get_error());
      std::string_view input = input_.peek();
      const size_t input_bytes = input.size();
      const bool is_last = input_.has_ended() && !input_.get_error();
      is_finished_ = codec_->convert(input, output, is_last);
      input_.skip(input_bytes - input.size());
      const bool is_stalled = output.size() == buffer.size() && input.size() == input_bytes;
      if (is_stalled && is_last && !is_finished_) throw make_truncation_error();
      // A codec that has filled the output may have more pending, even without new input.
      needs_input_ = is_stalled || (input.empty() && !output.empty());
    }
    return buffer.size() - output.size();
  }

  bool poll(int timeout_ms) override { return !needs_input_ || input_.poll(timeout_ms); }

 private:
  InputStream input_;
  std::unique_ptr<Codec> codec_;
  bool needs_input_;
  bool is_finished_ = false;
};

void resize_uninitialised(std::string& bytes, size_t size_bytes) {
  bytes.resize_and_overwrite(size_bytes, [](char*, size_t size) { return size; });
}

constexpr std::pair<std::string_view, Compression> kMagicNumbers[] = {
    {"\x1F\x8B", Compression::kGzip},
    {"\x28\xB5\x2F\xFD", Compression::kZstd},
    {"\x50\x2A\x4D\x18", Compression::kZstd},  // the skippable frame that pzstd writes first
    {"\xFD\x37\x7A\x58\x5A\0"sv, Compression::kXz}};

// Returns nothing if `bytes` are too few to tell.
std::optional<Compression> detect_compression(std::string_view bytes) {
  for (const auto& [magic, compression] : kMagicNumbers) {
    if (bytes.starts_with(magic)) return compression;
    if (magic.starts_with(bytes)) return {};
  }
  return Compression::kNone;
}

}  // namespace

Compression detect_file_compression(const std::string& path) {
  char bytes[16];
  return detect_compression({bytes, FileSource(path, {}).read(bytes)}).value_or(Compression::kNone);
}

std::string get_display_name(const std::string& path) {
  return path == "-" ? "standard input" : path;
}

InputStream::InputStream(const std::string& path, const std::string& encoding,
                         StreamOptions options)
    : source_(std::make_unique<FileSource>(path, std::move(options))),
      file_(static_cast<FileSource*>(source_.get())) {
  while (!detect_compression(peek()) && read_block()) {
  }
  const Compression compression = detect_compression(peek()).value_or(Compression::kNone);
  if (compression != Compression::kNone) push_codec(make_decompressor(compression));
  if (!encoding.empty()) push_codec(make_transcoder(encoding));
}

void InputStream::push_codec(std::unique_ptr<Codec> codec) {
  InputStream decoded;
  decoded.file_ = file_;
  decoded.source_ = std::make_unique<DecodedSource>(std::move(*this), std::move(codec));
  *this = std::move(decoded);
}

// The block size is fixed, so that the bytes that precede an error in corrupt compressed data do
// not depend on the sizes that the caller asks for.
bool InputStream::read_block() {
  constexpr size_t kBlockBytes = 128 << 10;
  if (has_ended_) return false;
  buffer_.erase(0, std::exchange(offset_, 0));
  const size_t old_size = buffer_.size();
  size_t read_bytes = 0;
  // The first allocation holds two blocks, so that finding the end of a small file does not copy
  // it.
  buffer_.reserve(std::max(old_size, kBlockBytes) + kBlockBytes + kPaddingBytes);
  resize_uninitialised(buffer_, old_size + kBlockBytes);
  try {
    read_bytes = source_->read({buffer_.data() + old_size, kBlockBytes});
  } catch (const ParseError& error) {
    error_ = error;
  }
  buffer_.resize(old_size + read_bytes);
  has_ended_ = read_bytes == 0;
  return !has_ended_;
}

std::string_view InputStream::peek(size_t min_bytes, size_t max_bytes, int timeout_ms) {
  const auto get_size = [this] { return buffer_.size() - offset_; };
  while (get_size() < min_bytes || (get_size() < max_bytes && poll(timeout_ms))) {
    if (!read_block()) break;
  }
  return std::string_view(buffer_).substr(offset_);
}

std::string_view InputStream::peek_available(size_t size_bytes) {
  while (peek().size() < size_bytes && peek().find_first_of("\r\n") == std::string_view::npos) {
    if (!read_block()) break;
  }
  return peek(0, size_bytes);
}

std::string_view InputStream::peek_all(size_t max_bytes) {
  const std::string_view bytes = peek(max_bytes + 1);
  if (error_) throw ParseError(*error_);
  return bytes;
}

void InputStream::take(size_t size_bytes, std::string& out) {
  // The smaller of the two parts is the one that is copied.
  if (offset_ == 0 && 2 * size_bytes > buffer_.size()) {
    out.swap(buffer_);
    buffer_.reserve(out.size() - size_bytes + kPaddingBytes);
    buffer_.assign(out, size_bytes);
    out.resize(size_bytes);
  } else {
    out.reserve(size_bytes + kPaddingBytes);
    out.assign(buffer_, std::exchange(offset_, offset_ + size_bytes), size_bytes);
  }
}

const std::string& InputStream::get_name() const { return file_->get_name(); }

int64_t InputStream::take_progress_bytes() { return file_->take_progress_bytes(); }

std::optional<int64_t> InputStream::get_unread_offset() const {
  if (source_.get() != file_ || has_ended_ || file_->get_read_bytes() >= file_->get_size_bytes())
    return {};
  return file_->get_read_bytes() - static_cast<int64_t>(buffer_.size() - offset_);
}

int64_t InputStream::get_file_size() const { return file_->get_size_bytes(); }

bool InputStream::read_at(int64_t offset, int64_t size_bytes, std::string& out) const {
  out.clear();
  out.reserve(size_bytes + kPaddingBytes);
  resize_uninitialised(out, size_bytes);
  return file_->read_at(offset, out);
}

void InputStream::add_to_checksum(int64_t offset, std::string_view bytes) {
  file_->add_to_checksum(offset, bytes);
}

bool InputStream::is_file_modified() const { return file_->is_modified(); }

}  // namespace nnsim
