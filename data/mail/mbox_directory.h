#pragma once

#include <map>
#include <string>

#include "data/bytes/output_file.h"

namespace nnsim {

// A new directory with one mbox for each label, which appears atomically on commit().
class MboxDirectory {
 public:
  // Throws InputError if `path` exists and is not an empty directory.
  MboxDirectory(const std::string& path, const std::string& source);
  MboxDirectory(const MboxDirectory&) = delete;
  MboxDirectory& operator=(const MboxDirectory&) = delete;
  ~MboxDirectory();

  // `label` satisfies is_safe_folder_name, and `message` is the raw entry of an mbox.
  void append(const std::string& label, std::string_view message);
  void commit();

 private:
  std::string path_;
  SourcePermissions permissions_;
  std::string temporary_;
  std::map<std::string, OutputFile> files_;
};

}  // namespace nnsim
