// Formats a SpeedupReport: tables and remarks for both the terminal and the HTML page, and the
// page.
#pragma once

#include "jobs/speedup/speedup.h"

namespace nnsim {

// Row 0 holds the headings, and column 0 the row names.
using TextTable = std::vector<std::vector<std::string>>;

std::string format_duration(double seconds);
// Returns a name for each timing in a row: the devices, and in a GPU sweep "gpu with copies".
std::vector<std::string> get_column_names(const SpeedupReport& report, const TimedRow& row);
TextTable make_timing_table(const SpeedupReport& report, const std::string& title,
                            std::span<const TimedRow> rows);
// Has a row for each phase, then the accuracy and the agreement with the one-core baseline.
TextTable make_benchmark_table(const SpeedupReport& report, const CorpusBenchmark& benchmark);
// States from which size the GPU is faster than the CPU. Returns "" if no GPU was timed.
std::string format_crossover(const SpeedupReport& report, const Sweep& sweep);
// Returns sentences on the cell format, the GPU's start-up time or absence, and device agreement.
std::vector<std::string> make_remarks(const SpeedupReport& report);
std::string render_speedup_report(const SpeedupReport& report);

}  // namespace nnsim
