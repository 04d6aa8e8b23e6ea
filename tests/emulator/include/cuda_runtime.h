// The part of CUDA's runtime and device library that gpu/ uses, under CUDA's own names.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "tests/emulator/emulator.h"

#define __global__
#define __device__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define CUDART_VERSION 13000

// UndefinedBehaviorSanitizer refuses the misaligned loads that a GPU refuses.
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};
struct alignas(2) char2 {
  signed char x, y;
};
struct dim3 {
  dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};

inline dim3 threadIdx;
inline dim3 blockIdx;

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidConfiguration,
  cudaErrorMemoryAllocation,
  cudaErrorLaunchFailure,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum {
  cudaMemPoolAttrReleaseThreshold,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaStreamNonBlocking,
  cudaDevAttrComputeCapabilityMajor,
  cudaLaunchAttributeProgrammaticStreamSerialization
};
using cudaStream_t = CUstream_st*;
using cudaMemPool_t = struct CUmemPoolHandle_st*;

struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};

struct cudaDeviceProp {
  const char* name;
  int major, minor, memoryPoolsSupported;

  int multiProcessorCount;
};

struct cudaLaunchAttribute {
  int id;
  struct {
    int programmaticStreamSerializationAllowed;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

inline const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }

inline cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

inline cudaError_t cudaDeviceGetAttribute(int* major, int /*attribute*/, int /*device*/) {
  *major = 9;
  return cudaSuccess;
}

inline cudaError_t cudaMallocHost(void** block, size_t size_bytes) {
  *block = std::memset(new char[size_bytes], 0xFF, size_bytes);
  return cudaSuccess;
}

inline cudaError_t cudaFreeHost(void* block) {
  delete[] static_cast<char*>(block);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties);
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMallocFromPoolAsync(void** block, size_t size_bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void* block, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* target, int value, size_t size_bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t size_bytes,
                            cudaMemcpyKind kind, cudaStream_t stream);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const unsigned thread_count = config->blockDim.x;
  if (config->gridDim.x == 0 || config->gridDim.x >> 31 != 0 || thread_count == 0 ||
      thread_count % emulator::kLanes != 0 || thread_count > emulator::kMaxThreads ||
      config->dynamicSmemBytes > emulator::kSharedBytes) {
    return cudaErrorInvalidConfiguration;
  }
  emulator::enqueue(config->stream, [shape = *config, kernel, ... values = Parameters(arguments)] {
    emulator::waiting_threads = 0;
    emulator::run_grid(shape.gridDim.x, shape.blockDim.x, shape.dynamicSmemBytes,
                       [&] { kernel(values...); });
    if (shape.numAttrs > 0 &&
        emulator::waiting_threads != int64_t{shape.gridDim.x} * shape.blockDim.x)
      emulator::fault("a thread that may start early does not wait for the kernel before it");
  });
  return cudaSuccess;
}

inline void cudaGridDependencySynchronize() { ++emulator::waiting_threads; }
inline void cudaTriggerProgrammaticLaunchCompletion() {}
inline void __threadfence() {}
template <class T>
T __ldcg(const T* address) {
  return *address;
}

inline void __syncthreads() { emulator::meet(emulator::Wait::kBarrier, ~0U, 0); }
inline void __syncwarp() { emulator::meet(emulator::Wait::kWarp, ~0U, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value,
              emulator::meet(emulator::Wait::kShuffle, mask, bits) + source % emulator::kLanes,
              sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % emulator::kLanes) ^ distance);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const uint64_t* votes = emulator::meet(emulator::Wait::kBallot, mask, vote ? 1 : 0);
  unsigned bits = 0;
  for (int lane = 0; lane < emulator::kLanes; ++lane) bits |= votes[lane] << lane;
  return bits;
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __float2int_rn(float value) {
  return std::isnan(value) ? 0 : static_cast<int>(std::lrint(value));
}

// Only for integers, whose sums have no order.
template <std::integral T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}
inline unsigned atomicExch(unsigned* address, unsigned value) {
  return std::exchange(*address, value);
}
inline unsigned atomicOr(unsigned* address, unsigned value) {
  return std::exchange(*address, *address | value);
}
template <std::unsigned_integral T>
T atomicMax(T* address, T value) {
  return std::exchange(*address, *address < value ? value : *address);
}
inline unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value) {
  return std::exchange(*address, *address == expected ? value : *address);
}
