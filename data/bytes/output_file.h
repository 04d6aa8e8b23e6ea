#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "common/base/byte_sink.h"
#include "common/base/checksum.h"
#include "common/base/file_descriptor.h"
#include "data/bytes/codec.h"
#include "data/bytes/source_permissions.h"
#include "data/sequencer.h"

namespace nnsim {

// A file that is replaced atomically: whatever is at its path stays untouched until commit().
// Standard output ("-"), a pipe or a device is written directly.
//
// Compressed output is a series of independent members of kCompressedBlockBytes of input each, so
// that the members can be compressed concurrently, and do not depend on the sizes of the writes.
class OutputFile {
 public:
  // Throws if the file cannot be created, or is one of `inputs`. It is as private as those are.
  OutputFile(const std::string& path, std::span<const std::string> inputs,
             Compression compression = Compression::kNone);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Removes the permissions that further sources of the contents do not grant.
  void restrict_permissions(const SourcePermissions& sources);
  void write(std::string_view bytes);
  // Like write(), but only queues the blocks to compress, and returns how many it has queued.
  int write_deferred(std::string_view bytes);
  // Compresses and writes the oldest queued block, if there is one. This may run concurrently with
  // any other method.
  void compress_block();
  // Calls before_publish with the checksum of the complete file, before it appears at its path.
  void commit(const std::function<void(uint64_t checksum)>& before_publish = nullptr);
  int64_t get_size_bytes() const { return size_bytes_; }

 private:
  static constexpr size_t kCompressedBlockBytes = 1 << 20;

  void open_temporary();
  void queue_block();
  void write_stored(std::string_view bytes);
  [[noreturn]] void throw_write_error() const;

  std::string name_;
  std::string target_path_;     // empty if the output is a stream
  std::string temporary_path_;  // empty while the file has no name
  FileDescriptor file_;

  Checksum checksum_;
  int64_t size_bytes_ = 0;
  int64_t flushed_bytes_ = 0;

  Compression compression_;
  std::string block_;  // the bytes after the last queued block
  std::mutex queue_mutex_;
  std::deque<std::string> queued_blocks_;
  uint32_t next_ticket_ = 0;
  Sequencer sequencer_;
  std::exception_ptr block_error_;  // accessed only in the sections of sequencer_
};

// True if `path` is a pipe, a device or a descriptor, which has no directory for a second file.
bool is_stream_path(const std::string& path);

ByteSink make_sink(OutputFile& file);

}  // namespace nnsim
