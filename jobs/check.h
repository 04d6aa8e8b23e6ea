#pragma once

#include "jobs/diagnostics.h"
#include "jobs/job.h"

namespace nnsim {

struct CheckReport {
  ReadReport read_report;
  std::vector<LabelCount> labels;  // sorted by descending frequency
  std::vector<Diagnostic> diagnostics;
};

// Reports bad records instead of failing on them. To detect overlap, such as between a training
// set and a test set, it treats each of job.inputs as a separate corpus.
CheckReport run_check(const Job& job);

}  // namespace nnsim
