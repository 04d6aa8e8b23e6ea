#pragma once

#include "common/model/model.h"

namespace nnsim {

// The time of each layer's passes, summed over the steps, in the order of a step.
struct Profile {
  struct Line {
    size_t layer;
    std::string name;
    std::string_view pass;
    double seconds = 0;
    OpCost cost = {};
  };

  std::vector<Line> lines;
  int64_t step_count = 0;
  double entries_per_row = 0;  // non-zero inputs, after dropout
};

// One step of backpropagation.
class TrainStep {
 public:
  // With a profile, each pass of each layer runs alone and is timed.
  TrainStep(Backend& backend, Model& model, Profile* profile = nullptr)
      : model_(model), workspace_(backend), profile_(profile) {}

  // Writes each row's loss as it was before the step. Without arguments.rates, no weight changes.
  void run(const Batch& batch, const LossArguments& arguments);

 private:
  void execute_with_profile(int64_t row_count);

  Model& model_;
  Workspace workspace_;
  Profile* profile_;
};

}  // namespace nnsim
