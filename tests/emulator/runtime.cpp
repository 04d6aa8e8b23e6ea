// Devices, streams and memory. Any host thread may call; one stream's work runs at a time.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>

struct CUstream_st {
  int device;
  std::vector<std::function<void()>> queue = {};
};

struct CUmemPoolHandle_st {
  int device;
  size_t used_bytes = 0;
  size_t peak_bytes = 0;
};

namespace emulator {
namespace {

// Addresses are never reused, so any use after a free is caught.
constexpr size_t kAddressBytes = size_t{16} << 30;
constexpr size_t kAlignment = 256;

struct Allocation {
  size_t size_bytes;
  cudaMemPool_t pool;
};

struct Device {
  bool contains(const void* address) const {
    return address >= base && address < base + kAddressBytes;
  }

  char* const base = static_cast<char*>(
      mmap(nullptr, kAddressBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t next_offset = 0;
  size_t used_bytes = 0;
  size_t reserved_bytes = 0;
  int64_t wait_count = 0;
  std::map<void*, Allocation> allocations;
};

Device& get_device(int index) {
  static std::array<Device, 4> devices;
  return devices.at(index);
}

std::recursive_mutex device_mutex;
std::atomic<bool> has_faulted = false;
size_t limit_bytes = SIZE_MAX;
int device_count = 1;
thread_local int current_device = 0;

}  // namespace

void enqueue(CUstream_st* stream, std::function<void()> work) {
  if (stream->device != current_device) fault("a stream is used while another device is current");
  const std::lock_guard lock(device_mutex);
  stream->queue.push_back(std::move(work));
}

void fault(const char* reason) {
  std::fprintf(stderr, "emulator: %s\n", reason);
  has_faulted = true;
}

void set_memory_limit(size_t size_bytes) { limit_bytes = size_bytes; }
void set_device_count(int count) { device_count = count; }
size_t get_reserved_bytes(int device) { return get_device(device).reserved_bytes; }
int64_t get_wait_count(int device) { return get_device(device).wait_count; }

}  // namespace emulator

using emulator::current_device;
using emulator::Device;
using emulator::device_mutex;
using emulator::get_device;

cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::device_count;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device >= emulator::device_count) return cudaErrorInvalidValue;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"emulator", 9, 0, 1, 1};
  return device < emulator::device_count ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  const std::lock_guard lock(device_mutex);
  *total_bytes = emulator::kAddressBytes;
  *free_bytes = emulator::kAddressBytes - get_device(current_device).used_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  *pool = new CUmemPoolHandle_st{properties->location.id};
  return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  const std::lock_guard lock(device_mutex);
  if (pool->used_bytes > 0) emulator::fault("an array outlives its backend");
  get_device(pool->device).reserved_bytes -= pool->peak_bytes;
  delete pool;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{current_device};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(device_mutex);
  Device& device = get_device(stream->device);
  ++device.wait_count;
  if (stream->queue.empty()) return emulator::has_faulted ? cudaErrorLaunchFailure : cudaSuccess;
  mprotect(device.base, device.next_offset, PROT_READ | PROT_WRITE);
  for (const std::function<void()>& work : stream->queue) {
    if (!emulator::has_faulted) work();
  }
  stream->queue.clear();
  mprotect(device.base, device.next_offset, PROT_NONE);
  return emulator::has_faulted ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** block, size_t size_bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const std::lock_guard lock(device_mutex);
  Device& device = get_device(pool->device);
  const size_t span_bytes = (size_bytes / emulator::kAlignment + 2) * emulator::kAlignment;
  if (device.used_bytes + size_bytes > emulator::limit_bytes ||
      device.next_offset + span_bytes > emulator::kAddressBytes)
    return cudaErrorMemoryAllocation;
  char* start = device.base + device.next_offset;
  device.next_offset += span_bytes;
  device.used_bytes += size_bytes;
  pool->used_bytes += size_bytes;
  if (pool->used_bytes > pool->peak_bytes)
    device.reserved_bytes += pool->used_bytes - std::exchange(pool->peak_bytes, pool->used_bytes);
  device.allocations[start] = {size_bytes, pool};
  ASAN_POISON_MEMORY_REGION(start, span_bytes);
  emulator::enqueue(stream, [=] {
    ASAN_UNPOISON_MEMORY_REGION(start, size_bytes);
    std::memset(start, 0xFF, size_bytes);
  });
  *block = start;
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
  const std::lock_guard lock(device_mutex);
  Device& device = get_device(stream->device);
  const auto node = device.allocations.extract(block);
  if (node.empty()) {
    emulator::fault("a block is freed that was not allocated");
    return cudaErrorInvalidValue;
  }
  const emulator::Allocation allocation = node.mapped();
  device.used_bytes -= allocation.size_bytes;
  allocation.pool->used_bytes -= allocation.size_bytes;
  emulator::enqueue(stream, [=] { ASAN_POISON_MEMORY_REGION(block, allocation.size_bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t size_bytes, cudaStream_t stream) {
  if (!get_device(stream->device).contains(target)) return cudaErrorInvalidValue;
  emulator::enqueue(stream, [=] { std::memset(target, value, size_bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t size_bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const Device& device = get_device(stream->device);
  if (device.contains(target) != (kind != cudaMemcpyDeviceToHost) ||
      device.contains(source) != (kind != cudaMemcpyHostToDevice))
    return cudaErrorInvalidValue;
  emulator::enqueue(stream, [=] { std::memcpy(target, source, size_bytes); });
  return cudaSuccess;
}
