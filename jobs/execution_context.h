// Choosing the device that a job runs on.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/backend/backend.h"
#include "common/base/thread_pool.h"
#include "jobs/cost_model.h"

namespace nnsim {

enum class DeviceChoice { kAuto, kCpu, kGpu };

// The values of --device, in the order of DeviceChoice.
constexpr std::string_view kDeviceNames[] = {"auto", "cpu", "gpu"};

struct DeviceOptions {
  DeviceChoice device = DeviceChoice::kAuto;
  int thread_count = get_usable_core_count();
  bool verbose = false;
  DeviceThroughput throughput = {};  // for the estimates of `auto`
};

// Throws, with the reason, unless a GPU is usable.
void require_gpu();

// Whether this process was forked from one that had used the GPU. CUDA does not work there, so its
// jobs run on the CPU.
bool is_gpu_inherited();

// The threads and the backend of one job.
class ExecutionContext {
 public:
  // The pool has pool_thread_count threads, or by default device_options.thread_count.
  ExecutionContext(DeviceOptions device_options, Workload workload,
                   std::optional<int> pool_thread_count = {});

  // The context stays on the CPU until select_device.
  explicit ExecutionContext(DeviceOptions device_options)
      : ExecutionContext(device_options.thread_count, device_options) {}

  void select_device(const Workload& workload);
  // Repeats the choice of `auto` with a better estimate, if the job is still on the CPU.
  void update_device_choice(const Workload& workload);

  int get_thread_count() const { return device_options_.thread_count; }
  ThreadPool& get_pool() { return pool_; }
  Backend& get_backend() { return gpu_ ? *gpu_ : *cpu_; }
  Backend& get_cpu_backend() { return *cpu_; }
  bool is_on_gpu() const { return gpu_ != nullptr; }
  // The backend's name, with the reason for the choice if it is verbose or the GPU is excluded.
  std::string describe_device() const;

 private:
  ExecutionContext(int pool_thread_count, DeviceOptions device_options);

  void create_gpu_backend();

  DeviceOptions device_options_;
  ThreadPool pool_;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Backend> gpu_;
  std::string reason_;
  bool is_gpu_excluded_ = false;  // for reason_, whatever the workload
};

// Returns whether a small training run gives the same predictions on both backends.
bool backends_agree(Backend& first, Backend& second, ThreadPool& pool);

struct MachineDescription {
  std::string processor;
  std::string vector_instructions;
  int cores;
  gpu::GpuDescription gpu;
};

MachineDescription describe_machine();
// The same without starting CUDA.
MachineDescription describe_processor();

}  // namespace nnsim
