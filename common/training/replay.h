// Synthetic replay samples (pseudo-rehearsal) against forgetting in a warm start. A model stores
// none of its corpus, and without these a new label would be predicted for every document.
#pragma once

#include "common/inference/predictor.h"
#include "common/training/dataset.h"

namespace nnsim {

int64_t get_default_replay_count(const Model& initial, int64_t document_count);

// Appends `count` rows of the initial model's features, each with the labels that it predicts. The
// dataset's vocabulary must start with that model's, and new_ids_plus_1 is from extend_vocabulary.
void add_replay_samples(Predictor& predictor, Dataset& dataset, int64_t holdout_count,
                        int64_t count, std::span<const uint32_t> new_ids_plus_1, uint64_t seed);

}  // namespace nnsim
