#include "common/training/trainer.h"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "common/base/permutation.h"
#include "common/training/batches.h"
#include "common/training/workload.h"

namespace nnsim {
namespace {

// Under the hinge, the best constant score for a label of frequency p is 2p - 1, with a loss of
// 2p(1 - p). A cross-entropy is at best the entropy.
double compute_chance_loss(const Dataset& dataset, Loss kind) {
  std::vector<double> frequencies(dataset.label_names.size());
  for (const int32_t label : dataset.labels.values)
    frequencies[label] += 1 / static_cast<double>(dataset.labels.size());
  const auto entropy = [](double p) { return p > 0 ? -p * std::log(p) : 0; };
  const double total = std::accumulate(frequencies.begin(), frequencies.end(), 0.0);
  double loss = 0;
  for (const double p : frequencies)
    loss += kind == Loss::kHinge     ? 2 * p * (1 - p)
            : kind == Loss::kSoftmax ? entropy(p / total)
                                     : entropy(p) + entropy(1 - p);
  return loss;
}

// Everything that a step changes is in the TrainingState, and all else follows from the plan. So a
// resumed run goes through the same loops, and skips the steps that are done.
class Trainer {
 public:
  Trainer(Backend& backend, TrainingPlan& plan, const TrainingCallbacks& callbacks,
          int64_t shard_bytes)
      : backend_(backend),
        plan_(plan),
        callbacks_(callbacks),
        shard_bytes_(shard_bytes),
        train_step_(backend, model_, callbacks.profile) {}
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() { backend_.set_bf16_enabled(false); }

  void run(TrainingResult& result) {
    initialise();
    result.resumed_step_count = state_.step_count;
    result.chance_loss = compute_chance_loss(dataset_, model_.loss) *
                         model_.head->get_mean_target_weight(dataset_.labels);
    const int best_cycle = run_main_phase();
    result.loss = get_checked_mean(losses_, plan_.holdout.row_count);
    // A run that resumes in the refit phase has restored them already.
    if (!best_weights_.empty() && state_.best_epoch < epoch_count_ && step_ == state_.step_count) {
      for (size_t i = 0; i < weights_.size(); ++i)
        weights_[i].buffer->overwrite(best_weights_[i].get_bytes());
    }
    if (!plan_.refit_rows.empty()) refit(best_cycle);
    if (has_cycles()) model_.hyperparameters.epoch_count = state_.best_epoch;
    check_last_step();
    shift_scores();
    if (model_.calibration.multi_label) build_head_index();
    result.step_count = state_.step_count;
    result.best_epoch = state_.best_epoch;
  }

 private:
  bool has_cycles() const { return schedule_.max_cycle_count > 1; }

  void initialise() {
    Memory& memory = backend_.get_device_memory();
    if (callbacks_.profile != nullptr)
      callbacks_.profile->entries_per_row = get_entries_per_row(plan_);
    if (shard_bytes_ == 0) {
      dataset_.rows.move_to(memory);
      for (const Tensor& tensor : model_.encoder->get_tensors()) tensor.buffer->move_to(memory);
      plan_.main_feature_weights.move_to(memory);
    }
    const std::vector<Module*> modules = model_.get_modules();
    for (size_t i = 0; i < modules.size(); ++i) {
      modules[i]->begin_training(backend_, derive_seed(seed_, RandomStream::kWeights, i));
      if (const auto& initial = plan_.options.initial_model)
        modules[i]->copy_weights_from(backend_, *initial->get_modules()[i]);
    }
    backend_.set_bf16_enabled(plan_.options.bf16);

    losses_ = Array<float>(memory, plan_.get_training_row_count());
    state_.tensors = weights_ = model_.get_module_tensors(&Module::get_training_state);
    state_.tensors.push_back({"losses", "F32", {losses_.size()}, &losses_});
    for (const Tensor& tensor : weights_) {
      if (!plan_.validation_set && !has_cycles()) break;
      best_weights_.emplace_back(get_host_memory(), std::ssize(tensor.buffer->get_bytes()));
      state_.tensors.push_back(
          {"best." + tensor.name, tensor.dtype, tensor.shape, &best_weights_.back()});
    }
    if (plan_.options.checkpoint)
      std::exchange(plan_.options.checkpoint, nullptr)->restore_state(state_);
  }

