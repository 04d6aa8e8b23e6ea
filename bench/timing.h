// Helpers shared by the C++ benchmark drivers.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "common/base/mapped_file.h"
#include "common/base/stopwatch.h"
#include "data/strings.h"
#include "jobs/execution_context.h"

namespace nnsim {

inline ExecutionContext create_context(const std::string& device, const std::string& threads) {
  return ExecutionContext(
      {device == "gpu" ? DeviceChoice::kGpu : DeviceChoice::kCpu, std::stoi(threads)}, {});
}

// Returns the minimum time of `work` over 2 to kMaxRuns runs, stopping after one second in total.
template <class Work>
double measure_min_seconds(const Work& work) {
  constexpr int kMaxRuns = 15;
  const Stopwatch total_time;
  double min_seconds = 1e9;
  for (int run = 0; run < kMaxRuns && (run < 2 || total_time.get_seconds() < 1); ++run) {
    const Stopwatch run_time;
    work();
    min_seconds = std::min(min_seconds, run_time.get_seconds());
  }
  return min_seconds;
}

inline std::string read_file(const std::string& path) {
  const MappedFile file(path);
  return {reinterpret_cast<const char*>(file.get_bytes().data()), file.get_bytes().size()};
}

inline std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(get_first_line(text).size()))
    lines.push_back(strip_line_end(get_first_line(text)));
  return lines;
}

// Calls `run` with the command-line arguments, and returns the exit status.
inline int run_benchmark(int argc, char** argv, int min_argument_count, const char* usage,
                         void (*run)(std::span<const std::string> arguments)) {
  try {
    if (argc <= min_argument_count) throw std::runtime_error(std::string("Usage: ") + usage);
    run(std::vector<std::string>(argv + 1, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

}  // namespace nnsim
