#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>

#include "common/base/file_descriptor.h"

namespace nnsim {

// A read-only memory mapping of a regular file. Its bytes change if the file is overwritten in
// place, so whatever is computed from them is valid only after a later validate_unchanged.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> get_bytes() const { return bytes_; }
  void validate_unchanged() const;
  // Returns the error message of a mapping whose file has changed, or an empty string. A handler of
  // SIGBUS or SIGSEGV may call it.
  static std::string_view find_change_message();

 private:
  bool has_changed() const;

  std::string change_message_;
  FileDescriptor file_;
  struct stat status_{};
  std::span<std::byte> bytes_;
};

}  // namespace nnsim
