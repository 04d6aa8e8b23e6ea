// A training run's state between two steps, as a file; docs/model-file.md has the layout.
#pragma once

#include "common/model/tensor_file.h"
#include "common/training/training_plan.h"

namespace nnsim {

constexpr const char* kCheckpointFormatName = "nnsim checkpoint";

struct TrainingState {
  TrainingPlan& plan;
  int64_t step_count = 0;
  int64_t best_epoch = 0;  // on the held-out rows or the validation set, from 1
  double best_loss = 0;    // that epoch's held-out loss, if the main phase has several cycles
  std::vector<Tensor> tensors = {};  // every array that the steps change
};

void write_checkpoint(const TrainingState& state, const ByteSink& sink);

class Checkpoint {
 public:
  explicit Checkpoint(FileBytes file);

  // Throws unless the checkpoint was written for this data and these options.
  void validate_fingerprint(uint64_t fingerprint) const;
  // Overwrites a part of a TrainingConfig with the values that the file determines.
  void restore_config(ArchitectureConfig& part) const;
  void restore_config(DataConfig& part) const;
  void restore_config(Hyperparameters& part) const;
  void restore_config(ScheduleConfig& part) const;
  TurkishI get_turkish_i() const;
  // Sets a run that has taken no step to the stored state.
  void restore_state(TrainingState& state) const;

 private:
  void read_config(const char* key, auto& part) const;

  TensorFile file_;
  nlohmann::json config_;
};

// Returns the part of the configuration that a checkpoint of an older version determines.
nlohmann::json migrate_checkpoint_config(const TensorFile& file);

}  // namespace nnsim
