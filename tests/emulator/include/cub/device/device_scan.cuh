#pragma once

#include <cub/storage.h>

#include <numeric>

namespace cub {

struct DeviceScan {
  template <std::integral T>
  static cudaError_t ExclusiveSum(void* storage, size_t& size_bytes, const T* in, T* out, int items,
                                  cudaStream_t stream) {
    return run_with_storage(storage, size_bytes, items, stream,
                            [=] { std::exclusive_scan(in, in + items, out, T{0}); });
  }
};

}  // namespace cub
