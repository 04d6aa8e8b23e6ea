// What the user chooses. docs/defaults.md has the rules for whatever is left empty.
#pragma once

#include "common/model/model.h"

namespace nnsim {

class Checkpoint;

// Of a sparse first layer. The rates of the other layers are proportional to it.
constexpr double kDefaultSparseLearningRate = 0.7;

// The values of --task.
enum class TaskKind : uint8_t { kClassification };
constexpr std::string_view kTaskNames[] = {"classification"};

struct TrainingOptions {
  LayerConfigs layers;
  std::optional<int> epoch_count;
  std::optional<int> batch_size;
  std::optional<double> learning_rate;
  uint64_t seed = 1;
  bool balance = false;
  std::optional<int64_t> max_size_bytes;
  std::optional<Loss> loss;
  std::optional<Optimiser::Kind> optimiser;
  bool bf16 = false;
  std::optional<NegativeSampling> negatives;
  std::optional<TaskKind> task;
  bool exact_labels = false;               // keeps the spellings of a label apart
  std::optional<std::string> source_name;  // see ModelMetadata
  std::optional<FolderChoices> folder_choices;
  std::vector<int32_t> abstention_labels;  // see Calibrator

  std::shared_ptr<const Model> initial_model;     // on the host, to continue training from
  std::shared_ptr<const PatternTable> tag_table;  // whose matches become features
  std::shared_ptr<const Checkpoint> checkpoint;   // to resume
};

}  // namespace nnsim
