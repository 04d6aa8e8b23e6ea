// Tables and images.
#include <fmt/format.h>

#include <numeric>

#include "common/base/error.h"
#include "common/base/permutation.h"
#include "common/model/model_factory.h"
#include "common/training/recipe.h"

namespace nnsim {
namespace {

// An image is halved until a side is under 8 pixels, with twice the filters each time.
std::string get_default_dense_layers(ImageShape shape) {
  constexpr int kMinSide = 8;
  constexpr int kMaxFilters = 128;
  std::string layers;
  for (int side = std::min(shape.height, shape.width), filters = 32; side >= kMinSide; side /= 2) {
    layers += "conv:" + std::to_string(filters) + ",pool,";
    filters = std::min(2 * filters, kMaxFilters);
  }
  return layers.empty() ? "dense:256,dropout:0.1,dense:128,dropout:0.1"
                        : layers + "dense:256,dropout:0.3";
}

// Adam moves each weight by about the learning rate, so a step changes a unit's input in proportion
// to the number of correlated columns that it reads.
double get_default_dense_rate(const TrainingPlan& plan) {
  constexpr double kMaxColumnsAtFullRate = 1000;
  const double rate = plan.config.hyperparameters.optimiser == Optimiser::kAdam ? 0.002 : 0.05;
  const std::string& layers = plan.config.architecture.layers;
  if (layers.contains("conv")) return rate;
  return rate / std::ceil(plan.config.architecture.feature_count / kMaxColumnsAtFullRate);
}

// Noisy tables overfit within a few epochs and others need hundreds, so the held-out loss decides.
bool trains_in_cycles(const TrainingPlan& plan) {
  return plan.dataset.schema.shape.get_pixel_count() == 1 && !plan.options.epoch_count &&
         !plan.options.initial_model && (plan.holdout.row_count > 0 || plan.has_validation_set);
}

int64_t get_first_cycle_epochs(int64_t batch_count) {
  constexpr int64_t kMinCycleSteps = 200;
  return std::max<int64_t>(ceil_div(kMinCycleSteps, batch_count), 2);
}

// The cycles take at most 30 epochs or 16,000 steps, whichever is more, and at most 200,000 steps.
int get_max_cycle_count(const TrainingPlan& plan) {
  const int64_t batch_count = plan.get_batch_count(plan.get_training_row_count());
  const int64_t max_steps = std::clamp<int64_t>(30 * batch_count, 16000, 200000);
  const int64_t first_steps = plan.config.hyperparameters.epoch_count * batch_count;
  return std::max(std::bit_width<uint64_t>(max_steps / first_steps + 1) - 1, 1);
}

// There are no replay samples for dense rows, so a label that the new rows lack is forgotten.
void validate_label_shares(const Dataset& dataset, const Model& initial) {
  constexpr double kMaxDeficit = 0.01;
  const std::vector<uint32_t> old_counts = initial.label_counts.download();
  std::vector<int64_t> new_counts(dataset.get_label_count());
  for (const int32_t label : dataset.labels.values) ++new_counts[label];
  const double old_total = std::accumulate(old_counts.begin(), old_counts.end(), 0.0);
  const auto new_total = static_cast<double>(dataset.labels.values.size());
  std::vector<double> deficits;  // by how much each label falls short of half its earlier share
  deficits.reserve(old_counts.size());
  for (size_t label = 0; label < old_counts.size(); ++label)
    deficits.push_back(std::max(
        old_counts[label] / old_total / 2 - static_cast<double>(new_counts[label]) / new_total,
        0.0));
  if (std::accumulate(deficits.begin(), deficits.end(), 0.0) <= kMaxDeficit) return;
  const size_t label = std::ranges::max_element(deficits) - deficits.begin();
  throw Error(fmt::format("--from: the model would forget labels that the new rows lack: '{}' was "
                          "{:.1f}% of its training rows, and is {:.1f}% of these",
                          initial.labels[label], 100 * old_counts[label] / old_total,
                          100 * static_cast<double>(new_counts[label]) / new_total),
              "Add rows of the other labels, such as the original corpus, as another input.");
}

class DenseRecipe final : public Recipe {
 public:
  Loss get_default_loss(bool multi_label) const override {
    return multi_label ? Loss::kSigmoid : Loss::kSoftmax;
  }

