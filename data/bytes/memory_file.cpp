#include "data/bytes/memory_file.h"

#include <sys/mman.h>

#include "common/base/error.h"
#include "data/bytes/output_file.h"

namespace nnsim {

MemoryFile::MemoryFile() : file_(memfd_create("nnsim", MFD_CLOEXEC)) {
  if (!file_) throw_errno("a file in memory", "create", "Close some files, or free some memory.");
}

MemoryFile::MemoryFile(std::string_view content) : MemoryFile() {
  OutputFile file(path(), {});
  file.write(content);
  file.commit();
}

}  // namespace nnsim
