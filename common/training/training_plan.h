#pragma once

#include "common/training/feature_selection.h"
#include "common/training/holdout.h"
#include "common/training/training_config.h"
#include "common/training/validation_set.h"

namespace nnsim {

// A training run before its first step: the resolved configuration, the shuffled and weighted rows,
// and a model without weights. Nothing in it depends on the device that will run the steps.
struct TrainingPlan {
  int64_t get_training_row_count() const { return dataset.labels.size() - holdout.row_count; }
  int64_t get_batch_count(int64_t row_count) const {
    return ceil_div(row_count, config.hyperparameters.batch_size);
  }
  // The factor by which all cycles together extend the first one.
  int64_t get_max_epoch_scale() const {
    return (int64_t{1} << config.schedule.max_cycle_count) - 1;
  }
  int64_t get_max_epoch_count() const {
    return config.schedule.main.epoch_count * get_max_epoch_scale();
  }
  // An upper bound if the main phase has several cycles.
  int64_t get_step_count() const {
    return get_max_epoch_count() * get_batch_count(get_training_row_count()) +
           config.schedule.refit.epoch_count * get_max_epoch_scale() *
               get_batch_count(std::ssize(refit_rows));
  }

  Backend& dataset_backend;
  Dataset dataset;
  TrainingOptions options;
  uint64_t fingerprint = 0;  // a hash of the data and the options
  TrainingConfig config = {};
  Holdout holdout = {};
  bool has_validation_set = false;
  double baseline = 0;  // see Validation
  Model model = {};
  // If rows are held out, the feature weights computed without them, which the main phase uses.
  Array<float> main_feature_weights{};
  std::vector<int64_t> refit_rows = {};
  std::vector<float> score_shifts = {};  // of each label, for --balance
  double default_learning_rate = 0;
  std::optional<ValidationSet> validation_set = {};
};

// If `validation` is given, each epoch is measured on it and no rows are held out.
TrainingPlan plan_training(Backend& backend, ThreadPool& pool, Dataset dataset,
                           const TrainingOptions& options, DocumentSource* validation = nullptr);

}  // namespace nnsim
