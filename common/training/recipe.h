// The defaults of docs/defaults.md and docs/networks.md, and the preparation of features, for each
// kind of input.
#pragma once

#include "common/training/training_plan.h"

namespace nnsim {

// With more labels, the default head is a sampled one.
constexpr int kMaxDenseHeadLabels = 2000;

// plan_training calls these in order. Each reads what the earlier ones resolved in plan.config.
class Recipe {
 public:
  virtual ~Recipe() = default;

  virtual Loss get_default_loss(bool multi_label) const = 0;
  // Sets the layers, the feature count and the size of the word list.
  virtual void resolve_architecture(TrainingPlan& plan, const ModelMetadata& metadata) const = 0;
  virtual DataConfig resolve_data(TrainingPlan& plan) const = 0;
  // Sets the batch size, the epoch count and plan.default_learning_rate.
  virtual void resolve_hyperparameters(TrainingPlan& plan,
                                       std::span<const uint32_t> label_counts) const = 0;
  // Leaves the refit phase's learning rates to the caller, as fractions of the main phase's.
  virtual ScheduleConfig resolve_schedule(const TrainingPlan& plan) const = 0;
  // Creates plan.model with a fitted encoder, transforms the rows, and lists the refit rows.
  virtual void fit_encoder(TrainingPlan& plan, ModelMetadata metadata,
                           std::vector<uint32_t> label_counts, ThreadPool& pool) const = 0;
};

// The learning rates' factors for weights that are already trained.
constexpr double kFineTuningSparseScale = 0.7;
constexpr double kFineTuningDenseScale = 0.3;

// These throw if the options do not apply to the dataset.
std::unique_ptr<Recipe> create_dense_recipe(const Dataset& dataset, const TrainingOptions& options);
std::unique_ptr<Recipe> create_sparse_recipe(const Dataset& dataset, const TrainingOptions& options,
                                             bool has_sampled_head);

// Whether the head will be a sampled one, for sparse input with so many labels.
bool uses_sampled_head(const TrainingOptions& options, int label_count);
std::optional<SampledHeadConfig> get_sampled_config(const ArchitectureConfig& architecture);

}  // namespace nnsim
