// The set of labels that a dataset's documents are trained on.
#pragma once

#include "common/training/dataset.h"

namespace nnsim {

// dataset.labels holds indices into `names`, which start with those of any initial model. This
// merges the spellings of each label, sets dataset.label_names, and renumbers the labels.
void finalise_labels(std::span<const std::string> names, const TrainingOptions& options,
                     Dataset& dataset);

// Throws, with `name` as the file, if there is one label only or the labels are a quantity.
void validate_classes(const Dataset& dataset, const TrainingOptions& options,
                      const std::string& name, bool has_label_column);

}  // namespace nnsim
