#pragma once

#include "jobs/speedup/speedup.h"

namespace nnsim {

// Times every phase of the job's corpus on each of report.devices, for about `budget_seconds` per
// device. If the job has --layers, also times each layer.
CorpusBenchmark benchmark_corpus(const SpeedupJob& job, const SpeedupReport& report,
                                 double budget_seconds);

}  // namespace nnsim