  // The batches that go to the device together, starting at `position` in an epoch's order.
  std::span<const int64_t> get_shard(std::span<const int64_t> order, size_t position) const {
    if (shard_bytes_ == 0) return order;
    const int64_t batch_bytes = ceil_div(dataset_.rows.get_size_bytes(), dataset_.labels.size()) *
                                model_.hyperparameters.batch_size;
    return order.subspan(
        position, std::min<size_t>(ceil_div(shard_bytes_, batch_bytes), order.size() - position));
  }

  LearningRates get_rates(const PhaseConfig& phase, double decay, int64_t row_count) const {
    const auto dense_rate = static_cast<float>(phase.dense_rate * decay);
    return {static_cast<float>(phase.sparse_rate * decay),
            model_.hyperparameters.optimiser == Optimiser::kAdam
                ? Optimiser::make_adam(step_ + 1, dense_rate)
                : Optimiser::make_momentum(row_count, dense_rate),
            static_cast<float>(schedule_.sampled_head_rate_scale * dense_rate)};
  }

  void run_phase(const PhaseConfig& phase, const std::vector<int64_t>& phase_rows,
                 Array<float>& losses, const std::function<void(int64_t epoch)>& end_epoch) {
    const int64_t batch_count = plan_.get_batch_count(std::ssize(phase_rows));
    const auto total_steps = static_cast<double>(plan_.get_step_count());
    const int64_t first_step = step_;
    std::optional<Batches> batches;
    std::vector<int64_t> shuffled_rows;
    for (int64_t epoch = 1; epoch <= phase.epoch_count; ++epoch) {
      if (step_ + batch_count <= state_.step_count) {
        step_ += batch_count;
        continue;
      }
      if (schedule_.shuffles_rows) {
        batches.reset();
        shuffled_rows = make_permutation(derive_seed(seed_, RandomStream::kEpochOrder, step_),
                                         std::ssize(phase_rows));
        for (int64_t& row : shuffled_rows) row = phase_rows[row];
      }
      const std::vector<int64_t> order =
          make_permutation(derive_seed(seed_, RandomStream::kBatchOrder, step_), batch_count);
      for (size_t position = 0; position < order.size(); ++position, ++step_) {
        if (step_ < state_.step_count) continue;
        if (callbacks_.before_step) callbacks_.before_step(state_);
        if (!batches || !batches->contains(order[position])) {
          batches.emplace(backend_, dataset_, schedule_.shuffles_rows ? shuffled_rows : phase_rows,
                          batch_count, get_shard(order, position), *model_.layers.front());
        }
        auto [batch, targets, target_count, first_row] = (*batches)[order[position]];
        batch.dropout = DropoutMask::from_rate(schedule_.input_dropout,
                                               derive_seed(seed_, RandomStream::kDropout, step_));
        const double decay = 1 - static_cast<double>(step_ - first_step) /
                                     static_cast<double>(phase.epoch_count * batch_count);
        train_step_.run(batch, {targets, target_count, step_, losses.data() + first_row,
                                get_rates(phase, decay, targets.count)});
        state_.step_count = step_ + 1;
        callbacks_.progress("training", static_cast<double>(step_) / total_steps,
                            processed_rows_ += targets.count);
      }
      end_epoch(epoch);
    }
  }

