#pragma once

#include "common/base/progress.h"
#include "common/training/checkpoint.h"
#include "common/training/train_step.h"

namespace nnsim {

struct EpochScore {
  int64_t epoch;        // from 1
  int64_t epoch_count;  // at most
  double loss;
  const Validation& validation;
};

// Each member may be left at its default.
struct TrainingCallbacks {
  ProgressCallback progress = ignore_progress;
  std::function<void(const EpochScore&)> on_epoch_end;
  std::function<void(const TrainingState&)> before_step;
  Profile* profile = nullptr;
};

struct TrainingResult {
  Model model;  // at least partly on the device
  int64_t step_count = 0;
  int64_t resumed_step_count = 0;
  int64_t best_epoch = 0;  // on the validation set
  // The mean loss over the last epoch, and that of the best constant prediction.
  double loss = 0;
  double chance_loss = 0;
};

// Runs the plan's steps on `backend`. If shard_bytes is positive, the rows stay on the host, and go
// to the device that many bytes at a time.
TrainingResult train_model(Backend& backend, TrainingPlan plan,
                           const TrainingCallbacks& callbacks = {}, int64_t shard_bytes = 0);

}  // namespace nnsim
