#include <fmt/format.h>

#include <utility>

#include "cli/commands.h"
#include "cli/printing.h"
#include "common/inference/predictor.h"
#include "data/numbers/schemas.h"
#include "jobs/info.h"

namespace nnsim::cli {
namespace {

std::string format_features(const ModelInfo& info) {
  const ImageShape shape = info.encoder.schema.shape;
  if (shape.get_pixel_count() > 1) return "images of " + format_shape(shape);
  if (info.encoder.schema.kind != InputSchema::kText)
    return fmt::format("{}, from {}", format_count(info.encoder.feature_count, "number"),
                       InputSchema::kNouns[info.encoder.schema.kind]);
  return fmt::format("{} tokens{}", info.encoder.feature_count,
                     info.encoder.use_char_ngrams ? ", word pairs and character n-grams"
                                                  : ", word pairs and stems");
}

void append_fasttext_rows(const FastTextConfig& config, TableRows& rows) {
  const FastTextTokeniserConfig& tokeniser = config.tokeniser;
  rows.push_back(
      {"fastText", fmt::format("-loss {} -dim {} -wordNgrams {} -minn {} -maxn {} -bucket {}",
                               FastTextConfig::kLossNames[config.loss], config.dimension,
                               tokeniser.max_word_ngram, tokeniser.min_subword_length,
                               tokeniser.max_subword_length, tokeniser.bucket_count)});
  rows.push_back(
      {"embeddings",
       fmt::format("{} and {}{}{}{}", format_count(tokeniser.word_count, "word"),
                   format_count(tokeniser.get_row_count() - tokeniser.word_count, "bucket"),
                   tokeniser.retained_bucket_count >= 0 ? ", pruned" : "",
                   config.subvector_size > 0 ? ", quantised" : "",
                   config.is_merged ? ", merged with the output matrix" : "")});
}

void print_sampled_head(const ModelInfo& info) {
  fmt::print("\nThe output layer is sampled, and was trained with --negatives {}.\n",
             kNegativeSamplingNames[std::to_underlying(info.sampled_head->negatives)]);
  if (info.sampled_head->index.probe_count == 0) return;
  fmt::print(
      "Its shortlist scores {:.0f}% of the labels and recalls {:.1f}% of the top 5, so it is {}the "
      "default.\n",
      100 * info.sampled_head->index.scored_fraction, 100 * info.sampled_head->index.recall,
      info.sampled_head->index.is_default() ? "" : "not ");
}

}  // namespace

void run_info_command(CommandLine& line) {
  bool json = false;
  int words_per_label = kDefaultWordsPerLabel;
  add_json_option(line, json);
  add_info_options(line, words_per_label);
  const std::string path = line.parse_arguments(1, 1)[0];
  const ModelInfo info = describe_model(path, words_per_label);
  const Validation& validation = info.validation;
  const Hyperparameters& training = info.hyperparameters;
  if (json) {
    print_json(to_json_object(info));
    return;
  }
  TableRows summary = {
      {"file",
       fmt::format("{}, format version {}", format_size(info.size_bytes), info.format_version)},
      {"features", format_features(info)},
      {"hidden layers", format_layers(info.hidden_layers)},
      {"parameters", std::to_string(info.parameter_count)},
      {"output", format_count(std::ssize(info.labels), "label") +
                     (info.calibration.multi_label ? ", multi-label" : ", single-label")},
      {"trained on", format_count(training.document_count, "document")},
      {"trained with",
       fmt::format("--epochs {} --batch {} --rate {} --seed {} --loss {} --optimiser {}",
                   training.epoch_count, training.batch_size, training.learning_rate, training.seed,
                   kLossNames[std::to_underlying(info.loss)], kOptimiserNames[training.optimiser])},
      {"accuracy",
       validation.is_measured()
           ? fmt::format("{}, on {}{}", format_validation(validation),
                         format_count(validation.get_document_count(), "held-out document"),
                         validation.is_inherited ? ", before --from" : "")
           : "not measured"}};
  const InputSchema& schema = info.encoder.schema;
  const std::string columns = describe_columns({.text_columns = schema.text_columns,
                                                .label_column = schema.label_name,
                                                .schema = {std::shared_ptr<void>(), &schema}});
  if (!columns.empty()) summary.insert(summary.begin() + 1, {"columns", columns});
  if (info.fasttext) {
    std::erase_if(summary, [](const auto& row) {
      return row[0] != "file" && row[0] != "parameters" && row[0] != "output";
    });
    append_fasttext_rows(*info.fasttext, summary);
  }
  print_table(summary, false);
  if (info.sampled_head) print_sampled_head(info);
  TableRows rows = {
      {"label", info.encoder.schema.kind == InputSchema::kText ? "strongest words" : ""}};
  for (const size_t label : select_listed_labels(
           info.labels.size(), {info.label_counts.begin(), info.label_counts.end()})) {
    rows.push_back(
        {info.labels[label], fmt::format("{}", fmt::join(info.strongest_words[label], " "))});
  }
  fmt::print("\n");
  print_table(rows, false);
}

}  // namespace nnsim::cli
