#include "jobs/train/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/base/stopwatch.h"
#include "common/inference/load_model.h"
#include "common/model/model_file.h"
#include "common/training/workload.h"
#include "data/bytes/output_file.h"
#include "data/formats/table_parser.h"
#include "data/imap/account.h"
#include "data/mail/system_folders.h"
#include "data/reader.h"
#include "data/strings.h"
#include "jobs/mail/backlog.h"
#include "jobs/match/lexicon.h"
#include "jobs/model_output.h"
#include "jobs/train/checkpoints.h"
#include "jobs/train/profile.h"
#include "jobs/train/read_dataset.h"

namespace nnsim {
namespace {

namespace fs = std::filesystem;

// Warns if the held-out accuracy is not clearly above its baseline or, if that was not measured, if
// the training loss is near that of a constant prediction.
std::optional<Diagnostic> find_chance_diagnostic(const TrainingResult& trained) {
  constexpr double kMaxLossRatio = 0.95;
  const Validation& validation = trained.model.validation;
  const bool has_baseline = validation.baseline && !validation.is_inherited;
  if (has_baseline ? validation.get_interval().lower > *validation.baseline
                   : trained.loss <= kMaxLossRatio * trained.chance_loss)
    return {};
  return {
      {"chance", 1,
       fmt::format(
           "the model {}. Look at the corpus with `nnsim check`, add documents, or "
           "change --epochs, --rate or --layers",
           has_baseline
               ? "is not clearly better than chance, which is to predict the most frequent label"
               : "does no better than chance")}};
}

// Returns an empty string for a pipe.
std::string get_default_output(const std::string& corpus) {
  if (is_imap_url(corpus)) return ImapAccount::parse(corpus).get_model_path();
  if (corpus != "-" && fs::is_directory(corpus)) {
    fs::path directory = fs::path(corpus).lexically_normal();
    if (!directory.has_filename()) directory = directory.parent_path();
    if (directory.filename() == "." || directory.filename() == "..")
      directory = fs::canonical(directory);
    return directory.string() + ".nnsim";
  }
  if (corpus == "-" || corpus.starts_with("/dev/fd/") || corpus == "/dev/stdin") return "";
  return FileName(corpus).stem + ".nnsim";
}

// Returns an empty string if the model is not saved.
std::string choose_model_path(const TrainJob& job) {
  if (!job.output.empty() || job.on_trained) return job.output;
  std::string path = get_default_output(job.inputs.front());
  if (!path.empty()) return path;
  throw UsageError("a corpus from a pipe has no name to give the model", "Name the model with -o.");
}

// A model that is written elsewhere than to its default path does not depend on its corpus's name.
std::string choose_source_name(const TrainJob& job, const std::string& model_path,
                               const Model* initial) {
  std::error_code error;
  if (initial != nullptr && fs::equivalent(job.initial_model_path, model_path, error))
    return initial->source_name.value_or("");
  if (job.inputs.empty() || model_path.empty()) return "";
  const std::string default_path = get_default_output(job.inputs.front());
  const bool is_default = !default_path.empty() && fs::absolute(default_path).lexically_normal() ==
                                                       fs::absolute(model_path).lexically_normal();
  return is_default ? get_source_name(job.inputs.front()) : "";
}

// Stores the names of the columns in the first file that has names, or else the initial model's.
void remember_columns(const ReadReport& report, const Model* initial, InputSchema& schema) {
  const auto file = std::ranges::find_if(report.file_schemas, [](const FileSchema& candidate) {
    return candidate.has_column_names() && !candidate.label_column.empty();
  });
  if (file == report.file_schemas.end() && initial != nullptr) {
    schema = initial->get_schema();
    return;
  }
  // Such a name would read as a column's number.
  const auto is_name = [](const std::string& name) {
    return !name.empty() && !parse_column_number(name);
  };
  if (file != report.file_schemas.end()) {
    if (std::ranges::all_of(file->text_columns, is_name)) schema.text_columns = file->text_columns;
    schema.label_name = is_name(file->label_column) ? file->label_column : "";
  }
  schema.joins_title_column = schema.kind == InputSchema::kText && schema.text_columns.empty();
}

std::vector<LabelCount> count_labels(const Dataset& corpus) {
  std::vector<LabelCount> labels;
  labels.reserve(corpus.label_names.size());
  for (const std::string& name : corpus.label_names) labels.push_back({name});
  for (const int32_t label : corpus.get_document_labels()) ++labels[label].document_count;
  return labels;
}

// A label that is misspelt in a few corrections would otherwise go unnoticed.
std::vector<Diagnostic> get_new_label_diagnostics(const Dataset& corpus,
                                                  const Model& initial_model) {
  LabelDiagnosticBuilder added;
  for (const std::string& label :
       std::span(corpus.label_names).subspan(initial_model.labels.size()))
    added.add([&] { return quote_excerpt(label); });
  std::vector<Diagnostic> diagnostics;
  added.append_diagnostic("new_labels", "new to the model", diagnostics);
  return diagnostics;
}

void validate_options(const TrainJob& job) {
  const TrainingOptions& options = job.options;
  const char* conflicting_flag = !options.layers.empty()                          ? "--layers"
                                 : options.loss                                   ? "--loss"
                                 : options.max_size_bytes                         ? "--max-size"
                                 : !job.lexicon.path.empty() || options.tag_table ? "--lexicon"
                                 : options.balance                                ? "--balance"
                                                                                  : nullptr;
  if ((!job.initial_model_path.empty() || options.initial_model) && conflicting_flag != nullptr) {
    throw UsageError(fmt::format("{} is for a new model, and --from continues an existing one",
                                 conflicting_flag),
                     "Omit one of the two flags.");
  }
  if (job.lexicon.path == "-")
    throw UsageError("--lexicon cannot be standard input", "Name a file.");
  if (std::ranges::contains(job.inputs, "-") && std::ranges::contains(job.valid, "-")) {
    throw UsageError("the corpus and --valid cannot both be standard input",
                     "Name a file for one of them.");
  }
}

// The corpus and --valid.
struct TrainingInputs {
  explicit TrainingInputs(const TrainJob& job)
      : corpus(job.find_files(job.documents)), valid_job(job) {
    size_bytes = estimate_text_bytes(corpus);
    if (!job.valid.empty() || job.validation_documents != nullptr) {
      valid_job.inputs = job.valid;
      valid_job.read_options.labels_file.clear();
      valid_job.read_options.group_column.clear();
      valid_job.read_options.learns_inbox = false;
      const int64_t valid_bytes =
          valid.emplace(valid_job.find_files(job.validation_documents)).get_size_bytes();
      size_bytes = std::min(size_bytes, valid_bytes) < 0 ? -1 : size_bytes + valid_bytes;
    }
    if (std::ranges::contains(job.inputs, "-") || std::ranges::contains(job.valid, "-"))
      size_bytes = -1;
  }