  void resolve_architecture(TrainingPlan& plan, const ModelMetadata& /*metadata*/) const override {
    ArchitectureConfig& architecture = plan.config.architecture;
    architecture.feature_count = plan.dataset.schema.shape.size();
    if (architecture.layers.empty())
      architecture.layers = get_default_dense_layers(plan.dataset.schema.shape);
  }

  DataConfig resolve_data(TrainingPlan& plan) const override {
    return {get_default_holdout_count(plan.dataset.get_document_count())};
  }

  void resolve_hyperparameters(TrainingPlan& plan,
                               std::span<const uint32_t> /*label_counts*/) const override {
    constexpr int64_t kBatchesPerEpoch = 20;
    constexpr int64_t kDefaultEpochs = 10;
    constexpr int64_t kMinSteps = 1000;
    constexpr int64_t kMaxSteps = 100000;
    Hyperparameters& values = plan.config.hyperparameters;
    const int64_t row_count = plan.get_training_row_count();
    values.batch_size =
        plan.options.batch_size.value_or(std::clamp<int64_t>(row_count / kBatchesPerEpoch, 16, 64));
    const int64_t batch_count = plan.get_batch_count(row_count);
    plan.default_learning_rate = get_default_dense_rate(plan);
    // Many epochs on a few new rows would make a model forget its earlier ones.
    const int64_t default_epochs =
        trains_in_cycles(plan)
            ? get_first_cycle_epochs(batch_count)
            : std::clamp(kDefaultEpochs,
                         plan.options.initial_model ? 1 : ceil_div(kMinSteps, batch_count),
                         ceil_div(kMaxSteps, batch_count));
    values.epoch_count = plan.options.epoch_count.value_or(default_epochs);
  }

  // The refit phase is a few more epochs on all rows or, after a short run, part of one.
  ScheduleConfig resolve_schedule(const TrainingPlan& plan) const override {
    constexpr double kRefitEpochFraction = 0.15;
    constexpr double kRefitRateScale = 0.15;
    const Hyperparameters& values = plan.config.hyperparameters;
    const double refit_epochs = kRefitEpochFraction * static_cast<double>(values.epoch_count);
    return {.main = {values.epoch_count, 0, values.learning_rate},
            .max_cycle_count = trains_in_cycles(plan) ? get_max_cycle_count(plan) : 1,
            .refit = {std::max<int64_t>(1, std::lround(refit_epochs)), 0, kRefitRateScale},
            .refit_other_count = static_cast<int64_t>(
                std::min(refit_epochs, 1.0) * static_cast<double>(plan.get_training_row_count())),
            .shuffles_rows = true};
  }

  void fit_encoder(TrainingPlan& plan, ModelMetadata metadata,
                   std::vector<uint32_t> /*label_counts*/, ThreadPool& /*pool*/) const override {
    const Dataset& dataset = plan.dataset;
    plan.model =
        create_model(std::move(metadata), {dataset.schema, dataset.schema.shape.size()}, {});
    Layer& input = *plan.model.layers.front();
    input.get_float_tensor("means").assign(dataset.statistics.means);
    input.get_float_tensor("scales").assign(dataset.statistics.scales);
    if (plan.holdout.row_count > 0)
      plan.refit_rows =
          make_range(0, plan.holdout.row_count + plan.config.schedule.refit_other_count);
  }
};

}  // namespace

std::unique_ptr<Recipe> create_dense_recipe(const Dataset& dataset,
                                            const TrainingOptions& options) {
  if (options.initial_model) validate_label_shares(dataset, *options.initial_model);
  if (!options.max_size_bytes) return std::make_unique<DenseRecipe>();
  throw Error("--max-size drops features, and so is for text and sparse rows",
              "Choose fewer units with --layers.");
}

}  // namespace nnsim
