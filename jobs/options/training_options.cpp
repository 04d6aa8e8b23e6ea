#include "data/strings.h"
#include "jobs/options/job_options.h"

namespace nnsim {
namespace {

int64_t parse_size_bytes(const std::string& value) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1},    {"b", 1},    {"k", 1e3},      {"kb", 1e3},     {"m", 1e6},     {"mb", 1e6},
      {"g", 1e9}, {"gb", 1e9}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  double number = 0;
  std::string unit =
      to_lowercase(std::from_chars(value.data(), value.data() + value.size(), number).ptr);
  std::erase(unit, ' ');
  for (const auto& [name, unit_bytes] : kUnits) {
    if (unit == name && number * unit_bytes >= 1 && number * unit_bytes < 1e15)
      return static_cast<int64_t>(number * unit_bytes);
  }
  throw_invalid_value("max-size", value, "Give a size such as 2MB or 500kB.");
}

}  // namespace

void add_training_options(OptionTable& table, TrainingOptions& options) {
  table.begin_group("Training (the defaults depend on the corpus)");
  table.add_choice<TaskKind>("task", kTaskNames, options.task,
                             "classification, even if the labels are many distinct numbers");
  table.add_value(
      "layers", "LIST",
      "hidden layers, such as dense:256:tanh,dropout:0.2 or conv:32,pool,conv:64,pool,dense:512",
      [&](const std::string& value) { options.layers = parse_layer_configs(value); });
  table.add_number("epochs", "N", 1, 1000000, options.epoch_count, "passes over the corpus");
  table.add_number("batch", "N", 1, kMaxBatchSize, options.batch_size, "documents per step");
  table.add_number("rate", "R", 1e-30, 1e30, options.learning_rate,
                   "learning rate (default: 0.7 for text and sparse rows; otherwise 0.002, or 0.05 "
                   "with sgd)");
  table.add_choice<Loss>("loss", kLossNames, options.loss,
                         "hinge, or cross-entropy with softmax or sigmoid");
  table.add_choice<Optimiser::Kind>("optimiser", kOptimiserNames, options.optimiser,
                                    "adam (default), or sgd with momentum");
  table.add_choice<NegativeSampling>("negatives", kNegativeSamplingNames, options.negatives,
                                     "negative sampling for many labels: lsh, uniform or all");
  table.add_flag("bf16", options.bf16, "on a GPU, use BF16 tensor cores with FP32 accumulation");
  table.add_number("seed", "N", uint64_t{0}, UINT64_MAX, options.seed, "random seed (default: 1)");
  table.add_flag("balance", options.balance,
                 "shift the output scores by the label frequencies, in favour of rare labels");
  table.add_value(
      "max-size", "SIZE", "maximum size of the model file, such as 2MB",
      [&](const std::string& value) { options.max_size_bytes = parse_size_bytes(value); });
}

void add_train_job_options(OptionTable& table, TrainJob& job) {
  table.add_string("output,o", "MODEL", job.output,
                   "model file (default: <corpus stem>.nnsim in the corpus's directory)");
  table.add_string("from", "MODEL", job.initial_model_path,
                   "continue training this model; the corpus may add words and labels");
  table.add_string_list("valid", "FILE", job.valid,
                        "validation set: evaluate each epoch on it, and keep the best epoch");
  table.add_string("lexicon", "FILE", job.lexicon.path,
                   "add a feature for the matches of each tag; see nnsim match");
  table.add_string("lexicon-encoding", "NAME", job.lexicon.encoding,
                   "the lexicon's encoding, such as UTF-16 (default: UTF-8)");
  table.add_flag("profile", job.profile, "time each layer, and write MODEL.profile.json");
  table.add_flag("resume", job.resume, "resume from the same command's checkpoint, if one exists");
  table.add_number("checkpoint-every", "SECONDS", 0.0, 1e9, job.checkpoint_seconds,
                   "checkpoint interval (default: 10, or longer if saving is slow)");
  add_corpus_options(table, job.read_options);
  add_training_options(table, job.options);
  add_job_options(table, job);
}

}  // namespace nnsim
