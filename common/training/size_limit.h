#pragma once

#include "common/training/training_plan.h"

namespace nnsim {

// Resolves a new sparse model's layers, feature count and word list so that its file fits
// --max-size or the default limit. default_layer is the hidden layer if the options give none.
void fit_size_limit(TrainingPlan& plan, const ModelMetadata& metadata, LayerConfig default_layer);

}  // namespace nnsim
