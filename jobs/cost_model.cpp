#include "jobs/cost_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace nnsim {
namespace {

constexpr int kMaxMultiprocessors = 200;
// For the feature-major copy of a shard of batches, or the workspaces of several streams.
constexpr int64_t kGpuWorkingBytes = int64_t{3} << 30;
// The rows, their feature-major copy, and the vocabulary before it is pruned.
constexpr int64_t kGpuBytesPerTextByte = 20;
constexpr int64_t kGpuBytesPerRowByte = 2;

double estimate_compute_seconds(const Workload& workload, double text_rate, double flops,
                                double moved_bytes) {
  return static_cast<double>(workload.input_bytes) * workload.text_cost / text_rate +
         std::max(workload.flops / flops, workload.moved_bytes / moved_bytes);
}

double estimate_pipe_seconds(const Workload& workload, const DeviceThroughput& rates) {
  return workload.is_piped
             ? static_cast<double>(workload.input_bytes + workload.row_bytes) / rates.pipe_bytes
             : 0;
}

double estimate_cpu_seconds(const Workload& workload, int thread_count,
                            const DeviceThroughput& rates) {
  const double core_seconds = estimate_compute_seconds(
      workload, workload.training ? rates.core_training_bytes : rates.core_simulation_bytes,
      rates.core_flops, rates.core_moved_bytes);
  return std::max(core_seconds / std::pow(thread_count, rates.scaling),
                  estimate_pipe_seconds(workload, rates));
}

double estimate_gpu_seconds(const Workload& workload, int thread_count, int multiprocessor_count,
                            const DeviceThroughput& rates) {
  const double host_seconds = static_cast<double>(workload.input_bytes) / rates.core_host_bytes /
                              std::pow(thread_count, rates.scaling);
  const double copy_seconds =
      static_cast<double>(workload.input_bytes + workload.row_bytes + workload.model_bytes) /
      rates.copy_bytes;
  const double kernel_seconds =
      estimate_compute_seconds(workload,
                               workload.training ? rates.multiprocessor_training_bytes
                                                 : rates.multiprocessor_simulation_bytes,
                               rates.multiprocessor_flops, rates.multiprocessor_moved_bytes) /
      multiprocessor_count;
  return rates.start_seconds + std::max(host_seconds + copy_seconds + kernel_seconds +
                                            static_cast<double>(workload.op_count) / rates.ops,
                                        estimate_pipe_seconds(workload, rates));
}

}  // namespace

bool dataset_fits_on_gpu(const Workload& workload, const gpu::GpuDescription& gpu) {
  return kGpuWorkingBytes + workload.model_bytes + kGpuBytesPerTextByte * workload.input_bytes +
             kGpuBytesPerRowByte * workload.row_bytes <
         gpu.free_bytes;
}

bool could_gpu_be_faster(const Workload& workload, int thread_count,
                         const DeviceThroughput& rates) {
  return estimate_gpu_seconds(workload, thread_count, kMaxMultiprocessors, rates) <
         estimate_cpu_seconds(workload, thread_count, rates);
}

DeviceDecision choose_device(const Workload& workload, int thread_count,
                             const std::function<gpu::GpuDescription()>& describe_gpu,
                             const DeviceThroughput& rates) {
  if (workload.input_bytes < 0) return {false, "the job's size is not known beforehand"};
  const double cpu_seconds = estimate_cpu_seconds(workload, thread_count, rates);
  const std::string cpu_text = fmt::format("about {:.2g} s on the CPU", cpu_seconds);
  if (!could_gpu_be_faster(workload, thread_count, rates))
    return {false, cpu_text + ", and no GPU would repay its start and copies"};
  const gpu::GpuDescription gpu = describe_gpu();
  if (!gpu.unavailable_reason.empty())
    return {false, "there is no usable GPU: " + gpu.unavailable_reason};
  if (kGpuWorkingBytes + workload.model_bytes > gpu.free_bytes)
    return {false, fmt::format("the model does not fit in the GPU's {} free MB",
                               gpu.free_bytes / 1000000)};
  const double gpu_seconds =
      estimate_gpu_seconds(workload, thread_count, gpu.multiprocessor_count, rates);
  return {gpu_seconds < cpu_seconds,
          fmt::format("{}, and {:.2g} s on the {} with its start and copies", cpu_text, gpu_seconds,
                      gpu.name)};
}

// A core's time to scan a byte grows about as the cube root of entry_count, in the measurements of
// docs/benchmarks.md from 100 to 650,000 entries.
Workload estimate_match_workload(int64_t text_bytes, int64_t entry_count, bool substrings,
                                 const DeviceThroughput& rates) {
  const double scan_seconds = (substrings ? 2e-10 : 1e-10) * std::cbrt(entry_count);
  return {.input_bytes = text_bytes,
          .text_cost = (scan_seconds + 1 / rates.core_host_bytes) * rates.core_simulation_bytes};
}

}  // namespace nnsim
