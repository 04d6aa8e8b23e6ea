#include "jobs/speedup/report.h"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "jobs/diagnostics.h"
#include "jobs/html/page.h"

namespace nnsim {
namespace {

constexpr size_t kColourCount = 8;  // classes s0 to s7 in page.css

struct Series {
  std::string name;             // empty for the dashed guide line
  std::vector<double> ys = {};  // one positive value for each x
};

std::string format_tick(double value) {
  if (value >= 0x1p20) return fmt::format("{:g}Mi", value / 0x1p20);
  return value >= 0x1p12 ? fmt::format("{:g}Ki", value / 0x1p10) : fmt::format("{:g}", value);
}

// Returns the data of plot.html with two logarithmic axes. `xs` has two or more ascending values.
Json make_log_plot(const char* x_title, const char* y_title, const std::vector<double>& xs,
                   const std::vector<Series>& all_series) {
  const auto [min_y, max_y] =
      std::ranges::minmax(all_series | std::views::transform(&Series::ys) | std::views::join);
  const double base = max_y / min_y > 100 ? 10 : 2;
  const auto to_exponent = [&](double y) { return std::log(y) / std::log(base); };
  const int bottom = static_cast<int>(std::floor(to_exponent(min_y)));
  const int top = std::max(bottom + 1, static_cast<int>(std::ceil(to_exponent(max_y))));
  const auto make_point = [&](double x, double y, const std::string& text) {
    return html::make_point(std::log(x / xs.front()) / std::log(xs.back() / xs.front()),
                            (to_exponent(y) - bottom) / (top - bottom), text);
  };
  Json plot = {{"x_title", x_title}, {"y_title", y_title}};
  for (const double x : xs) plot["x_ticks"].push_back(make_point(x, min_y, format_tick(x)));
  for (int exponent = bottom; exponent <= top; ++exponent) {
    const double y = std::pow(base, exponent);
    plot["y_ticks"].push_back(make_point(xs[0], y, fmt::format("{:g}", y)));
  }
  for (size_t index = 0; const auto& [name, ys] : all_series) {
    Json points;
    for (const auto [x, y] : std::views::zip(xs, ys))
      points.push_back(make_point(x, y, fmt::format("{:.3g}", y)));
    if (name.empty()) {
      plot["guide"] = points;
    } else {
      plot["series"].push_back(
          {{"name", name}, {"colour", index++ % kColourCount}, {"points", points}});
    }
  }
  return plot;
}

Json make_scaling_plot(const SpeedupReport& report, std::span<const TimedRow> rows) {
  if (report.get_cpu_count() < 2) return {};
  std::vector<double> thread_counts(report.get_cpu_count());
  for (size_t i = 0; i < thread_counts.size(); ++i)
    thread_counts[i] = report.devices[i].thread_count;
  std::vector<Series> series = {{"", thread_counts}};
  for (const TimedRow& row : rows) {
    if (row.name.ends_with("end to end")) continue;
    series.push_back({row.name});
    for (size_t i = 0; i < thread_counts.size(); ++i)
      series.back().ys.push_back(row.get_speedup(i));
  }
  return make_log_plot("Threads", "Speedup", thread_counts, series);
}

Json make_sweep_plot(const SpeedupReport& report, const Sweep& sweep) {
  std::vector<Series> series;
  for (size_t column = 0; const std::string& name : get_column_names(report, sweep.rows[0])) {
    series.push_back({name});
    for (const auto [flops, row] : std::views::zip(sweep.flops, sweep.rows))
      series.back().ys.push_back(1e-9 * flops / row.timings[column].median);
    ++column;
  }
  Json plot = make_log_plot(sweep.name == "gemm" ? "Matrix dimension" : "Elements", "GFLOP/s",
                            {sweep.sizes.begin(), sweep.sizes.end()}, series);
  plot.update({{"operation", sweep.name}, {"crossover", format_crossover(report, sweep)}});
  return plot;
}

Json make_bar_chart(const std::string& heading, const std::string& note,
                    std::span<const TimedRow> rows) {
  double max_speedup = 1;
  for (const TimedRow& row : rows)
    max_speedup = std::max(max_speedup, row.get_speedup(row.find_fastest_column()));
  Json chart = {{"heading", heading}, {"note", note}};
  for (const TimedRow& row : rows) {
    Json bars;
    for (size_t i = 0; i < row.timings.size(); ++i) {
      bars.push_back({{"colour", i % kColourCount},
                      {"width", row.get_speedup(i) / max_speedup},
                      {"speedup", row.get_speedup(i)},
                      {"duration", format_duration(row.timings[i].median)}});
    }
    chart["bar_groups"].push_back({{"name", row.name}, {"bars", bars}});
  }
  return chart;
}

// The sort key of a cell is its median time in `timed_rows`, or 0 if it has none.
Json make_sortable_table(const char* heading, const TextTable& table,
                         std::span<const TimedRow> timed_rows) {
  Json data = {
      {"heading", heading}, {"corner", table[0][0]}, {"columns", std::span(table[0]).subspan(1)}};
  for (size_t row = 0; row + 1 < table.size(); ++row) {
    Json cells;
    for (size_t i = 0; i + 1 < table[row + 1].size(); ++i) {
      const bool is_timed = row < timed_rows.size() && i < timed_rows[row].timings.size();
      cells.push_back({{"text", table[row + 1][i + 1]},
                       {"seconds", is_timed ? timed_rows[row].timings[i].median : 0}});
    }
    data["rows"].push_back({{"name", table[row + 1][0]}, {"cells", cells}});
  }
  return data;
}

void add_benchmark(const SpeedupReport& report, const CorpusBenchmark& benchmark, Json& data) {
  const auto& [name, read_report, phases, layers, outcomes] = benchmark;
  const TimedRow& training = *std::ranges::find(phases, "train end to end", &TimedRow::name);
  const size_t fastest = training.find_fastest_column();
  data["fastest_training"].push_back({{"name", name},
                                      {"speedup", training.get_speedup(fastest)},
                                      {"device", report.device_names[fastest]}});
  Json& section = data["benchmarks"].emplace_back(make_bar_chart(
      "Speedup on " + name, format_count(read_report.document_count, "document"), phases));
  section["scaling"] = make_scaling_plot(report, phases);
  section["tables"].push_back(
      make_sortable_table("Times and accuracy", make_benchmark_table(report, benchmark), phases));
  if (layers.empty()) return;
  section["tables"].push_back(
      make_sortable_table("Forward pass, backward pass and update per layer",
                          make_timing_table(report, "layer", layers), layers));
}

}  // namespace

std::string render_speedup_report(const SpeedupReport& report) {
  const MachineDescription& machine = report.machine;
  Json data = {{"title", "nnsim speedup"},
               {"remarks", make_remarks(report)},
               {"processor", machine.processor},
               {"cores", format_count(machine.cores, "core")},
               {"vector_instructions", machine.vector_instructions},
               {"gpu_unavailable_reason", machine.gpu.unavailable_reason}};
  if (report.has_gpu()) {
    data["gpu"] = {{"name", machine.gpu.name},
                   {"multiprocessors", machine.gpu.multiprocessor_count},
                   {"memory_gb", machine.gpu.memory_bytes / 1000000000}};
  }
  for (size_t index = 0; const std::string& name : report.device_names)
    data["devices"].push_back({{"name", name}, {"colour", index++ % kColourCount}});
  for (const CorpusBenchmark& benchmark : report.benchmarks) add_benchmark(report, benchmark, data);
  if (!report.matching.empty()) {
    data["benchmarks"].push_back(
        make_bar_chart("Lexicon matching", "The text starts in host memory.", report.matching));
  }
  for (const Sweep& sweep : report.sweeps) data["sweeps"].push_back(make_sweep_plot(report, sweep));
  return html::render_page("speedup.html", data);
}

}  // namespace nnsim
