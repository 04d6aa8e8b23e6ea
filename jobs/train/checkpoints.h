// The checkpoint file of a training job, which is stored beside its model until that is written.
#pragma once

#include <optional>
#include <string>

#include "common/base/stopwatch.h"
#include "common/training/checkpoint.h"
#include "data/bytes/source_permissions.h"

namespace nnsim {

class Checkpoints {
 public:
  // A model that goes to a pipe or a device has none.
  // on_failure receives the first error in saving one.
  Checkpoints(const std::string& model_path, std::optional<double> interval_seconds,
              SourcePermissions permissions, std::function<void(const std::string&)> on_failure);

  // Returns null if there is no file, since a run may be stopped before its first checkpoint.
  std::shared_ptr<const Checkpoint> load() const;
  void save_if_due(const TrainingState& state);
  // Removes the file if the disk has space for model_bytes only without it.
  void free_disk_space(int64_t model_bytes) const;
  void remove() const;

 private:
  std::string path_;
  std::optional<double> interval_seconds_;
  SourcePermissions permissions_;
  std::function<void(const std::string&)> on_failure_;
  std::optional<Stopwatch> since_last_save_;
  double saving_seconds_ = 0;
};

}  // namespace nnsim
