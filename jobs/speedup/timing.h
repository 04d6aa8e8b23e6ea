// Repeats a measurement and summarises its run times.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "common/base/stopwatch.h"

namespace nnsim {

// Times are in seconds. With fewer than five runs, the quartiles are the minimum and maximum.
struct Timing {
  double median = 0;
  double lower_quartile = 0;
  double upper_quartile = 0;
  int64_t run_count = 0;

  static Timing from_samples(std::vector<double> seconds) {
    std::ranges::sort(seconds);
    const size_t last = seconds.size() - 1;
    return {seconds[last / 2], seconds[last / 4], seconds[last - last / 4], std::ssize(seconds)};
  }

  // Returns half the interquartile range, as a fraction of the median.
  double get_spread() const { return (upper_quartile - lower_quartile) / median / 2; }
};

// One workload with a timing for each device. Column 0 is the baseline, one CPU core.
struct TimedRow {
  std::string name;
  std::vector<Timing> timings = {};

  double get_speedup(size_t column) const { return timings[0].median / timings[column].median; }
  size_t find_fastest_column() const {
    return std::ranges::min_element(timings, {}, &Timing::median) - timings.begin();
  }
};

// Calls `run` once to warm up, then three to five times as `budget_seconds` allows. If the first
// run exceeds the budget, it is the only result, because cold caches are a small part of its time.
template <class Result>
std::vector<Result> run_repeatedly(double budget_seconds, const std::function<Result()>& run) {
  constexpr size_t kMinRuns = 3;
  constexpr size_t kMaxRuns = 5;
  const Stopwatch stopwatch;
  std::vector<Result> results = {run()};
  if (stopwatch.get_seconds() > budget_seconds) return results;
  results.clear();
  while (results.size() < kMinRuns ||
         (results.size() < kMaxRuns && stopwatch.get_seconds() < budget_seconds))
    results.push_back(run());
  return results;
}

}  // namespace nnsim
