// One CUDA stream, with its memory pool and the only ways that work is put on it.
#pragma once

#include <cuda_runtime.h>

#include "common/base/memory.h"
#include "gpu/warp.cuh"

#define NN_CUDA(call) ::nnsim::gpu::check(call, #call, __FILE__, __LINE__)

namespace nnsim::gpu {

void check(cudaError_t status, const char* call, const char* file, int line);

// Makes a device current, and then restores the calling thread's, which may be PyTorch's. A failure
// shows in the call that follows.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_device_ = -1;  // -1 if it was current already
};

template <class Function>
__global__ void for_each_kernel(int64_t count, const __grid_constant__ Function function) {
  wait_for_grid_dependency();
  if (get_thread_index() < count) function(get_thread_index());
}

// Allocation is ordered on the stream and served from the stream's own pool, so a temporary array
// is cheap, and may go out of scope while the work that reads it is still queued.
class Stream final : public Memory {
 public:
  explicit Stream(int device);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  int get_device() const { return device_; }
  int get_major_capability() const { return major_capability_; }
  // Use it within a DeviceScope.
  cudaStream_t handle() const { return stream_; }
  void wait();

  void* grow(void* block, int64_t old_bytes, int64_t new_bytes) override;
  void release(void* block, int64_t size_bytes) noexcept override;
  void upload(void* target, const void* host_source, int64_t size_bytes) override;
  void download(void* host_target, const void* source, int64_t size_bytes) override;
  // host_source must not change before the next wait.
  void upload_async(void* target, const void* host_source, int64_t size_bytes);

  template <class T>
  T fetch(const T* source) {
    T value{};
    download(&value, source, sizeof value);
    return value;
  }

  // Each block has kBlockThreads threads and shared_floats of shared memory. The kernel must begin
  // with wait_for_grid_dependency.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), int64_t block_count, int shared_floats,
              const Arguments&... arguments) {
    if (block_count == 0) return;
    const DeviceScope scope(device_);
    const cudaLaunchConfig_t config = make_launch_config(block_count, shared_floats);
    NN_CUDA(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  // For a kernel that gives each warp one item, its get_warp_index().
  template <class... Parameters, class... Arguments>
  void launch_warps(void (*kernel)(Parameters...), int64_t warp_count,
                    const Arguments&... arguments) {
    launch(kernel, ceil_div(warp_count, kBlockWarps), 0, arguments...);
  }

  // Calls function(i) in a separate thread for each i below `count`.
  template <class Function>
  void for_each(int64_t count, Function function) {
    launch(for_each_kernel<Function>, ceil_div(count, kBlockThreads), 0, count, function);
  }

 private:
  cudaLaunchConfig_t make_launch_config(int64_t block_count, int shared_floats);

  int device_;
  int major_capability_ = 0;
  cudaMemPool_t pool_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaLaunchAttribute dependent_launch_{};
};

}  // namespace nnsim::gpu
