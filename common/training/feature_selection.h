// Computes a dataset's feature weights, and selects the features of the model's vocabulary.
#pragma once

#include "common/training/dataset.h"

namespace nnsim {

// The IDF-based weight of each feature, computed with and without the held-out rows.
struct FeatureWeights {
  Array<float> with_holdout;
  Array<float> without_holdout;  // empty if no rows are held out
};

// Subtracts the held-out rows from dataset.document_counts. document_count is N in the IDF formula.
FeatureWeights compute_feature_weights(Backend& backend, Dataset& dataset, int64_t holdout_count,
                                       int64_t document_count);

// Returns the slope, from 0 to 1, of log(value) against log(IDF) within the rows, which hold FP16
// values. It is near 1 for TF-IDF values, and 0 for counts.
double estimate_idf_exponent(Dataset& dataset);
// Returns IDF^-exponent for each feature.
std::vector<float> compute_idf_corrections(const Dataset& dataset, double exponent);
void scale_feature_weights(FeatureWeights& weights, std::span<const float> factors);

// Retains the `count` features with the largest weight^3 * document frequency in the training rows.
void select_strongest_features(Backend& backend, Dataset& dataset, FeatureWeights& weights,
                               int64_t count);

// Makes the vocabulary the initial model's features and weights, followed by the dataset's others
// that a new model would retain. Returns the new id plus 1 of each of the dataset's features.
std::vector<uint32_t> extend_vocabulary(Backend& backend, Dataset& dataset, FeatureWeights& weights,
                                        const Encoder& initial);

}  // namespace nnsim
