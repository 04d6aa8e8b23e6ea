#pragma once

#include <unistd.h>

#include <utility>

namespace nnsim {

// Owns an open file, or nothing when the number is negative.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : descriptor_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

}  // namespace nnsim
