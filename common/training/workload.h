#pragma once

#include "common/training/training_plan.h"

namespace nnsim {

// An estimate for all steps of a plan, by which a device is chosen.
struct TrainingWorkload {
  OpCost cost;
  int64_t op_count = 0;
  int64_t row_bytes = 0;
  int64_t model_bytes = 0;  // with the optimiser's state
};

TrainingWorkload estimate_training_workload(const TrainingPlan& plan);
// The mean number of non-zero inputs of a row, after dropout.
double get_entries_per_row(const TrainingPlan& plan);

}  // namespace nnsim
