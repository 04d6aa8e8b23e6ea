#include "data/bytes/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "common/base/error.h"
#include "data/inputs.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

bool stat_path(const std::string& path, int standard_stream, struct stat& status) {
  return (path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status)) == 0;
}

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::string make_temporary_path(const std::string& target) {
  return fs::path(target).replace_filename(
      fmt::format(".nnsim-{:08x}.tmp", std::random_device()()));
}

}  // namespace

bool is_stream_path(const std::string& path) {
  return path == "-" || path.starts_with("/dev/fd/") || path == "/dev/stdout" ||
         (fs::exists(path) && !fs::is_regular_file(path));
}

ByteSink make_sink(OutputFile& file) {
  return [&file](std::span<const std::byte> bytes) {
    file.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
}

OutputFile::OutputFile(const std::string& path, std::span<const std::string> inputs,
                       Compression compression)
    : name_(path == "-" ? "standard output" : path), compression_(compression) {
  struct stat existing{};
  const bool exists = stat_path(path, STDOUT_FILENO, existing);
  // An unlinked file cannot be replaced by a rename.
  const bool replaces = exists && S_ISREG(existing.st_mode) &&
                        !(existing.st_nlink == 0 && path.starts_with("/dev/fd/"));
  // An input that is a directory stands for the messages in it.
  struct stat directory{};
  if (replaces && path != "-" && !is_ignored_file(fs::canonical(path).filename().native())) {
    stat(fs::canonical(path).parent_path().c_str(), &directory);
  }
  for (const std::string& input : inputs) {
    struct stat status{};
    if (exists && S_ISREG(existing.st_mode) && stat_path(input, STDIN_FILENO, status) &&
        (is_same_file(status, existing) || is_same_file(status, directory))) {
      throw InputError({name_}, "the output is also an input", "Specify another output.");
    }
  }
  if (path == "-") {
    file_ = FileDescriptor(dup(STDOUT_FILENO));
  } else if (exists && !replaces) {
    file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    // If `path` is a symbolic link, its target is replaced.
    target_path_ = exists ? fs::canonical(path) : fs::absolute(path);
    open_temporary();
    if (file_ && exists) fchmod(file_.get(), existing.st_mode & 0777);
  }
  if (!file_) throw_errno(name_, "create", "Specify a writable file in an existing directory.");
  if (!target_path_.empty()) restrict_permissions(SourcePermissions(inputs));
}

void OutputFile::restrict_permissions(const SourcePermissions& sources) {
  struct stat status{};
  if (target_path_.empty() || fstat(file_.get(), &status) != 0) return;
  // This fails only on a file system without permissions.
  fchmod(file_.get(), status.st_mode & sources.get_allowed_mode(
                                           fs::path(target_path_).parent_path(), status.st_gid));
}

// An O_TMPFILE file leaves nothing behind if the job is killed, but not every file system has them.
void OutputFile::open_temporary() {
  const fs::path directory = fs::path(target_path_).parent_path();
  if (access("/proc/self/fd", X_OK) == 0) {
    file_ = FileDescriptor(open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (file_) return;
  const std::string name = make_temporary_path(target_path_);
  file_ = FileDescriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  if (file_) temporary_path_ = name;
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void OutputFile::throw_write_error() const {
  throw_errno(name_, "write", "Free some space, or specify another output.");
}

void OutputFile::write(std::string_view bytes) {
  for (int count = write_deferred(bytes); count > 0; --count) compress_block();
}

int OutputFile::write_deferred(std::string_view bytes) {
  if (compression_ == Compression::kNone) {
    write_stored(bytes);
    return 0;
  }
  // A full block waits for the next byte, so that commit() never adds an empty member to others.
  for (int queued_count = 0;; ++queued_count) {
    const std::string_view part = bytes.substr(0, kCompressedBlockBytes - block_.size());
    block_ += part;
    bytes.remove_prefix(part.size());
    if (bytes.empty()) return queued_count;
    queue_block();
  }
}

void OutputFile::queue_block() {
  const std::lock_guard lock(queue_mutex_);
  queued_blocks_.push_back(std::exchange(block_, {}));
}

void OutputFile::compress_block() {
  std::unique_lock lock(queue_mutex_);
  if (queued_blocks_.empty()) return;
  const std::string block = std::move(queued_blocks_.front());
  queued_blocks_.pop_front();
  const Sequencer::Section section(sequencer_, next_ticket_++);
  lock.unlock();
  try {
    const std::string member = convert_all(*make_compressor(compression_), block);
    section.enter();
    if (!block_error_) write_stored(member);
  } catch (...) {
    section.enter();
    block_error_ = std::current_exception();
  }
  if (block_error_) std::rethrow_exception(block_error_);
}

void OutputFile::write_stored(std::string_view bytes) {
  checksum_.add(std::as_bytes(std::span(bytes)));
  while (!bytes.empty()) {
    const ssize_t size = ::write(file_.get(), bytes.data(), bytes.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) throw_write_error();
    bytes.remove_prefix(size);
    size_bytes_ += size;
  }
  // Start the write-back early, so that the fsync in commit() has little to wait for.
  constexpr int64_t kFlushBytes = int64_t{2} << 20;
  if (!target_path_.empty() && size_bytes_ - flushed_bytes_ >= kFlushBytes) {
    const int64_t end = size_bytes_ / kFlushBytes * kFlushBytes;
    sync_file_range(file_.get(), flushed_bytes_, end - flushed_bytes_, SYNC_FILE_RANGE_WRITE);
    flushed_bytes_ = end;
  }
}

void OutputFile::commit(const std::function<void(uint64_t checksum)>& before_publish) {
  if (compression_ != Compression::kNone) {
    queue_block();
    std::unique_lock lock(queue_mutex_);
    while (!queued_blocks_.empty()) {
      lock.unlock();
      compress_block();
      lock.lock();
    }
    // Other threads may still be writing blocks that they have taken.
    const Sequencer::Section section(sequencer_, next_ticket_++);
    lock.unlock();
    section.enter();
    if (block_error_) std::rethrow_exception(block_error_);
  }
  if (before_publish) before_publish(checksum_.get_digest());
  if (target_path_.empty()) return;
  if (fsync(file_.get()) != 0) throw_write_error();
  if (temporary_path_.empty()) {
    const auto link_as =
        [self = fmt::format("/proc/self/fd/{}", file_.get())](const std::string& name) {
          return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
        };
    // linkat cannot replace a file, so an existing target needs a temporary name and a rename.
    if (link_as(target_path_)) return;
    const std::string name = make_temporary_path(target_path_);
    if (!link_as(name)) throw_write_error();
    temporary_path_ = name;
  }
  if (rename(temporary_path_.c_str(), target_path_.c_str()) != 0) throw_write_error();
  temporary_path_.clear();
}

}  // namespace nnsim
