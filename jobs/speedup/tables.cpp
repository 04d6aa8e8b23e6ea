#include "jobs/speedup/report.h"

#include <fmt/format.h>

namespace nnsim {

std::string format_duration(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.2f} s", seconds);
  return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", 1e3 * seconds)
                              : fmt::format("{:.3g} \u00B5s", 1e6 * seconds);
}

std::vector<std::string> get_column_names(const SpeedupReport& report, const TimedRow& row) {
  std::vector<std::string> names = report.device_names;
  if (row.timings.size() > names.size()) names.emplace_back("gpu with copies");
  return names;
}

TextTable make_timing_table(const SpeedupReport& report, const std::string& title,
                            std::span<const TimedRow> rows) {
  TextTable table = {get_column_names(report, rows[0])};
  table.front().insert(table.front().begin(), title);
  for (const TimedRow& row : rows) {
    std::vector<std::string>& cells = table.emplace_back(1, row.name);
    for (size_t device = 0; device < row.timings.size(); ++device) {
      const Timing& timing = row.timings[device];
      cells.push_back(fmt::format(
          "{} {:>5} {:5.1f}x", format_duration(timing.median),
          timing.run_count > 1 ? fmt::format("\u00B1{:.0f}%", 100 * timing.get_spread()) : "once",
          row.get_speedup(device)));
    }
  }
  if (!report.gpu_unavailable_reason.empty()) {
    for (std::vector<std::string>& cells : table)
      cells.emplace_back(&cells == table.data() ? "gpu" : "none");
  }
  return table;
}

TextTable make_benchmark_table(const SpeedupReport& report, const CorpusBenchmark& benchmark) {
  TextTable table = make_timing_table(report, benchmark.name, benchmark.phases);
  std::vector<std::string> accuracies = {"P@1 on the training set"};
  std::vector<std::string> agreements = {"compared with one core"};
  for (const CorpusBenchmark::Outcome& outcome : benchmark.outcomes) {
    accuracies.push_back(fmt::format("{:.4f}", outcome.accuracy));
    agreements.push_back(outcome.same_model
                             ? "identical model"
                             : fmt::format("{:.2f}% identical labels", 100 * outcome.agreement));
  }
  for (std::vector<std::string>* cells : {&accuracies, &agreements}) {
    cells->resize(table.front().size(), "none");
    table.push_back(*cells);
  }
  return table;
}

std::string format_crossover(const SpeedupReport& report, const Sweep& sweep) {
  if (!report.has_gpu()) return "";
  const size_t gpu = report.get_cpu_count();
  const auto describe = [&](size_t column) {
    const std::optional<int64_t> size = sweep.find_crossover_size(column, gpu);
    return size ? fmt::format("from size {}", *size) : "at none of these sizes";
  };
  return fmt::format("The GPU is faster {}, and including copies {}.", describe(gpu),
                     describe(gpu + 1));
}

std::vector<std::string> make_remarks(const SpeedupReport& report) {
  std::vector<std::string> remarks = {
      "Each cell shows the median time, the spread of the runs, and the speedup over one core."};
  if (!report.gpu_unavailable_reason.empty())
    remarks.push_back("No GPU: " + report.gpu_unavailable_reason + ".");
  if (report.gpu_start_seconds > 0) {
    remarks.push_back(fmt::format("The GPU's end-to-end rows include {} of CUDA initialisation.",
                                  format_duration(report.gpu_start_seconds)));
  }
  if (report.devices.size() > 1)
    remarks.emplace_back(report.devices_agree() ? "The devices agree."
                                                : "The devices DO NOT agree.");
  return remarks;
}

}  // namespace nnsim
