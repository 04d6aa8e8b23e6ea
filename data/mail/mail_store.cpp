#include "data/mail/mail_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file_descriptor.h"

namespace nnsim {

void inherit_owner(const std::string& path, const std::string& directory) {
  struct stat status{};
  if (geteuid() == 0 && stat(directory.c_str(), &status) == 0 &&
      lchown(path.c_str(), status.st_uid, status.st_gid) != 0) {
    throw_errno(path, "set the owner", "Run the command as the owner of the mail.");
  }
}

void sync_directory(const std::string& path) {
  const FileDescriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || (fsync(directory.get()) != 0 && errno != EINVAL))
    throw_errno(path, "write", kMoveHint);
}

}  // namespace nnsim
