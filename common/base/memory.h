// Memory on the host or a device, and the arrays that own it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace nnsim {

// The alignment of an owned block, and the number of bytes after its end that may be read or
// overwritten, so that a vector loop needs no scalar tail.
constexpr int64_t kPaddingBytes = 64;

class Memory {
 public:
  virtual ~Memory() = default;

  // Enlarges a block, or allocates one if it is null. It keeps its bytes, and new ones are zero.
  virtual void* grow(void* block, int64_t old_bytes, int64_t new_bytes) = 0;
  virtual void release(void* block, int64_t size_bytes) noexcept = 0;
  // The host buffer of either copy may be reused as soon as the call returns.
  virtual void upload(void* target, const void* host_source, int64_t size_bytes) = 0;
  virtual void download(void* host_target, const void* source, int64_t size_bytes) = 0;
};

Memory& get_host_memory();

// Faults in new host pages for writing. A page that is read first would otherwise fault twice.
void prefault_pages(std::span<std::byte> bytes);

// Untyped storage, which owns its bytes or borrows them from the host.
class Buffer {
 public:
  explicit Buffer(Memory& memory = get_host_memory()) : memory_(&memory) {}
  Buffer(Buffer&& other) noexcept : memory_(other.memory_) { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer moved(std::move(other));
    swap(moved);
    return *this;
  }
  ~Buffer();

  Memory& get_memory() const { return *memory_; }
  std::span<const std::byte> get_bytes() const { return {data_, static_cast<size_t>(size_bytes_)}; }

  // The buffer must own exactly as many bytes.
  void overwrite(std::span<const std::byte> host_bytes) {
    memory_->upload(data_, host_bytes.data(), size_bytes_);
  }

  // Makes host_bytes available in this buffer's memory. A device copies them. The host borrows
  // them, so they must outlive the buffer's use and must not be written through it.
  void mirror(std::span<const std::byte> host_bytes);
  // Copies borrowed bytes, so that their owner may be destroyed.
  void make_owned();
  // Either the current memory or `target` must be the host's.
  void move_to(Memory& target);

 protected:
  void resize_bytes(int64_t size_bytes) {
    if (size_bytes + kPaddingBytes > capacity_bytes_) grow(size_bytes + kPaddingBytes);
    size_bytes_ = size_bytes;
  }

  Memory* memory_;
  std::byte* data_ = nullptr;
  int64_t size_bytes_ = 0;

 private:
  void grow(int64_t min_bytes);
  void swap(Buffer& other) noexcept;

  int64_t capacity_bytes_ = 0;  // including kPaddingBytes; 0 if the bytes are borrowed
};

template <class T>
class Array : public Buffer {
 public:
  using Buffer::Buffer;
  // The elements are zero-initialised.
  Array(Memory& memory, int64_t size) : Buffer(memory) { resize(size); }
  Array(Memory& memory, std::span<const T> host_values) : Buffer(memory) { assign(host_values); }

  T* data() { return reinterpret_cast<T*>(data_); }
  const T* data() const { return reinterpret_cast<const T*>(data_); }
  int64_t size() const { return size_bytes_ / kElementBytes; }
  // For host memory only.
  T& operator[](int64_t index) { return data()[index]; }
  const T& operator[](int64_t index) const { return data()[index]; }

  // Preserves the elements, in amortised constant time, and returns data(). Elements beyond every
  // previous size are zero; shrinking frees nothing.
  T* resize(int64_t size) {
    resize_bytes(size * kElementBytes);
    return data();
  }

  void assign(std::span<const T> host_values) {
    resize(std::ssize(host_values));
    memory_->upload(data_, host_values.data(), size_bytes_);
  }

  void append(std::span<const T> host_values) {
    const int64_t old_size = size();
    memory_->upload(resize(old_size + std::ssize(host_values)) + old_size, host_values.data(),
                    static_cast<int64_t>(host_values.size_bytes()));
  }

  void mirror(std::span<const T> host_values) { Buffer::mirror(std::as_bytes(host_values)); }

  // Borrows the elements if they are on the host, and otherwise downloads them.
  Array to_host() const {
    Array host;
    if (memory_ == &get_host_memory()) {
      host.Buffer::mirror(get_bytes());
    } else {
      memory_->download(host.resize(size()), data_, size_bytes_);
    }
    return host;
  }

  std::vector<T> download() const {
    std::vector<T> values(size());
    memory_->download(values.data(), data_, size_bytes_);
    return values;
  }

 private:
  static constexpr int64_t kElementBytes = sizeof(T);
};

}  // namespace nnsim
