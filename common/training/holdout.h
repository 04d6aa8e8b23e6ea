// The split into held-out and training rows.
#pragma once

#include "common/training/dataset.h"
#include "common/training/training_config.h"

namespace nnsim {

// A row that is held out but not measured has a duplicate that is measured or trained on.
enum class RowRole : uint8_t { kMeasured, kUnmeasured, kTraining };

// The held-out rows come first in the dataset, starting with the measured ones.
struct Holdout {
  int64_t row_count = 0;
  int64_t measured_count = 0;
  std::vector<int32_t> groups = {};  // of each measured row, if the dataset has user groups
};

int64_t get_default_holdout_count(int64_t document_count);

// Returns the role of each row, with about config.holdout_count rows held out. The split takes
// whole user groups if there are any. Otherwise it is stratified by label, takes the newest
// documents if there are times, and never separates duplicates.
std::vector<RowRole> choose_holdout(const Dataset& dataset, const DataConfig& config,
                                    uint64_t seed);

// Orders the rows by role, and shuffles those of each role.
Holdout shuffle_and_hold_out(Dataset& dataset, std::span<const RowRole> roles, uint64_t seed);

// Shuffles the training rows again, including any that were appended after the split.
void shuffle_training_rows(Dataset& dataset, const Holdout& holdout, uint64_t seed);

}  // namespace nnsim
