#pragma once

#include "common/base/mapped_file.h"
#include "common/features/encoder.h"
#include "common/heads/output_head.h"
#include "common/heads/validation.h"
#include "common/layers/network_config.h"

namespace nnsim {

// How a model was trained. Inference needs none of this.
struct Hyperparameters {
  int64_t document_count = 0;  // with those of any model that training continued from
  int64_t epoch_count = 0;
  int64_t batch_size = 0;
  double learning_rate = 0;
  uint64_t seed = 0;
  Optimiser::Kind optimiser = Optimiser::kAdam;
};

// The values of --folder and --skip-folder, and the name of the mail store that they applied to.
struct FolderChoices {
  std::string store_name;
  std::vector<std::string> folders;
  std::vector<std::string> skipped_folders;
};

struct ModelMetadata {
  std::vector<std::string> labels;
  LayerConfigs hidden_layers;
  Loss loss = Loss::kHinge;
  bool has_label_counts = false;
  Calibration calibration;
  Validation validation;
  Hyperparameters hyperparameters;
  // The name of the file from which the model's path derives, or empty if the path was chosen
  // otherwise. Older files do not record it.
  std::optional<std::string> source_name = {};
  std::optional<FolderChoices> folder_choices = {};
  Validation action_validation = {};  // measured if there are abstention labels, such as an inbox

  // These describe the file that the model was loaded from, and are otherwise 0.
  int format_version = 0;
  uint64_t checksum = 0;
};

// An encoder, layers and an output head. Its creator fills it, and then shares it as const. A model
// on a GPU must not outlive the backend whose memory it is in.
struct Model : ModelMetadata {
  int get_label_count() const { return static_cast<int>(labels.size()); }
  const InputSchema& get_schema() const { return encoder->config.schema; }

  // The layers, and then the head's module if it has one.
  std::vector<Module*> get_modules();
  std::vector<const Module*> get_modules() const;
  // Every array that a model file stores, with the shape that it must have. Those of a const model
  // must only be read.
  std::vector<Tensor> get_tensors() const;
  // The result of `list` for each module, under the names "layers.N.NAME".
  std::vector<Tensor> get_module_tensors(std::vector<Tensor> (Module::*list)());
  void move_to(Memory& memory);
  // Copies every borrowed tensor, so that the file it came from may change.
  void make_owned();
  // Throws if the mapped file has been overwritten since the model was loaded.
  void validate_file() const {
    if (mapping != nullptr) mapping->validate_unchanged();
  }

  // The number of rows in a batch outside training.
  int64_t get_batch_rows(const Backend& backend) const;
  // Records the layers' forward pass for each batch of the rows, and calls finish(first_row) to add
  // the head and execute. Batches are smaller if the head yields many values for each row.
  void for_each_batch(Workspace& workspace, RowsView rows, int64_t values_per_row,
                      const std::function<void(int64_t first_row)>& finish) const;

  std::shared_ptr<const void> storage;  // the owner of any bytes that the arrays borrow
  const MappedFile* mapping = nullptr;  // the file of those bytes, if it is mapped
  Owned<Encoder> encoder;
  Network layers;
  Owned<OutputHead> head;
  Array<uint32_t> label_counts;  // the training documents of each label, if has_label_counts
};

}  // namespace nnsim
