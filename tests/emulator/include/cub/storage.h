#pragma once

#include <cuda_runtime.h>

namespace cub {

// Answers the size query, or queues work that overwrites its storage as CUB would.
inline cudaError_t run_with_storage(void* storage, size_t& size_bytes, int items,
                                    cudaStream_t stream, const std::function<void()>& work) {
  const size_t needed = 256 + items / 8;
  if (storage == nullptr) {
    size_bytes = needed;
    return cudaSuccess;
  }
  if (size_bytes < needed || items < 0) return cudaErrorInvalidValue;
  emulator::enqueue(stream, work);
  return cudaMemsetAsync(storage, 0xFF, needed, stream);
}

}  // namespace cub
