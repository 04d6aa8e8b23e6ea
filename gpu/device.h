// The GPU as the rest of the program sees it. A build without CUDA links absent.cpp instead.
#pragma once

#include <memory>
#include <string>

#include "common/backend/backend.h"

namespace nnsim::gpu {

struct GpuDescription {
  std::string unavailable_reason;  // if it is empty, the other members are valid
  std::string name = {};
  std::string compute_capability = {};
  int64_t memory_bytes = 0;
  int64_t free_bytes = 0;
  int multiprocessor_count = 0;
};

// Devices are numbered from 0 among those in CUDA_VISIBLE_DEVICES.
int count_gpus();
GpuDescription describe_gpu(int device = 0);

// The feature-major copy of the batches is sorted in shards of about this many entries.
constexpr int64_t kShardEntries = int64_t{1} << 26;
// A GPU backend's DeviceInfo::text_batch_bytes and DeviceInfo::activation_floats.
constexpr int64_t kTextBatchBytes = int64_t{2} << 20;
constexpr int64_t kActivationFloats = int64_t{16} << 20;
// About the device memory that a backend takes to classify a batch of text, beside the model.
constexpr int64_t kWorkspaceBytes = int64_t{384} << 20;

// Requires a device without an unavailable_reason. Each backend has its own stream and memory pool,
// and any number may run on a device at once.
std::unique_ptr<Backend> create_backend(int device = 0, int64_t shard_entries = kShardEntries);

}  // namespace nnsim::gpu
