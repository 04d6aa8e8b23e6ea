#include <string>

#include "common/base/error.h"
#include "gpu/stream.cuh"

namespace nnsim::gpu {

void check(cudaError_t status, const char* call, const char* file, int line) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or CUB would report it again from its next call
  if (status == cudaErrorMemoryAllocation) {
    throw DeviceOutOfMemoryError("the job does not fit in the GPU's free memory",
                                 "Run it with --device cpu.");
  }
  throw Error(std::string("the GPU failed: ") + cudaGetErrorString(status) + ", in " + call +
                  " at " + file + ":" + std::to_string(line),
              "Run the job with --device cpu.");
}

DeviceScope::DeviceScope(int device) {
  int current_device = device;
  cudaGetDevice(&current_device);
  if (current_device == device) return;
  previous_device_ = current_device;
  cudaSetDevice(device);
}

DeviceScope::~DeviceScope() {
  if (previous_device_ >= 0) cudaSetDevice(previous_device_);
}

Stream::Stream(int device) : device_(device) {
  const DeviceScope scope(device);
  NN_CUDA(cudaDeviceGetAttribute(&major_capability_, cudaDevAttrComputeCapabilityMajor, device));
  NN_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  NN_CUDA(cudaMemPoolCreate(&pool_, &properties));
  // By default a pool returns its free memory to the driver at every wait.
  uint64_t retained_bytes = UINT64_MAX;
  NN_CUDA(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &retained_bytes));
  dependent_launch_.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  dependent_launch_.val.programmaticStreamSerializationAllowed = 1;
}

// Here and in release, an error could only be an earlier one, which its own wait has reported.
Stream::~Stream() {
  const DeviceScope scope(device_);
  cudaStreamSynchronize(stream_);
  cudaStreamDestroy(stream_);
  cudaMemPoolDestroy(pool_);
}

cudaLaunchConfig_t Stream::make_launch_config(int64_t block_count, int shared_floats) {
  return {.gridDim = dim3(static_cast<unsigned>(block_count)),
          .blockDim = dim3(kBlockThreads),
          .dynamicSmemBytes = shared_floats * sizeof(float),
          .stream = stream_,
          .attrs = &dependent_launch_,
          .numAttrs = major_capability_ >= 9 ? 1U : 0U};
}

void Stream::wait() {
  const DeviceScope scope(device_);
  NN_CUDA(cudaStreamSynchronize(stream_));
}

void* Stream::grow(void* block, int64_t old_bytes, int64_t new_bytes) {
  const DeviceScope scope(device_);
  void* grown = nullptr;
  NN_CUDA(cudaMallocFromPoolAsync(&grown, new_bytes, pool_, stream_));
  NN_CUDA(
      cudaMemsetAsync(static_cast<char*>(grown) + old_bytes, 0, new_bytes - old_bytes, stream_));
  if (block != nullptr) {
    NN_CUDA(cudaMemcpyAsync(grown, block, old_bytes, cudaMemcpyDeviceToDevice, stream_));
    release(block, old_bytes);
  }
  return grown;
}

void Stream::release(void* block, int64_t /*size_bytes*/) noexcept {
  const DeviceScope scope(device_);
  cudaFreeAsync(block, stream_);
}

void Stream::upload_async(void* target, const void* host_source, int64_t size_bytes) {
  if (size_bytes == 0) return;
  const DeviceScope scope(device_);
  NN_CUDA(cudaMemcpyAsync(target, host_source, size_bytes, cudaMemcpyHostToDevice, stream_));
}

void Stream::upload(void* target, const void* host_source, int64_t size_bytes) {
  upload_async(target, host_source, size_bytes);
  if (size_bytes > 0) wait();
}

void Stream::download(void* host_target, const void* source, int64_t size_bytes) {
  if (size_bytes == 0) return;
  const DeviceScope scope(device_);
  // A copy to pageable memory occupies a staging buffer that other threads share, so it must not
  // be the call that waits for the kernels.
  wait();
  NN_CUDA(cudaMemcpyAsync(host_target, source, size_bytes, cudaMemcpyDeviceToHost, stream_));
  wait();
}

}  // namespace nnsim::gpu
