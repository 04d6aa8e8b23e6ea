// Decides which messages `sort` and `filter` move out of the inbox. docs/mail.md has the rationale.
#pragma once

#include <optional>
#include <string_view>

#include "common/model/model.h"
#include "data/mail/sort_action.h"
#include "data/mail/system_folders.h"

namespace nnsim {

struct MovePolicy {
  // Derives both minimum probabilities from the validation results, unless `threshold` sets them.
  static MovePolicy from_model(const Model& model, std::optional<double> threshold);

  SortAction choose_action(std::string_view label, float probability) const;

  double min_confidence = 0;
  double min_in_distribution_probability = 0;  // at least min_confidence

  // The policy's results on the validation set; absent if the thresholds do not derive from it.
  struct Expected {
    double coverage;
    double precision;
  };
  std::optional<Expected> expected;
  FolderContext label_context;  // inferred from the model's labels
};

}  // namespace nnsim
