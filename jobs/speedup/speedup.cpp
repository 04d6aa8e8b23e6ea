#include "jobs/speedup/speedup.h"

#include <ctime>

#include "data/bytes/output_file.h"
#include "jobs/speedup/corpus_benchmark.h"
#include "jobs/speedup/report.h"
#include "jobs/speedup/suite.h"

namespace nnsim {
namespace {

constexpr double kBudgetSecondsPerDevice = 4;

// Returns the fraction of thread_count cores that the process gets when it asks for all of them.
double measure_available_cpu(int thread_count) {
  constexpr double kSeconds = 0.1;
  ThreadPool pool(thread_count);
  const std::clock_t start = std::clock();
  const Stopwatch stopwatch;
  pool.run(thread_count, [&](int64_t, int) {
    while (stopwatch.get_seconds() < kSeconds) continue;
  });
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC /
         (stopwatch.get_seconds() * thread_count);
}

// Must precede every other CUDA call, because it times the once-per-process CUDA initialisation.
SpeedupReport find_devices(DeviceOptions device_options) {
  const Stopwatch stopwatch;
  const bool requests_gpu = device_options.device != DeviceChoice::kCpu;
  SpeedupReport report{requests_gpu ? describe_machine() : describe_processor()};
  if (device_options.device == DeviceChoice::kGpu) require_gpu();
  if (requests_gpu) report.gpu_unavailable_reason = report.machine.gpu.unavailable_reason;
  const bool has_gpu = requests_gpu && report.gpu_unavailable_reason.empty();
  if (has_gpu) {
    gpu::create_backend()->synchronize();
    report.gpu_start_seconds = stopwatch.get_seconds();
  }
  for (int thread_count = 1; thread_count < device_options.thread_count; thread_count *= 2)
    report.devices.push_back({DeviceChoice::kCpu, thread_count});
  report.devices.push_back({DeviceChoice::kCpu, device_options.thread_count});
  if (has_gpu) report.devices.push_back({DeviceChoice::kGpu, device_options.thread_count});
  for (const DeviceOptions& device : report.devices)
    report.device_names.push_back(
        ExecutionContext(device, {}).get_backend().get_device_info().name);
  return report;
}

}  // namespace

bool SpeedupReport::devices_agree() const {
  bool all_agree = matches_agree;
  for (const CorpusBenchmark& benchmark : benchmarks) {
    for (size_t device = 0; device < devices.size(); ++device)
      all_agree &= benchmark.agrees_with_baseline(device, is_gpu(device));
  }
  return all_agree;
}

SpeedupReport run_speedup(const SpeedupJob& job) {
  if (job.inputs.empty() && !job.options.layers.empty())
    throw UsageError("--layers needs a corpus",
                     "Name a corpus, or omit --layers to run the built-in suite.");
  std::optional<OutputFile> report_file;
  if (job.report_path)
    report_file.emplace(*job.report_path, job.find_files().get_paths(),
                        FileName(*job.report_path).compression);
  SpeedupReport report = find_devices(job.device_options);
  const double available_before = measure_available_cpu(job.device_options.thread_count);
  if (job.inputs.empty()) {
    run_suite(job, report);
  } else {
    report.benchmarks.push_back(benchmark_corpus(job, report, kBudgetSecondsPerDevice));
  }
  report.available_cpu =
      std::min(available_before, measure_available_cpu(job.device_options.thread_count));
  if (report_file) {
    report_file->write(render_speedup_report(report));
    report_file->commit();
  }
  return report;
}

}  // namespace nnsim
