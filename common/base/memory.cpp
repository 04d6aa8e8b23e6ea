#include "common/base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <new>

#include "common/base/portable.h"

namespace nnsim {
namespace {

// Large blocks use mmap: zero pages are free until touched, growth needs no copy, and huge pages
// avoid most TLB misses. AddressSanitizer checks only the heap, and ThreadSanitizer does not
// intercept mremap and reports a reused address as a race, so both disable this.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int64_t kMinMappedBytes = int64_t{1} << 40;
#else
constexpr int64_t kMinMappedBytes = int64_t{64} << 10;
#endif
constexpr int64_t kHugePageBytes = int64_t{2} << 20;
constexpr std::align_val_t kAlignment{kPaddingBytes};

class HostMemory final : public Memory {
 public:
  void* grow(void* block, int64_t old_bytes, int64_t new_bytes) override {
    if (old_bytes >= kMinMappedBytes) {
      return advise_huge_pages(
          mremap(block, get_mapping_bytes(old_bytes), get_mapping_bytes(new_bytes), MREMAP_MAYMOVE),
          new_bytes);
    }
    void* grown = allocate(new_bytes);
    upload(grown, block, old_bytes);
    release(block, old_bytes);
    return grown;
  }

  void release(void* block, int64_t size_bytes) noexcept override {
    if (size_bytes >= kMinMappedBytes) {
      munmap(block, get_mapping_bytes(size_bytes));
    } else {
      operator delete(block, kAlignment);
    }
  }

  void upload(void* target, const void* source, int64_t size_bytes) override {
    if (size_bytes > 0) std::memcpy(target, source, size_bytes);
  }

  void download(void* target, const void* source, int64_t size_bytes) override {
    upload(target, source, size_bytes);
  }

 private:
  // Linux aligns a mapping to huge pages when its length is a multiple of them.
  static int64_t get_mapping_bytes(int64_t size_bytes) {
    if (size_bytes < kHugePageBytes) return size_bytes;
    return ceil_div(size_bytes, kHugePageBytes) * kHugePageBytes;
  }

  static void* allocate(int64_t size_bytes) {
    if (size_bytes < kMinMappedBytes) {
      return std::memset(operator new(size_bytes, kAlignment), 0, size_bytes);
    }
    return advise_huge_pages(mmap(nullptr, get_mapping_bytes(size_bytes), PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                             size_bytes);
  }

  static void* advise_huge_pages(void* mapping, int64_t size_bytes) {
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    if (size_bytes >= kHugePageBytes)
      madvise(mapping, get_mapping_bytes(size_bytes), MADV_HUGEPAGE);
    return mapping;
  }
};

}  // namespace

Memory& get_host_memory() {
  static HostMemory memory;
  return memory;
}

void prefault_pages(std::span<std::byte> bytes) {
  if (std::ssize(bytes) >= kMinMappedBytes)
    madvise(bytes.data(), bytes.size(), MADV_POPULATE_WRITE);
}

Buffer::~Buffer() {
  if (capacity_bytes_ > 0) memory_->release(data_, capacity_bytes_);
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(data_, other.data_);
  std::swap(size_bytes_, other.size_bytes_);
  std::swap(capacity_bytes_, other.capacity_bytes_);
}

void Buffer::grow(int64_t min_bytes) {
  assert(capacity_bytes_ > 0 || data_ == nullptr);
  const int64_t capacity = std::max(min_bytes, capacity_bytes_ * 3 / 2);
  data_ = static_cast<std::byte*>(memory_->grow(data_, capacity_bytes_, capacity));
  capacity_bytes_ = capacity;
}

void Buffer::mirror(std::span<const std::byte> host_bytes) {
  if (memory_ == &get_host_memory()) {
    *this = Buffer();
    data_ = const_cast<std::byte*>(host_bytes.data());
    size_bytes_ = std::ssize(host_bytes);
  } else {
    resize_bytes(std::ssize(host_bytes));
    memory_->upload(data_, host_bytes.data(), size_bytes_);
  }
}

void Buffer::make_owned() {
  if (capacity_bytes_ > 0 || size_bytes_ == 0) return;
  const std::span<const std::byte> borrowed = get_bytes();
  *this = Buffer();
  resize_bytes(std::ssize(borrowed));
  overwrite(borrowed);
}

void Buffer::move_to(Memory& target) {
  if (memory_ == &target) return;
  Buffer moved(target);
  moved.resize_bytes(size_bytes_);
  if (memory_ == &get_host_memory()) {
    target.upload(moved.data_, data_, size_bytes_);
  } else {
    memory_->download(moved.data_, data_, size_bytes_);
  }
  *this = std::move(moved);
}

}  // namespace nnsim
