// One-time work that makes a fastText model faster. Predictions change only by rounding.
#pragma once

#include "common/model/model.h"

namespace nnsim {

// The text size from which precompute saves time, or INT64_MAX if there is nothing to precompute.
int64_t get_precompute_break_even_bytes(const Model& model);

// Decodes a quantised table, merges the output matrix into it if there are few labels, and sums the
// subwords of frequent words. Requires a prepared model with a finite break-even size.
void precompute(Backend& backend, Model& model);

}  // namespace nnsim
