#include "common/training/checkpoint.h"

#include "common/model/metadata.h"

namespace nnsim {

void visit_fields(ArchitectureConfig& value, const auto& visit) {
  visit("layers", value.layers);
  visit("loss", value.loss, 0, std::size(kLossNames) - 1);
  visit("multi_label", value.multi_label);
  visit("has_sampled_head", value.has_sampled_head);
  visit("negatives", value.negatives, 0, std::size(kNegativeSamplingNames) - 1);
  visit("has_label_counts", value.has_label_counts);
  visit("feature_count", value.feature_count, 0);
  visit("word_list_bytes", value.word_list_bytes, 0, INT32_MAX);
}

void visit_fields(DataConfig& value, const auto& visit) {
  visit("holdout_count", value.holdout_count, 0, INT32_MAX);
  visit("replay_count", value.replay_count, 0, INT32_MAX);
  visit("groups_near_duplicates", value.groups_near_duplicates);
  visit("value_idf_exponent", value.value_idf_exponent, 0, 1);
  visit("balance_prior_count", value.balance_prior_count, 0);
}

void visit_fields(PhaseConfig& value, const auto& visit) {
  visit("epoch_count", value.epoch_count, 1, INT32_MAX);
  visit("sparse_rate", value.sparse_rate, 0);
  visit("dense_rate", value.dense_rate, 0);
}

void visit_fields(ScheduleConfig& value, const auto& visit) {
  visit("main", value.main);
  visit("max_cycle_count", value.max_cycle_count, 1, 16);
  visit("refit", value.refit);
  visit("refit_repeat_count", value.refit_repeat_count, 1, INT16_MAX);
  visit("refit_other_count", value.refit_other_count, 0, INT32_MAX);
  visit("input_dropout", value.input_dropout, 0, 1);
  visit("shuffles_rows", value.shuffles_rows);
  visit("sampled_head_rate_scale", value.sampled_head_rate_scale, 0);
}

namespace {

constexpr TensorFileFormat kCheckpointFormat{kCheckpointFormatName, 3, "checkpoint",
                                             "Move it away, or name another model with -o.",
                                             "Train without --resume."};

// With the encoder's tensors and the metadata, a checkpoint is meaningful without the corpus too.
std::vector<Tensor> list_checkpoint_tensors(const TrainingState& state) {
  std::vector<Tensor> tensors = state.plan.model.encoder->get_tensors();
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.name.starts_with("lexicon."); });
  tensors.append_range(state.tensors);
  return tensors;
}

}  // namespace

void write_checkpoint(const TrainingState& state, const ByteSink& sink) {
  const TrainingConfig& config = state.plan.config;
  nlohmann::json metadata = write_metadata(state.plan.model);
  metadata["run"] = nlohmann::json{
      {"job", state.plan.fingerprint},
      {"steps", state.step_count},
      {"best_epoch", state.best_epoch},
      {"best_loss",
       state.best_loss}}.dump();
  metadata["config"] = nlohmann::json{
      {"architecture", config.architecture},
      {"data", config.data},
      {"schedule",
       config.schedule}}.dump();
  write_tensor_file(kCheckpointFormat, metadata, list_checkpoint_tensors(state), sink);
}

Checkpoint::Checkpoint(FileBytes file)
    : file_(kCheckpointFormat, std::move(file)), config_(file_.read_checked([&] {
        return file_.get_version() == kCheckpointFormat.version
                   ? file_.get_field("config").get<nlohmann::json>()
                   : migrate_checkpoint_config(file_);
      })) {}

void Checkpoint::validate_fingerprint(uint64_t fingerprint) const {
  if (fingerprint ==
      file_.read_checked([&] { return file_.get_field("run")["job"].get<uint64_t>(); }))
    return;
  throw InputError({file_.get_file().name},
                   "the checkpoint is of another corpus, or of other training flags",
                   "Give the command that wrote it, or start afresh without --resume.");
}

void Checkpoint::read_config(const char* key, auto& part) const {
  file_.read_checked([&] { JsonField(config_, "config")[key].read_into(part, true); });
}

void Checkpoint::restore_config(ArchitectureConfig& part) const {
  read_config("architecture", part);
}
void Checkpoint::restore_config(DataConfig& part) const { read_config("data", part); }
void Checkpoint::restore_config(ScheduleConfig& part) const { read_config("schedule", part); }

void Checkpoint::restore_config(Hyperparameters& part) const {
  file_.read_checked([&] {
    const JsonField stored = file_.get_field("training");
    part.epoch_count = stored["epochs"].get<int64_t>(1, INT32_MAX);
    part.batch_size = stored["batch"].get<int64_t>(1, kMaxBatchSize);
    part.learning_rate = stored["rate"].get<double>(0);
  });
}

TurkishI Checkpoint::get_turkish_i() const {
  return file_.read_checked([&] { return read_turkish_i(file_.get_field("settings")); });
}

void Checkpoint::restore_state(TrainingState& state) const {
  validate_fingerprint(state.plan.fingerprint);
  file_.read_checked([&] {
    const JsonField run = file_.get_field("run");
    state.step_count = run["steps"].get<int64_t>(0);
    state.best_epoch = run["best_epoch"].get<int64_t>(0);
    run.read_if_present("best_loss", state.best_loss);
    read_calibration(file_.get_field("settings"), file_.get_field("validation"), state.plan.model);
  });
  file_.read_tensors(list_checkpoint_tensors(state), &Buffer::overwrite);
}

}  // namespace nnsim
