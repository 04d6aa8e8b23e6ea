#include "data/bytes/source_permissions.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

namespace nnsim {

namespace fs = std::filesystem;

SourcePermissions::SourcePermissions(std::span<const std::string> paths) {
  for (const std::string& path : paths) add(path);
}

void SourcePermissions::add(const std::string& path) {
  const fs::path source = path == "-" ? "/dev/stdin" : path;
  struct stat status{};
  std::error_code error;
  if (lstat(source.c_str(), &status) != 0) return;
  if (S_ISLNK(status.st_mode)) {
    const fs::path target = fs::canonical(source, error);
    if (!error) add(target);
    return;
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return;
  if ((status.st_mode & S_IROTH) == 0)
    restrictions_.insert({"", status.st_gid, (status.st_mode & S_IRGRP) != 0});
  if (S_ISREG(status.st_mode)) return add_ancestors(fs::absolute(source, error).parent_path());
  add_ancestors(source);
  // One program writes all messages of a directory, so one message stands for the others.
  for (const fs::directory_entry& entry : fs::directory_iterator(source, error)) {
    if (entry.is_regular_file(error)) return add(entry.path());
  }
}

void SourcePermissions::add(const SourcePermissions& other) {
  restrictions_.insert_range(other.restrictions_);
}

void SourcePermissions::add_ancestors(const std::string& directory) {
  if (!visited_directories_.insert(directory).second) return;
  std::error_code error;
  for (fs::path path = fs::canonical(directory, error); path.has_relative_path();
       path = path.parent_path()) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && (status.st_mode & S_IXOTH) == 0)
      restrictions_.insert({path, status.st_gid, (status.st_mode & S_IXGRP) != 0});
  }
}

mode_t SourcePermissions::get_allowed_mode(const std::string& directory, gid_t group) const {
  std::error_code error;
  const std::string output_prefix = fs::canonical(directory, error).string() + '/';
  mode_t mode = ACCESSPERMS;
  for (const Restriction& restriction : restrictions_) {
    if (!restriction.directory.empty() && output_prefix.starts_with(restriction.directory + '/'))
      continue;
    mode &= S_IRWXU | (restriction.admits_group && restriction.group == group ? S_IRWXG : 0);
  }
  return mode;
}

}  // namespace nnsim