  // A pipe could not be read again if the GPU turned out too small.
  bool is_repeatable() const { return size_bytes >= 0; }

  std::vector<std::string> get_paths() const {
    std::vector<std::string> all_paths = corpus.get_paths();
    if (valid) all_paths.append_range(valid->get_paths());
    return all_paths;
  }

  Inputs corpus;
  Job valid_job;
  std::optional<Inputs> valid;
  int64_t size_bytes;  // -1 unless it is repeatable
};

// The job's options, with the model and the lexicon that it names by path.
TrainingOptions load_options(const TrainJob& job) {
  TrainingOptions options = job.options;
  options.exact_labels = job.read_options.exact_labels;
  if (!job.initial_model_path.empty())
    options.initial_model = std::make_shared<Model>(load_model(job.initial_model_path));
  if (options.initial_model)
    require_trainable_model(*options.initial_model,
                            job.initial_model_path.empty() ? "the model" : job.initial_model_path);
  if (!job.lexicon.path.empty())
    options.tag_table = std::make_shared<PatternTable>(open_lexicon(job.lexicon, {}).table);
  return options;
}

void describe_result(const TrainingResult& trained, TrainReport& report) {
  if (const std::optional<Diagnostic> chance = find_chance_diagnostic(trained))
    report.diagnostics.insert(report.diagnostics.begin(), *chance);
  report.label_count = std::ssize(trained.model.labels);
  report.feature_count = trained.model.encoder->config.feature_count;
  report.epoch_count = trained.model.hyperparameters.epoch_count;
  report.resumed_steps = trained.resumed_step_count;
  report.best_epoch = trained.best_epoch;
  report.validation = trained.model.validation;
}

// For a dataset on the host, reconsiders the device now that the steps are known. Returns the
// shard_bytes of train_model.
int64_t choose_training_device(ExecutionContext& context, const TrainingPlan& plan,
                               bool uses_shards) {
  constexpr int64_t kShardBytes = int64_t{256} << 20;
  const TrainingWorkload steps = estimate_training_workload(plan);
  const Workload workload{0,
                          true,
                          steps.row_bytes,
                          steps.cost.flops,
                          steps.cost.bytes,
                          steps.op_count,
                          steps.model_bytes};
  context.update_device_choice(workload);
  return context.is_on_gpu() && (uses_shards || !dataset_fits_on_gpu(workload, gpu::describe_gpu()))
             ? kShardBytes
             : 0;
}

SourcePermissions get_source_permissions(const TrainJob& job,
                                         std::span<const std::string> corpus_paths) {
  SourcePermissions permissions(corpus_paths);
  permissions.add(job.initial_model_path);
  permissions.add(job.lexicon.path);
  permissions.add(job.permissions);
  return permissions;
}

// The files of a run, which are opened before the work starts and committed after it.
struct TrainingOutputs {
  TrainingOutputs(const TrainJob& job, std::vector<std::string> read_paths, TrainReport& report)
      : model_path(choose_model_path(job)),
        permissions(get_source_permissions(job, read_paths)),
        checkpoints(model_path, job.checkpoint_seconds, permissions,
                    [&](const std::string& message) {
                      job.on_warning ? job.on_warning(message)
                                     : report.diagnostics.push_back({"checkpoint", 1, message});
                    }) {
    // Only -o may name the initial model, which updates it in place.
    if (job.output.empty() && !job.initial_model_path.empty())
      read_paths.push_back(job.initial_model_path);
    if (!job.lexicon.path.empty()) read_paths.push_back(job.lexicon.path);
    if (!model_path.empty()) {
      model_file.emplace(model_path, read_paths).restrict_permissions(permissions);
      job.output.empty() ? validate_default_model_output(model_path, job.inputs.front())
                         : validate_model_output(model_path);
    }
    if (!job.profile) return;
    if (model_path.empty() || is_stream_path(model_path))
      throw UsageError("--profile is written beside the model", "Name a file with -o.");
    profile_file.emplace(profile_path = model_path + ".profile.json", read_paths);
  }

