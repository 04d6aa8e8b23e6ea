#pragma once

#include "common/training/trainer.h"
#include "data/bytes/source_permissions.h"
#include "data/in_memory_documents.h"
#include "data/lexicon_file.h"
#include "jobs/diagnostics.h"
#include "jobs/job.h"

namespace nnsim {

struct TrainJob : Job {
  std::string output;  // empty for <corpus stem>.nnsim beside the first input
  TrainingOptions options;
  std::string initial_model_path;  // for a warm start
  std::vector<std::string> valid;  // the paths of the validation set
  LexiconFile lexicon;             // whose tags become features; its path may be empty
  const InMemoryDocuments* documents = nullptr;  // in place of the inputs
  const InMemoryDocuments* validation_documents = nullptr;
  SourcePermissions permissions;  // of the sources that are already in memory
  bool resume = false;
  bool profile = false;
  std::optional<double> checkpoint_seconds;
  std::function<void(const EpochScore&)> on_epoch_end;
  // Receives a warning that should not wait for the end. If it is unset, the report has those.
  std::function<void(const std::string&)> on_warning;
  // Receives the model, on the host. If it is set and `output` is empty, no file is written.
  std::function<void(Model)> on_trained;
};

struct TrainReport : JobReport {
  std::string output;
  int64_t size_bytes = 0;
  int64_t label_count = 0;
  int64_t feature_count = 0;
  int64_t epoch_count = 0;
  int64_t best_epoch = 0;  // with `valid`
  int64_t resumed_steps = 0;
  Validation validation;
  ReadReport valid_read;
  SourcePermissions permissions;  // of all sources of the model
  Profile profile;
  std::string profile_path;
  std::vector<Diagnostic> diagnostics;  // other than those of read_report
};

TrainReport run_train(const TrainJob& job);

}  // namespace nnsim
