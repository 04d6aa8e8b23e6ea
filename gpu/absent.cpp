#include <stdexcept>

#include "gpu/device.h"

namespace nnsim::gpu {

int count_gpus() { return 0; }

GpuDescription describe_gpu(int /*device*/) { return {"this nnsim was built without CUDA"}; }

std::unique_ptr<Backend> create_backend(int /*device*/, int64_t /*shard_entries*/) {
  throw std::logic_error(describe_gpu().unavailable_reason);
}

}  // namespace nnsim::gpu
