// Every decision of a training run. A checkpoint stores it, so a resumed run does not depend on
// the defaults of the version that resumes it.
#pragma once

#include "common/model/model.h"

namespace nnsim {

struct ArchitectureConfig {
  std::string layers;  // as --layers takes them
  Loss loss = Loss::kHinge;
  bool multi_label = false;
  bool has_sampled_head = false;
  NegativeSampling negatives = NegativeSampling::kAll;
  bool has_label_counts = false;
  int feature_count = 0;  // at most; a warm start keeps all of its features
  int64_t word_list_bytes = 0;
};

struct DataConfig {
  int64_t holdout_count = 0;  // requested; duplicates change the actual number
  int64_t replay_count = 0;
  bool groups_near_duplicates = true;  // otherwise only exact duplicates stay on one side
  // The power of the IDF that sparse rows' values already contain, and the feature weights omit.
  double value_idf_exponent = 0;
  // A label with this many documents gets half of its shift under --balance.
  double balance_prior_count = 0;
};

// Some epochs with learning rates that decay linearly to 0.
struct PhaseConfig {
  int64_t epoch_count = 0;
  double sparse_rate = 0;
  double dense_rate = 0;
};

struct ScheduleConfig {
  PhaseConfig main;
  // The main phase is repeated, with twice the epochs each time, while the held-out loss falls.
  int max_cycle_count = 1;
  // After the held-out rows are measured, the refit phase trains on them, mixed with some of the
  // other rows so that those are not forgotten.
  PhaseConfig refit;
  int64_t refit_repeat_count = 1;  // of each held-out row in an epoch
  int64_t refit_other_count = 0;
  float input_dropout = 0;
  bool shuffles_rows = false;  // in each epoch; otherwise only the order of the batches changes
  double sampled_head_rate_scale = 0;  // relative to dense_rate
};

struct TrainingConfig {
  ArchitectureConfig architecture;
  DataConfig data;
  Hyperparameters hyperparameters;
  ScheduleConfig schedule;
};

}  // namespace nnsim
