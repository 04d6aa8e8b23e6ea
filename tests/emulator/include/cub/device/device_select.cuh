#pragma once

#include <cub/storage.h>

namespace cub {

struct DeviceSelect {
  template <class In, class Out, class Count, class Test>
  static cudaError_t If(void* storage, size_t& size_bytes, In in, Out out, Count selected,
                        int items, Test test, cudaStream_t stream) {
    return run_with_storage(storage, size_bytes, items, stream, [=] {
      int count = 0;
      for (int i = 0; i < items; ++i) {
        if (test(in[i])) out[count++] = in[i];
      }
      *selected = count;
    });
  }
};

}  // namespace cub