  // Each cycle restarts the learning rate, as in SGDR (Loshchilov and Hutter, 2017), so the weights
  // are annealed whenever they are measured. Returns the index of the best cycle.
  int run_main_phase() {
    constexpr int kMaxCyclesWithoutGain = 2;
    const std::vector<int64_t> rows =
        make_range(plan_.holdout.row_count, plan_.get_training_row_count());
    int best_cycle = 0;
    for (int cycle = 0;
         cycle < schedule_.max_cycle_count && cycle <= best_cycle + kMaxCyclesWithoutGain;
         ++cycle) {
      PhaseConfig phase = schedule_.main;
      phase.epoch_count <<= cycle;
      run_phase(phase, rows, losses_, [&](int64_t epoch) {
        end_main_epoch(epoch_count_ + epoch, epoch == phase.epoch_count);
      });
      if (state_.best_epoch > epoch_count_) best_cycle = cycle;
      epoch_count_ += phase.epoch_count;
    }
    return best_cycle;
  }

  void end_main_epoch(int64_t epoch, bool ends_cycle) {
    const double training_loss = get_checked_mean(losses_, plan_.holdout.row_count);
    const bool compares_epochs = plan_.validation_set && !has_cycles();
    if (!compares_epochs && !(ends_cycle && (plan_.validation_set || plan_.holdout.row_count > 0)))
      return;
    const Calibrator calibrator = score_held_out_rows();
    const Calibration calibration = calibrator.fit();
    Validation validation = calibrator.compute_validation(calibration, plan_.holdout.groups);
    validation.baseline = plan_.baseline;
    if (plan_.validation_set && callbacks_.on_epoch_end)
      callbacks_.on_epoch_end({epoch, plan_.get_max_epoch_count(), training_loss, validation});
    if (has_cycles()) {
      constexpr double kMinLossDecrease = 0.001;
      const double loss = calibrator.compute_mean_loss(calibration);
      if (state_.best_epoch > 0 && loss > state_.best_loss - kMinLossDecrease) return;
      state_.best_loss = loss;
    } else if (state_.best_epoch > 0 && model_.validation.is_measured() &&
               validation.get_accuracy() < model_.validation.get_accuracy()) {
      return;
    }
    state_.best_epoch = epoch;
    model_.calibration = calibration;
    model_.validation = std::move(validation);
    if (!plan_.options.abstention_labels.empty())
      model_.action_validation = calibrator.compute_action_validation(calibration);
    for (size_t i = 0; i < best_weights_.size() && epoch < plan_.get_max_epoch_count(); ++i) {
      const Buffer& buffer = *weights_[i].buffer;
      buffer.get_memory().download(best_weights_[i].data(), buffer.get_bytes().data(),
                                   best_weights_[i].size());
    }
  }

  Calibrator score_held_out_rows() {
    Calibrator calibrator(model_.calibration.multi_label, model_.get_label_count(), model_.loss);
    calibrator.set_abstention_labels(plan_.options.abstention_labels);
    if (plan_.validation_set) {
      plan_.validation_set->add_scores(backend_, model_, plan_.score_shifts, calibrator);
    } else {
      const GatheredRows rows(backend_.get_device_memory(), dataset_,
                              make_range(0, plan_.holdout.measured_count));
      add_scores(backend_, model_, rows.view(), dataset_.labels, 0, plan_.score_shifts, calibrator);
    }
    return calibrator;
  }

  // The refit rows are first weighted again, with the feature weights that the model stores.
  void refit(int best_cycle) {
    if (plan_.main_feature_weights.size() > 0) {
      const Encoder& encoder = *model_.encoder;
      (shard_bytes_ > 0 ? plan_.dataset_backend : backend_)
          .get_feature_extractor()
          .apply_tfidf(
              dataset_.rows.view().slice(0, plan_.holdout.row_count + schedule_.refit_other_count),
              {encoder.vocabulary.keys.data(), encoder.feature_weights.data(),
               plan_.main_feature_weights.data()});
    }
    Array<float> losses(backend_.get_device_memory(), std::ssize(plan_.refit_rows));
    PhaseConfig phase = schedule_.refit;
    phase.epoch_count *= (int64_t{2} << best_cycle) - 1;  // as the main phase was extended
    run_phase(phase, plan_.refit_rows, losses, [](int64_t) {});
  }

