#include "gpu/backend.cuh"
#include "gpu/device.h"

namespace nnsim::gpu {
namespace {

constexpr int kMinCapability = 75;

std::string format_cuda_version(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string describe_failure(cudaError_t status) {
  if (status == cudaErrorNoDevice) return "the NVIDIA driver sees no GPU";
  if (status != cudaErrorInsufficientDriver) return cudaGetErrorString(status);
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  return "the NVIDIA driver is for CUDA " + format_cuda_version(driver) +
         ", and this nnsim needs " + format_cuda_version(CUDART_VERSION);
}

}  // namespace

int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

GpuDescription describe_gpu(int device) {
  int count = 0;
  cudaDeviceProp properties{};
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties, device);
  if (status != cudaSuccess) return {describe_failure(status)};

  const std::string name = properties.name;
  const std::string capability =
      std::to_string(properties.major) + "." + std::to_string(properties.minor);
  if (10 * properties.major + properties.minor < kMinCapability) {
    return {name + " has compute capability " + capability + ", and nnsim needs 7.5"};
  }
  if (properties.memoryPoolsSupported == 0) return {name + " has no stream-ordered memory pools"};
  const DeviceScope scope(device);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  status = cudaMemGetInfo(&free_bytes, &total_bytes);
  if (status != cudaSuccess) return {name + ": " + describe_failure(status)};
  return {"",
          name,
          capability,
          static_cast<int64_t>(total_bytes),
          static_cast<int64_t>(free_bytes),
          properties.multiProcessorCount};
}

std::unique_ptr<Backend> create_backend(int device, int64_t shard_entries) {
  return std::make_unique<GpuBackend>(device, shard_entries);
}

}  // namespace nnsim::gpu
