#include "data/mail/mbox_directory.h"

#include <filesystem>

#include "common/base/error.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHint = "Specify a new directory in a writable location with -o.";

}  // namespace

MboxDirectory::MboxDirectory(const std::string& path, const std::string& source)
    : path_(path), permissions_(std::array{source}) {
  if (fs::exists(path) && !(fs::is_directory(path) && fs::is_empty(path)))
    throw InputError({path}, "this exists, and sort never overwrites", kHint);
  fs::path target = fs::weakly_canonical(fs::absolute(path));
  if (!target.has_filename()) target = target.parent_path();
  std::string name = target.parent_path() / ".nnsim-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_errno(path, "create", kHint);
  path_ = target;
  temporary_ = name;
}

MboxDirectory::~MboxDirectory() {
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove_all(temporary_, ignored);
}

void MboxDirectory::append(const std::string& label, std::string_view message) {
  auto file = files_.find(label);
  if (file == files_.end()) {
    const fs::path path = fs::path(temporary_) / (label + ".mbox");
    fs::create_directories(path.parent_path());
    file = files_.try_emplace(label, path, std::span<const std::string>()).first;
    file->second.restrict_permissions(permissions_);
  }
  file->second.write(message);
}

void MboxDirectory::commit() {
  for (auto& [label, file] : files_) file.commit();
  // If something has appeared at path_ meanwhile, rename replaces it only if it is an empty
  // directory.
  if (rename(temporary_.c_str(), path_.c_str()) != 0) throw_errno(path_, "create", kHint);
  temporary_.clear();
}

}  // namespace nnsim
