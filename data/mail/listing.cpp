#include "data/mail/listing.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "common/base/error.h"
#include "data/inputs.h"

namespace nnsim {
namespace {

// Names are compared without Maildir flags, so that a change of flags does not reorder them.
std::string_view strip_flags(std::string_view name) { return name.substr(0, name.rfind(":2,")); }

}  // namespace

void list_directory(const std::string& directory,
                    const std::function<void(std::string_view name, EntryKind kind)>& visit) {
  constexpr const char* kHint = "Check the path and its permissions.";
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
  if (!stream) throw_errno(directory, "read", kHint);
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr && errno != 0) throw_errno(directory, "read", kHint);
    if (entry == nullptr) return;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    // A broken symbolic link is listed as a file, so that reading it reports the error.
    struct stat status{};
    if (entry->d_type == DT_REG || fstatat(dirfd(stream.get()), entry->d_name, &status, 0) != 0 ||
        S_ISREG(status.st_mode)) {
      visit(name, EntryKind::kFile);
    } else if (S_ISDIR(status.st_mode)) {
      visit(name, entry->d_type == DT_LNK ? EntryKind::kLinkedDirectory : EntryKind::kDirectory);
    }
  }
}

std::optional<std::string> SortedFiles::read_next() {
  if (names_.empty() && !is_complete_) {
    const auto is_less = [](std::string_view a, std::string_view b) {
      return std::pair(strip_flags(a), a) < std::pair(strip_flags(b), b);
    };
    is_complete_ = true;
    list_directory(directory_, [&](std::string_view name, EntryKind kind) {
      if (kind != EntryKind::kFile || is_ignored_file(name)) return;
      if (!last_name_.empty() && strip_flags(name) <= strip_flags(last_name_)) return;
      if (names_.size() == window_size_) {
        is_complete_ = false;
        if (!is_less(name, names_.front())) return;
        std::ranges::pop_heap(names_, is_less);
        names_.pop_back();
      }
      names_.emplace_back(name);
      std::ranges::push_heap(names_, is_less);
    });
    std::ranges::sort_heap(names_, is_less);
    std::ranges::reverse(names_);
  }
  if (names_.empty()) return {};
  last_name_ = std::move(names_.back());
  names_.pop_back();
  return last_name_;
}

}  // namespace nnsim
