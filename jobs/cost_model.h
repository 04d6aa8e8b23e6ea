// The cost model of `--device auto`. It takes no timings, so a job gets the same device each time.
#pragma once

#include <functional>
#include <string>

#include "gpu/device.h"

namespace nnsim {

// What is known about a job's size.
struct Workload {
  int64_t input_bytes = -1;  // of text to extract features from; -1 if unknown
  bool training = false;
  int64_t row_bytes = 0;    // of existing rows, which a GPU must receive
  double flops = 0;         // of the layers
  double moved_bytes = 0;   // by the layers
  int64_t op_count = 0;     // of ops that each depend on the previous one
  int64_t model_bytes = 0;  // with the optimiser's state
  double text_cost = 1;     // of a byte, relative to a model without character n-grams
  bool is_piped = false;
};

// Rates per second. The CPU's are measured on one Zen 3 core, and the GPU's are estimates.
struct DeviceThroughput {
  double core_training_bytes = 15e6;  // of text, through reading and training
  double core_simulation_bytes = 80e6;
  double core_host_bytes = 600e6;  // reading and normalising, which a GPU leaves to the host
  double core_flops = 80e9;
  double core_moved_bytes = 15e9;
  double scaling = 0.9;  // n cores are as fast as n to this power

  double multiprocessor_training_bytes = 8e6;
  double multiprocessor_simulation_bytes = 80e6;
  double multiprocessor_flops = 100e9;
  double multiprocessor_moved_bytes = 8e9;
  double copy_bytes = 8e9;
  double ops = 100e3;
  double start_seconds = 0.4;  // with the self-check

  double pipe_bytes = 1.5e9;
};

struct DeviceDecision {
  bool uses_gpu;
  std::string reason;
};

// describe_gpu initialises CUDA, so it is called only if the largest GPU would be faster.
DeviceDecision choose_device(const Workload& workload, int thread_count,
                             const std::function<gpu::GpuDescription()>& describe_gpu,
                             const DeviceThroughput& rates = {});
bool could_gpu_be_faster(const Workload& workload, int thread_count, const DeviceThroughput& rates);

// Whether training can keep its whole corpus on the GPU. Otherwise it sends it in shards.
bool dataset_fits_on_gpu(const Workload& workload, const gpu::GpuDescription& gpu);

Workload estimate_match_workload(int64_t text_bytes, int64_t entry_count, bool substrings,
                                 const DeviceThroughput& rates);

}  // namespace nnsim
