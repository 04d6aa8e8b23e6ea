#include "jobs/train/checkpoints.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "data/bytes/output_file.h"
#include "jobs/model_output.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

// By default saving takes a small fraction of the time, however slow the disk.
constexpr double kMinDefaultIntervalSeconds = 10;
constexpr double kMinTrainingToSavingRatio = 30;

}  // namespace

Checkpoints::Checkpoints(const std::string& model_path, std::optional<double> interval_seconds,
                         SourcePermissions permissions,
                         std::function<void(const std::string&)> on_failure)
    : interval_seconds_(interval_seconds),
      permissions_(std::move(permissions)),
      on_failure_(std::move(on_failure)) {
  if (!model_path.empty() && !is_stream_path(model_path)) path_ = model_path + ".checkpoint";
}

std::shared_ptr<const Checkpoint> Checkpoints::load() const {
  return fs::exists(path_) ? std::make_shared<Checkpoint>(FileBytes::map(path_)) : nullptr;
}

void Checkpoints::save_if_due(const TrainingState& state) {
  if (!since_last_save_) since_last_save_.emplace();
  const double interval = interval_seconds_.value_or(
      std::max(kMinDefaultIntervalSeconds, kMinTrainingToSavingRatio * saving_seconds_));
  if (path_.empty() || since_last_save_->get_seconds() < interval) return;
  const Stopwatch saving;
  try {
    if (!may_replace_tensor_file(path_, kCheckpointFormatName))
      throw InputError({path_}, "the file exists and is not a checkpoint", "Move it away.");
    OutputFile file(path_, {});
    file.restrict_permissions(permissions_);
    write_checkpoint(state, make_sink(file));
    file.commit();
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (on_failure_)
      std::exchange(on_failure_, nullptr)("training continues without a new checkpoint: " +
                                          std::string(message.substr(0, message.find('\n'))));
  }
  saving_seconds_ = saving.get_seconds();
  since_last_save_.emplace();
}

void Checkpoints::free_disk_space(int64_t model_bytes) const {
  std::error_code error;
  const uintmax_t checkpoint_bytes = fs::file_size(path_, error);
  if (error) return;
  const uintmax_t free_bytes = fs::space(path_, error).available;
  if (!error && std::cmp_less(free_bytes, model_bytes) &&
      std::cmp_greater_equal(free_bytes + checkpoint_bytes, model_bytes))
    remove();
}

void Checkpoints::remove() const {
  std::error_code error;
  if (fs::is_regular_file(path_, error) && may_replace_tensor_file(path_, kCheckpointFormatName))
    fs::remove(path_, error);
}

}  // namespace nnsim
