#include "jobs/speedup/speedup.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"
#include "jobs/speedup/report.h"

namespace nnsim::cli {
namespace {

// Returns one column's statistics, each as an object keyed by row name.
Json column_to_json(std::span<const TimedRow> rows, size_t column) {
  Json object;
  for (const TimedRow& row : rows) {
    const Timing& timing = row.timings[column];
    object["seconds"][row.name] = timing.median;
    object["speedup"][row.name] = row.get_speedup(column);
    object["quartiles"][row.name] = {timing.lower_quartile, timing.upper_quartile};
    object["runs"][row.name] = timing.run_count;
  }
  return object;
}

Json devices_to_json(const SpeedupReport& report, std::span<const TimedRow> rows) {
  Json devices = Json::array();
  for (const std::string& name : get_column_names(report, rows[0])) {
    Json device = {{"device", name}};
    device.update(column_to_json(rows, devices.size()));
    devices.push_back(device);
  }
  return devices;
}

Json benchmark_to_json(const SpeedupReport& report, const CorpusBenchmark& benchmark) {
  Json devices = devices_to_json(report, benchmark.phases);
  for (size_t device = 0; device < devices.size(); ++device) {
    const CorpusBenchmark::Outcome& outcome = benchmark.outcomes[device];
    devices[device].update({{"steps", outcome.step_count},
                            {"accuracy", outcome.accuracy},
                            {"agreement", outcome.agreement},
                            {"same_model", outcome.same_model}});
    if (!benchmark.layers.empty())
      devices[device]["layers"] = column_to_json(benchmark.layers, device);
  }
  return {{"documents", benchmark.read_report.document_count}, {"devices", devices}};
}

Json to_json(const SpeedupReport& report) {
  Json object = benchmark_to_json(report, report.benchmarks.front());
  object.update(
      {{"gpu_obstacle",
        report.gpu_unavailable_reason.empty() ? Json() : Json(report.gpu_unavailable_reason)},
       {"available_cpu", report.available_cpu},
       {"gpu_start_seconds", report.gpu_start_seconds},
       {"devices_agree", report.devices_agree()}});
  if (report.sweeps.empty()) return object;
  object["cnn"] = benchmark_to_json(report, report.benchmarks.back());
  object["match"]["devices"] = devices_to_json(report, report.matching);
  for (const Sweep& sweep : report.sweeps) {
    const size_t gpu = report.get_cpu_count();
    const auto find_crossover = [&](size_t column) {
      const auto size = report.has_gpu() ? sweep.find_crossover_size(column, gpu) : std::nullopt;
      return size ? Json(*size) : Json();
    };
    object["blas"][sweep.name] = {{"sizes", sweep.sizes},
                                  {"devices", devices_to_json(report, sweep.rows)},
                                  {"gpu_ahead_from", find_crossover(gpu)},
                                  {"gpu_with_copies_ahead_from", find_crossover(gpu + 1)}};
  }
  return object;
}

void print_timings(const SpeedupReport& report) {
  const auto print = [](const TextTable& table, const std::string& remark = "") {
    print_table(table, true);
    fmt::print("{}{}\n", remark, remark.empty() ? "" : "\n");
  };
  for (const CorpusBenchmark& benchmark : report.benchmarks) {
    print(make_benchmark_table(report, benchmark));
    if (!benchmark.layers.empty())
      print(make_timing_table(report, "one step of each layer", benchmark.layers));
  }
  if (!report.matching.empty())
    print(make_timing_table(report, "lexicon matching", report.matching));
  for (const Sweep& sweep : report.sweeps)
    print(make_timing_table(report, "BLAS", sweep.rows), format_crossover(report, sweep));
  for (const std::string& remark : make_remarks(report)) fmt::print("{}\n", remark);
}

}  // namespace

void run_speedup_command(CommandLine& line) {
  SpeedupJob job;
  bool json = false;
  add_json_option(line, json);
  line.add_string("report", "FILE.html", job.report_path,
                  "also write an HTML report with speedups, scaling curves and crossovers");
  add_training_options(line, job.options);
  add_job_options(line, job);
  job.inputs = line.parse_arguments(0, CommandLine::kUnlimited);
  validate_report_path(job.report_path, json);

  const SpeedupReport report = run_with_progress(job, run_speedup);
  log_read_diagnostics(report.benchmarks.front().read_report);
  constexpr double kMinAvailableCpu = 0.8;
  if (report.available_cpu < kMinAvailableCpu) {
    log_info(fmt::format(
        "warning: the machine is busy: nnsim got {:.0f}% of the CPU time that it asked for, so the "
        "speedups are unreliable\n  Stop the other programs, or lower --threads.",
        100 * report.available_cpu));
  }
  if (json) {
    print_json(to_json(report));
  } else if (job.report_path != "-") {
    print_timings(report);
  }
  if (!report.devices_agree())
    throw Error("the devices' results do not agree",
                "Use --device cpu --threads 1 until the cause is found.");
}

}  // namespace nnsim::cli