  void commit(const Model& model, TrainReport& report) {
    report.permissions = permissions;
    if (!model_file) return;
    checkpoints.free_disk_space(get_model_file_bytes(model));
    write_model(model, make_sink(*model_file));
    model_file->commit();
    checkpoints.remove();
    report.output = model_path;
    report.size_bytes = model_file->get_size_bytes();
    if (!profile_file) return;
    profile_file->write(format_profile_json(report.profile, report.device));
    profile_file->commit();
    report.profile_path = profile_path;
  }

  std::string model_path;  // empty if the model is not saved
  std::string profile_path;
  SourcePermissions permissions;
  Checkpoints checkpoints;
  std::optional<OutputFile> model_file;
  std::optional<OutputFile> profile_file;
};

// Without --folder and --skip-folder, a mail store keeps the choices of the model that it replaces.
std::optional<Diagnostic> inherit_folder_choices(TrainJob& job) {
  ReadOptions& options = job.read_options;
  if (job.inputs.empty() || !options.folders.empty() || !options.skipped_folders.empty()) return {};
  const std::optional<FolderChoices> choices = read_folder_choices(choose_model_path(job));
  if (!choices || choices->store_name != get_source_name(job.inputs.front())) return {};
  options.folders = choices->folders;
  options.skipped_folders = choices->skipped_folders;
  std::string flags;
  for (const std::string& name : options.folders) flags += " --folder " + quote_excerpt(name);
  for (const std::string& name : options.skipped_folders)
    flags += " --skip-folder " + quote_excerpt(name);
  return {{"folder_choices", 1, "as in the model that is replaced, using" + flags}};
}

// Completes the options for a corpus of mail.
void prepare_mail(TrainJob& job, const Inputs& corpus, TrainingOptions& options) {
  ReadOptions& read_options = job.read_options;
  read_options.learns_inbox &= may_learn_inbox(corpus, read_options);
  if (read_options.learns_inbox) {
    read_options.backlog =
        std::make_shared<std::unordered_set<uint64_t>>(find_backlog(job, corpus, options.seed));
    // A tidy inbox holds a far smaller fraction of the store than of the arriving mail.
    options.balance = true;
  }
  const bool has_choices = !read_options.folders.empty() || !read_options.skipped_folders.empty();
  if (has_choices && !corpus.files.empty() && corpus.files.front().mail_format)
    options.folder_choices = {get_source_name(job.inputs.front()), read_options.folders,
                              read_options.skipped_folders};
}

TrainReport train_and_save(TrainJob job, bool uses_shards) {
  const std::optional<Diagnostic> inherited_choices = inherit_folder_choices(job);
  job.read_options.learns_inbox = job.initial_model_path.empty() && !job.options.initial_model;
  TrainingInputs inputs(job);
  TrainReport report;
  TrainingOutputs outputs(job, inputs.get_paths(), report);
  TrainingOptions options = load_options(job);
  if (job.resume) options.checkpoint = outputs.checkpoints.load();
  const Model* initial_model = options.initial_model.get();
  options.source_name = choose_source_name(job, outputs.model_path, initial_model);
  prepare_mail(job, inputs.corpus, options);
  SourceChain sources = job.open(std::move(inputs.corpus), true,
                                 initial_model != nullptr ? &initial_model->get_schema() : nullptr);
  const Workload workload{inputs.size_bytes, true};
  ExecutionContext context(job.device_options);
  const auto select_dataset_backend = [&] {
    context.select_device(workload);
    const bool fits =
        context.is_on_gpu() && !uses_shards && dataset_fits_on_gpu(workload, gpu::describe_gpu());
    return fits ? &context.get_backend() : &context.get_cpu_backend();
  };
  // Under --device gpu, CUDA starts while the corpus is read.
  const PendingBackend pending_backend =
      job.device_options.device == DeviceChoice::kGpu && !uses_shards
          ? PendingBackend(std::async(std::launch::async, select_dataset_backend).share())
          : PendingBackend(*select_dataset_backend());
  Dataset dataset = read_dataset(context, pending_backend, sources, options, job.progress);
  Backend& dataset_backend = pending_backend.get();
  const bool reads_on_gpu = &dataset_backend != &context.get_cpu_backend();
  report.read_report = sources.get_report();
  report.diagnostics = initial_model != nullptr ? get_new_label_diagnostics(dataset, *initial_model)
                                                : get_label_diagnostics(count_labels(dataset));
  report.diagnostics.append_range(get_merged_label_diagnostics(dataset.merged_labels));
  if (inherited_choices) report.diagnostics.push_back(*inherited_choices);
  for (int32_t label = 0; label < dataset.get_label_count() && !dataset.times.empty(); ++label) {
    if (is_account_inbox(dataset.label_names[label])) options.abstention_labels.push_back(label);
  }
  remember_columns(report.read_report, initial_model, dataset.schema);
  if (options.tag_table)
    report.diagnostics.append_range(get_lexicon_diagnostics(*options.tag_table));

  const InputSchema schema = dataset.schema;
  std::optional<Reader> validation;
  if (inputs.valid)
    validation.emplace(inputs.valid_job.open(std::move(*inputs.valid), true, &schema));
  TrainingPlan plan = plan_training(dataset_backend, context.get_pool(), std::move(dataset),
                                    options, validation ? &*validation : nullptr);
  if (validation) report.valid_read = validation->get_report();
  validation.reset();
  const int64_t shard_bytes = reads_on_gpu ? 0 : choose_training_device(context, plan, uses_shards);
  report.device = context.describe_device();

  const TrainingCallbacks callbacks{
      job.progress, job.on_epoch_end,
      [&](const TrainingState& state) { outputs.checkpoints.save_if_due(state); },
      job.profile ? &report.profile : nullptr};
  TrainingResult result =
      train_model(context.get_backend(), std::move(plan), callbacks, shard_bytes);
  if (initial_model != nullptr) initial_model->validate_file();
  describe_result(result, report);
  outputs.commit(result.model, report);
  if (job.on_trained) {
    result.model.move_to(get_host_memory());
    result.model.format_version = kModelFormatVersion;
    job.on_trained(std::move(result.model));
  }
  return report;
}

// The size of the rows is only estimated. If the GPU runs out of memory, the job is repeated in
// shards, and then on the CPU.
TrainReport train_with_fallback(const TrainJob& job) {
  for (const bool uses_shards : {false, true}) {
    try {
      return train_and_save(job, uses_shards);
    } catch (const DeviceOutOfMemoryError&) {
      if (uses_shards ? job.device_options.device != DeviceChoice::kAuto
                      : !TrainingInputs(job).is_repeatable())
        throw;
    }
  }
  TrainJob on_cpu = job;
  on_cpu.device_options.device = DeviceChoice::kCpu;
  TrainReport report = train_and_save(on_cpu, false);
  report.device += " (the model did not fit on the GPU)";
  return report;
}

}  // namespace

TrainReport run_train(const TrainJob& job) {
  const Stopwatch stopwatch;
  validate_options(job);
  TrainReport report = train_with_fallback(job);
  report.seconds = stopwatch.get_seconds();
  return report;
}

}  // namespace nnsim
