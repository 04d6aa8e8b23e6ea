// Keeps an output as private as the files that it derives from.
#pragma once

#include <sys/types.h>

#include <set>
#include <span>
#include <string>

namespace nnsim {

class SourcePermissions {
 public:
  SourcePermissions() = default;
  explicit SourcePermissions(std::span<const std::string> paths);

  // `path` is a file, a directory of messages, or "-". A pipe or a missing file adds nothing.
  void add(const std::string& path);
  void add(const SourcePermissions& other);
  // Returns the permission bits that a file of `group` in `directory` may have. A directory that
  // protects a source counts only if it does not protect `directory` too.
  mode_t get_allowed_mode(const std::string& directory, gid_t group) const;

 private:
  // A file or a directory that denies access to other users.
  struct Restriction {
    std::string directory;  // a canonical path, or empty for a file
    gid_t group;
    bool admits_group;

    auto operator<=>(const Restriction&) const = default;
  };

  void add_ancestors(const std::string& directory);

  std::set<Restriction> restrictions_;
  std::set<std::string> visited_directories_;
};

}  // namespace nnsim
