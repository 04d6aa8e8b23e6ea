#pragma once

#include <cstring>

#include "gpu/stream.cuh"

namespace nnsim::gpu {

// Host memory that is never paged out, so that a copy from it runs beside the kernels.
class PinnedMemory final : public Memory {
 public:
  explicit PinnedMemory(int device) : device_(device) {}

  void* grow(void* block, int64_t old_bytes, int64_t new_bytes) override {
    const DeviceScope scope(device_);
    void* grown = nullptr;
    NN_CUDA(cudaMallocHost(&grown, new_bytes));
    upload(grown, block, old_bytes);
    std::memset(static_cast<char*>(grown) + old_bytes, 0, new_bytes - old_bytes);
    if (block != nullptr) release(block, old_bytes);
    return grown;
  }

  void release(void* block, int64_t /*size_bytes*/) noexcept override {
    const DeviceScope scope(device_);
    cudaFreeHost(block);
  }

  void upload(void* target, const void* host_source, int64_t size_bytes) override {
    get_host_memory().upload(target, host_source, size_bytes);
  }

  void download(void* host_target, const void* source, int64_t size_bytes) override {
    get_host_memory().download(host_target, source, size_bytes);
  }

 private:
  int device_;
};

}  // namespace nnsim::gpu
