#pragma once

#include "common/evaluation/confusion_counter.h"
#include "jobs/json_output.h"

namespace nnsim {

// Returns the data of verify.html's confusion matrix, which shows the most frequent labels.
// `labels` must be sorted by descending support.
Json make_confusion_matrix(std::span<const LabelScore> labels,
                           std::span<const Confusion> confusions);

}  // namespace nnsim
