#include "common/base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>

#include "common/base/error.h"

namespace nnsim {
namespace {

// For signal handlers. A command maps only a few files.
std::array<std::atomic<const MappedFile*>, 8> live_mappings;

void replace_live_mapping(const MappedFile* old_value, const MappedFile* new_value) {
  for (std::atomic<const MappedFile*>& slot : live_mappings) {
    if (const MappedFile* expected = old_value; slot.compare_exchange_strong(expected, new_value))
      return;
  }
}

}  // namespace

MappedFile::MappedFile(const std::string& path)
    : change_message_(path +
                      ": the file was overwritten while it was in use\n  Run the job again. To "
                      "replace a file that is in use, rename the new file over it."),
      file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_ || fstat(file_.get(), &status_) != 0) throw_errno(path, "open", "Check the path.");
  if (!S_ISREG(status_.st_mode)) {
    throw InputError({path}, "this is not a regular file",
                     "Name a file, not a directory or a pipe.");
  }
  if (status_.st_size == 0)
    throw InputError({path}, "the file is empty", "Copy it again from its source.");
  void* mapping = mmap(nullptr, status_.st_size, PROT_READ, MAP_PRIVATE, file_.get(), 0);
  if (mapping == MAP_FAILED)
    throw_errno(path, "map", "Free some memory, or copy it to a local disk.");
  // If the file system supports it, an uncached file is then read into huge pages.
  madvise(mapping, status_.st_size, MADV_HUGEPAGE);
  bytes_ = {static_cast<std::byte*>(mapping), static_cast<size_t>(status_.st_size)};
  replace_live_mapping(nullptr, this);
}

MappedFile::~MappedFile() {
  replace_live_mapping(this, nullptr);
  munmap(bytes_.data(), bytes_.size());
}

// A write or a truncation sets the modification time before it changes any byte.
bool MappedFile::has_changed() const {
  struct stat status{};
  return fstat(file_.get(), &status) == 0 &&
         (status.st_size != status_.st_size || status.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
          status.st_mtim.tv_nsec != status_.st_mtim.tv_nsec);
}

void MappedFile::validate_unchanged() const {
  if (has_changed()) throw std::runtime_error(change_message_);
}

std::string_view MappedFile::find_change_message() {
  for (const MappedFile* mapping : live_mappings) {
    if (mapping != nullptr && mapping->has_changed()) return mapping->change_message_;
  }
  return {};
}

}  // namespace nnsim
