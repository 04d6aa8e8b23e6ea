#include "common/training/training_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "common/base/checksum.h"
#include "common/model/model_factory.h"
#include "common/model/model_file.h"
#include "common/training/checkpoint.h"
#include "common/training/recipe.h"

namespace nnsim {
namespace {

uint64_t hash_values(const auto& values) {
  return compute_checksum(std::as_bytes(std::span(values)));
}

// Checkpoints store this hash, so it is part of their format: a new option may add to it only when
// the option is given.
uint64_t compute_fingerprint(const Dataset& dataset, const TrainingOptions& options) {
  std::string layers = format_layers(options.layers);
  for (size_t offset = 0; (offset = layers.find("dense:")) != std::string::npos;)
    layers.erase(offset, 6);
  if (options.loss) layers += kLossNames[std::to_underlying(*options.loss)];
  if (options.optimiser) layers += kOptimiserNames[*options.optimiser];
  if (options.bf16) layers += "bf16";
  if (options.negatives) layers += kNegativeSamplingNames[std::to_underlying(*options.negatives)];
  if (!dataset.user_groups.empty()) layers += std::to_string(hash_values(dataset.user_groups));
  if (dataset.schema.is_dense())
    layers += fmt::format("{} {}", dataset.schema.shape.width, options.learning_rate.has_value());
  const std::string flags =
      fmt::format("{} {} {} {} {} {} {} {} {}", layers, options.epoch_count.value_or(0),
                  options.batch_size.value_or(0), options.learning_rate.value_or(0.7), options.seed,
                  options.balance, options.max_size_bytes.value_or(0),
                  options.initial_model ? get_model_checksum(*options.initial_model) : 0,
                  fmt::join(dataset.label_names, "\n"));
  return hash_values(std::array{hash_values(flags), hash_values(dataset.text_hashes),
                                hash_values(dataset.times), hash_values(dataset.labels.starts),
                                hash_values(dataset.labels.values),
                                hash_values(dataset.vocabulary.keys.download())});
}

// Whether the dataset is large and broad enough to stand for all that the model is to classify.
// Otherwise it is a set of corrections to the initial model.
bool is_representative(const Dataset& dataset, const Model* initial) {
  constexpr int64_t kMinDocuments = 100;
  if (initial == nullptr) return true;
  const std::set<int32_t> labels(std::from_range, dataset.get_document_labels());
  return dataset.get_document_count() >=
             std::max(kMinDocuments, initial->hyperparameters.document_count / 2) &&
         2 * std::ssize(labels) > dataset.get_label_count();
}

// A few stray second labels do not make a dataset multi-label.
bool is_multi_label(const Dataset& dataset) {
  constexpr double kMinMeanLabels = 1.02;
  return static_cast<double>(dataset.get_document_labels().size()) >
         kMinMeanLabels * static_cast<double>(dataset.get_document_count());
}

std::vector<uint32_t> count_label_documents(const Dataset& dataset, const Model* initial) {
  std::vector<uint32_t> counts;
  if (initial != nullptr) counts = initial->label_counts.download();
  counts.resize(dataset.get_label_count());
  for (const int32_t label : dataset.get_document_labels()) ++counts[label];
  return counts;
}

// Shifts that change the odds as weighting each document by 1 / sqrt(its label's count) would.
// Weights on the loss do little, since a rare label's few documents soon have no loss. A label with
// very few documents has nearly the same score for every input, so its full shift would make it the
// prediction wherever the other labels are uncertain.
std::vector<float> compute_balancing_shifts(const Dataset& dataset, const Calibration& calibration,
                                            double prior_count) {
  std::vector<float> shifts(dataset.get_label_count());
  for (const int32_t label : dataset.labels.values) ++shifts[label];
  // The mean log-count over documents gets no shift, so that a typical score is unchanged.
  double mean_log = 0;
  for (const float count : shifts)
    mean_log += count * std::log(count) / static_cast<double>(dataset.labels.values.size());
  const float slope = (calibration.slopes[1] + calibration.slopes[2]) / 2;
  for (float& shift : shifts) {
    const auto reliability = static_cast<float>(shift / (shift + prior_count));
    shift = reliability * (static_cast<float>(mean_log) - std::log(shift)) / (2 * slope);
  }
  return shifts;
}

// The accuracy of the most frequent label on the documents that will be measured.
double compute_baseline(const TrainingPlan& plan, std::span<const uint32_t> label_counts) {
  const auto label =
      static_cast<int32_t>(std::ranges::max_element(label_counts) - label_counts.begin());
  if (plan.validation_set) return plan.validation_set->get_label_frequency(label);
  return get_label_frequency(plan.dataset.labels, plan.holdout.measured_count, label);
}

// The initial model's calibration and validation apply unless this run measures its own.
void inherit_calibration(const Model& initial, ModelMetadata& model) {
  if (model.calibration.multi_label != initial.calibration.multi_label ||
      model.labels.size() >= 2 * initial.labels.size())
    return;
  model.calibration = initial.calibration;
  if (model.labels != initial.labels) return;
  model.validation = initial.validation;
  model.action_validation = initial.action_validation;
  model.validation.is_inherited = true;
}

ArchitectureConfig resolve_head(const Dataset& dataset, const TrainingOptions& options,
                                bool is_representative) {
  // Up to this many labels, scoring all of them costs little more than sampling.
  constexpr int kMaxUnsampledLabels = 4096;
  const Model* initial = options.initial_model.get();
  const bool is_sampled =
      !dataset.schema.is_dense() && uses_sampled_head(options, dataset.get_label_count());
  if (options.negatives && !is_sampled) {
    throw UsageError(initial != nullptr
                         ? "--negatives: the model of --from has no sampled output layer"
                         : fmt::format("--negatives needs text or sparse rows, the hinge loss, and "
                                       "at most {} units in the last hidden layer",
                                       kMaxSparseUnits),
                     "Leave it out.");
  }
  const bool samples = is_sampled && dataset.get_label_count() > kMaxUnsampledLabels;
  return {.multi_label = (initial != nullptr && initial->calibration.multi_label) ||
                         (is_representative && is_multi_label(dataset)),
          .has_sampled_head = is_sampled,
          .negatives =
              options.negatives.value_or(samples ? NegativeSampling::kLsh : NegativeSampling::kAll),
          // Under --max-size, the counts are stored only if the head needs them.
          .has_label_counts = initial != nullptr ? initial->has_label_counts
                                                 : is_sampled || !options.max_size_bytes};
}

ScheduleConfig resolve_schedule(const Recipe& recipe, const TrainingPlan& plan,
                                bool is_representative) {
  constexpr double kCorrectionDenseScale = 0.05;
  ScheduleConfig schedule = recipe.resolve_schedule(plan);
  if (plan.options.initial_model) {
    schedule.main.sparse_rate *= kFineTuningSparseScale;
    schedule.main.dense_rate *= is_representative ? kFineTuningDenseScale : kCorrectionDenseScale;
    schedule.input_dropout = 0;  // it would invalidate the targets of the replay samples
  }
  schedule.refit.sparse_rate *= schedule.main.sparse_rate;
  schedule.refit.dense_rate *= schedule.main.dense_rate;
  return schedule;
}

}  // namespace

bool uses_sampled_head(const TrainingOptions& options, int label_count) {
  if (options.checkpoint) {
    ArchitectureConfig stored;
    options.checkpoint->restore_config(stored);
    return stored.has_sampled_head;
  }
  if (options.initial_model) return options.initial_model->head->get_sampled_config().has_value();
  return supports_sampled_head(options.layers, options.loss.value_or(Loss::kHinge)) &&
         (options.negatives || label_count > kMaxDenseHeadLabels);
}

std::optional<SampledHeadConfig> get_sampled_config(const ArchitectureConfig& architecture) {
  if (!architecture.has_sampled_head) return {};
  return {{architecture.negatives}};
}

TrainingPlan plan_training(Backend& backend, ThreadPool& pool, Dataset dataset_to_plan,
                           const TrainingOptions& options, DocumentSource* validation) {
  constexpr double kBalancePriorCount = 20;
  TrainingPlan plan{backend, std::move(dataset_to_plan), options};
  Dataset& dataset = plan.dataset;
  TrainingConfig& config = plan.config;
  const Model* initial = options.initial_model.get();
  plan.has_validation_set = validation != nullptr;
  plan.fingerprint = compute_fingerprint(dataset, options);
  if (options.checkpoint && validation == nullptr)
    options.checkpoint->validate_fingerprint(plan.fingerprint);
  // A resumed run replaces each part of the configuration before the next part depends on it.
  const auto restore = [&](auto& part) {
    if (options.checkpoint) options.checkpoint->restore_config(part);
  };

  const bool stands_alone = is_representative(dataset, initial);
  ArchitectureConfig& architecture = config.architecture =
      resolve_head(dataset, options, stands_alone);
  const std::unique_ptr<Recipe> recipe =
      dataset.schema.is_dense()
          ? create_dense_recipe(dataset, options)
          : create_sparse_recipe(dataset, options, architecture.has_sampled_head);
  architecture.loss =
      initial != nullptr
          ? initial->loss
          : options.loss.value_or(recipe->get_default_loss(architecture.multi_label));
  const Hyperparameters previous =
      initial != nullptr ? initial->hyperparameters : Hyperparameters();
  config.hyperparameters = {
      .document_count = previous.document_count + dataset.get_document_count(),
      .seed = options.seed,
      .optimiser = options.optimiser.value_or(previous.optimiser)};
  const auto make_metadata = [&] {
    return ModelMetadata{
        .labels = dataset.label_names,
        .loss = architecture.loss,
        .has_label_counts = architecture.has_label_counts,
        .calibration = get_prior_calibration(architecture.multi_label, dataset.get_label_count(),
                                             architecture.loss),
        .hyperparameters = config.hyperparameters,
        .source_name = options.source_name,
        .folder_choices = options.folder_choices};
  };
  architecture.layers = format_layers(initial != nullptr ? initial->hidden_layers : options.layers);
  recipe->resolve_architecture(plan, make_metadata());
  restore(architecture);

  config.data = recipe->resolve_data(plan);
  if (!stands_alone || validation != nullptr) config.data.holdout_count = 0;
  config.data.balance_prior_count = kBalancePriorCount;
  restore(config.data);
  std::vector<uint32_t> label_counts = count_label_documents(dataset, initial);
  plan.holdout = shuffle_and_hold_out(dataset, choose_holdout(dataset, config.data, options.seed),
                                      options.seed);

  recipe->resolve_hyperparameters(plan, label_counts);
  config.hyperparameters.learning_rate = options.learning_rate.value_or(plan.default_learning_rate);
  restore(config.hyperparameters);
  config.schedule = resolve_schedule(*recipe, plan, stands_alone);
  restore(config.schedule);

  ModelMetadata metadata = make_metadata();
  metadata.hidden_layers = parse_layer_configs(architecture.layers);
  if (options.balance)
    plan.score_shifts =
        compute_balancing_shifts(dataset, metadata.calibration, config.data.balance_prior_count);
  if (initial != nullptr) inherit_calibration(*initial, metadata);
  recipe->fit_encoder(plan, std::move(metadata), label_counts, pool);
  if (architecture.has_label_counts) plan.model.label_counts.assign(label_counts);
  if (validation != nullptr)
    plan.fingerprint = combine_hashes(
        plan.fingerprint,
        plan.validation_set.emplace(backend, pool, plan.model, *validation, options.exact_labels)
            .get_hash());
  plan.baseline = compute_baseline(plan, label_counts);
  return plan;
}

}  // namespace nnsim
