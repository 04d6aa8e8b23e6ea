// Lists a directory in memory that does not grow with the number of its files.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nnsim {

enum class EntryKind { kFile, kDirectory, kLinkedDirectory };

// Visits files and directories in file system order. Skips pipes, sockets and devices.
void list_directory(const std::string& directory,
                    const std::function<void(std::string_view name, EntryKind kind)>& visit);

// Yields a directory's file names in sorted order, without ignored files. The directory is listed
// once for each window_size names.
class SortedFiles {
 public:
  explicit SortedFiles(std::string directory, size_t window_size = 1 << 16)
      : directory_(std::move(directory)), window_size_(window_size) {}

  std::optional<std::string> read_next();

 private:
  std::string directory_;
  size_t window_size_;
  std::vector<std::string> names_;  // in descending order
  std::string last_name_;
  bool is_complete_ = false;
};

}  // namespace nnsim
