#pragma once

#include <string>
#include <string_view>

#include "common/base/file_descriptor.h"

namespace nnsim {

// An anonymous in-memory file, for code that takes a path. A mapping of it may outlive this object.
class MemoryFile {
 public:
  MemoryFile();
  explicit MemoryFile(std::string_view content);

  std::string path() const { return "/dev/fd/" + std::to_string(file_.get()); }

 private:
  FileDescriptor file_;
};

}  // namespace nnsim