  // No later loss would show that the last step diverged, so one batch is evaluated again.
  void check_last_step() {
    const int64_t count = std::min(model_.hyperparameters.batch_size, dataset_.labels.size());
    const Batches batches(backend_, dataset_, make_range(0, count), 1, std::array<int64_t, 1>{},
                          *model_.layers.front());
    const Batches::Entry entry = batches[0];
    Array<float> losses(backend_.get_device_memory(), count);
    train_step_.run(entry.batch, {entry.targets, entry.target_count, step_, losses.data()});
    get_checked_mean(losses, 0);
  }

  void shift_scores() {
    if (plan_.score_shifts.empty()) return;
    Array<float>& bias = model_.head->get_module()->get_float_tensor("bias");
    std::vector<float> values = bias.download();
    for (size_t label = 0; label < plan_.score_shifts.size(); ++label)
      values[label] += plan_.score_shifts[label];
    bias.assign(values);
  }

  void build_head_index() {
    constexpr int64_t kSampleRows = 1024;
    const int64_t count = std::min(model_.head->get_batch_rows(1, kSampleRows),
                                   std::min(kSampleRows, dataset_.labels.size()));
    const GatheredRows rows(backend_.get_device_memory(), dataset_, make_range(0, count));
    Workspace workspace(backend_);
    workspace.forward(model_.layers, {rows.view()});
    model_.head->build_index(workspace, model_.label_counts.download());
  }

  // Returns the mean of the losses, which are of the rows from first_row on. Throws if training has
  // diverged: an untrained network's loss is under 3 for each target.
  double get_checked_mean(const Array<float>& losses, int64_t first_row) const {
    constexpr double kDivergedLossPerTarget = 30;
    const Array<float> values = losses.to_host();
    const double sum = std::accumulate(values.data(), values.data() + values.size(), 0.0);
    const int64_t target_count =
        dataset_.labels.starts[first_row + values.size()] - dataset_.labels.starts[first_row];
    if (sum < kDivergedLossPerTarget * static_cast<double>(target_count))
      return sum / static_cast<double>(values.size());
    const int64_t epoch =
        std::min(ceil_div(step_, plan_.get_batch_count(plan_.get_training_row_count())),
                 plan_.get_max_epoch_count());
    throw Error(fmt::format("training diverged in epoch {} at --rate {}", epoch,
                            model_.hyperparameters.learning_rate),
                fmt::format("Lower --rate; the default is {}. No model was written.",
                            plan_.default_learning_rate));
  }

  Backend& backend_;
  TrainingPlan& plan_;
  const TrainingCallbacks& callbacks_;
  int64_t shard_bytes_;
  Dataset& dataset_ = plan_.dataset;
  Model& model_ = plan_.model;
  const ScheduleConfig& schedule_ = plan_.config.schedule;
  uint64_t seed_ = plan_.options.seed;
  TrainStep train_step_;
  TrainingState state_{plan_};
  Array<float> losses_;  // of each row in the main phase's latest epoch
  std::vector<Tensor> weights_;
  std::deque<Array<std::byte>> best_weights_;
  int64_t step_ = 0;         // including the steps that a resumed run skips
  int64_t epoch_count_ = 0;  // in the main phase's completed cycles
  int64_t processed_rows_ = 0;
};

}  // namespace

TrainingResult train_model(Backend& backend, TrainingPlan plan, const TrainingCallbacks& callbacks,
                           int64_t shard_bytes) {
  TrainingResult result;
  Trainer(backend, plan, callbacks, shard_bytes).run(result);
  // Quantising the weights needs memory, so the rows are freed first.
  plan.dataset = Dataset(get_host_memory());
  result.model = std::move(plan.model);
  for (Module* module : result.model.get_modules()) module->end_training(backend);
  return result;
}

}  // namespace nnsim
