#pragma once

#include "jobs/speedup/speedup.h"

namespace nnsim {

// Benchmarks synthetic text, lexicon matching, the reference CNN and BLAS on report.devices.
void run_suite(const SpeedupJob& job, SpeedupReport& report);

}  // namespace nnsim
