// Benchmarks the same workloads on one CPU core, on several, and on the GPU.
#pragma once

#include <optional>

#include "common/training/trainer.h"
#include "jobs/job.h"
#include "jobs/speedup/timing.h"

namespace nnsim {

// The timings of one corpus in every phase. docs/devices.md defines the phases.
struct CorpusBenchmark {
  // Describes the model that one device trained.
  struct Outcome {
    int64_t step_count = 0;
    double accuracy = 0;   // P@1 on the training set
    double agreement = 0;  // fraction of top labels equal to those of the one-core baseline
    bool same_model = false;
  };

  std::string name;
  ReadReport read_report = {};
  std::vector<TimedRow> phases = {};
  std::vector<TimedRow> layers = {};  // one training step, for each batch size and layer
  std::vector<Outcome> outcomes = {};

  // A CPU must reproduce the baseline's model byte for byte. A GPU sums in a different order, so
  // its accuracy and predictions only have to be within a tolerance.
  bool agrees_with_baseline(size_t device, bool is_gpu) const;
};

// One BLAS operation at several sizes. With a GPU, each row has an extra last timing that includes
// the copies between host and device.
struct Sweep {
  std::string name;
  std::vector<int64_t> sizes = {};  // element count, or matrix dimension for gemm
  std::vector<double> flops = {};
  std::vector<TimedRow> rows = {};

  // Returns the size from which `column` is always faster than the first `cpu_count` columns.
  std::optional<int64_t> find_crossover_size(size_t column, size_t cpu_count) const;
};

// A job without inputs runs the built-in suite.
struct SpeedupJob : Job {
  TrainingOptions options;
  std::optional<std::string> report_path;
};

struct SpeedupReport {
  MachineDescription machine;
  std::vector<DeviceOptions> devices = {};  // the CPU at each thread count, then any GPU
  std::vector<std::string> device_names = {};
  std::string gpu_unavailable_reason = {};  // empty unless a GPU was requested and is missing
  double gpu_start_seconds = 0;
  std::vector<CorpusBenchmark> benchmarks = {};
  std::vector<TimedRow> matching = {};
  bool matches_agree = true;
  std::vector<Sweep> sweeps = {};
  double available_cpu = 1;  // the fraction of its threads' cores that the process could get

  bool is_gpu(size_t device) const { return devices[device].device == DeviceChoice::kGpu; }
  size_t get_cpu_count() const { return devices.size() - (has_gpu() ? 1 : 0); }
  bool has_gpu() const { return is_gpu(devices.size() - 1); }
  bool devices_agree() const;
};

SpeedupReport run_speedup(const SpeedupJob& job);

}  // namespace nnsim
