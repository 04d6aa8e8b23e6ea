#include "jobs/json_output.h"

#include <utility>

namespace nnsim {
namespace {

Json metrics_to_json(std::span<const double> metric_by_rank) {
  Json object;
  for (const int rank : kReportedRanks) object[std::to_string(rank)] = metric_by_rank[rank - 1];
  return object;
}

// The keys of the hyperparameters are the names of fastText's flags.
Json fasttext_config_to_json(const FastTextConfig& config) {
  const FastTextTokeniserConfig& tokeniser = config.tokeniser;
  return {{"loss", FastTextConfig::kLossNames[config.loss]},
          {"dim", config.dimension},
          {"wordNgrams", tokeniser.max_word_ngram},
          {"minn", tokeniser.min_subword_length},
          {"maxn", tokeniser.max_subword_length},
          {"bucket", tokeniser.bucket_count},
          {"words", tokeniser.word_count},
          {"pruned", tokeniser.retained_bucket_count >= 0},
          {"quantised", config.subvector_size > 0},
          {"folded", config.is_merged},
          {"summed_words", tokeniser.summed_word_count}};
}

Json sampled_head_to_json(const ModelInfo& info) {
  if (!info.sampled_head) return {};
  Json head = {
      {"negatives", kNegativeSamplingNames[std::to_underlying(info.sampled_head->negatives)]},
      {"shortlist", nullptr}};
  if (info.sampled_head->index.probe_count > 0) {
    head["shortlist"] = {{"kept", info.sampled_head->index.recall},
                         {"scored", info.sampled_head->index.scored_fraction},
                         {"default", info.sampled_head->index.is_default()}};
  }
  return head;
}

}  // namespace

Json to_json_object(const LabelScore& label) {
  return {{"support", label.support}, {"predicted", label.predicted},
          {"correct", label.correct}, {"precision", label.precision},
          {"recall", label.recall},   {"f1", label.f1},
          {"known", label.is_known}};
}

Json to_json_object(const Evaluation& scores) {
  Json coverage;
  for (const Coverage& row : scores.coverage) {
    coverage.push_back({{"threshold", row.threshold},
                        {"documents", row.document_count},
                        {"answered", row.fraction},
                        {"accuracy", row.document_count > 0 ? Json(row.accuracy) : Json()}});
  }
  // Insertion into an ordered_json takes linear time, which is too slow with many labels.
  nlohmann::json per_label = nlohmann::json::object();
  for (const LabelScore& label : scores.per_label) per_label[label.label] = to_json_object(label);
  return {{"documents", scores.document_count},
          {"accuracy", scores.precision_at[0]},
          {"precision_at", metrics_to_json(scores.precision_at)},
          {"recall_at", metrics_to_json(scores.recall_at)},
          {"ndcg_at", metrics_to_json(scores.ndcg_at)},
          {"propensity_scored_precision_at",
           scores.propensity_scored_at ? metrics_to_json(*scores.propensity_scored_at) : Json()},
          {"micro_precision", scores.micro_precision},
          {"micro_recall", scores.micro_recall},
          {"micro_f1", scores.micro_f1},
          {"macro_f1", scores.macro_f1},
          {"calibration_error", scores.calibration_error},
          {"coverage", coverage},
          {"per_label", per_label}};
}

Json to_json_object(const ModelInfo& info) {
  const Validation& validation = info.validation;
  const Hyperparameters& training = info.hyperparameters;
  nlohmann::json words = nlohmann::json::object();  // not ordered_json, as for per_label
  for (size_t label = 0; label < info.labels.size(); ++label)
    words[info.labels[label]] = info.strongest_words[label];
  Json object(
      {{"format_version", info.format_version},
       {"size_bytes", info.size_bytes},
       {"labels", info.labels},
       {"multi_label", info.calibration.multi_label},
       {"features", info.encoder.feature_count},
       {"character_grams", info.encoder.use_char_ngrams},
       {"input", InputSchema::kNames[info.encoder.schema.kind]},
       {"layers", format_layers(info.hidden_layers)},
       {"loss", kLossNames[std::to_underlying(info.loss)]},
       {"optimiser", kOptimiserNames[training.optimiser]},
       {"parameters", info.parameter_count},
       {"wide_output", sampled_head_to_json(info)},
       {"training",
        {{"documents", training.document_count},
         {"epochs", training.epoch_count},
         {"batch", training.batch_size},
         {"rate", training.learning_rate},
         {"seed", training.seed}}},
       {"validation",
        validation.is_measured()
            ? Json{{"documents", validation.get_document_count()},
                   {"accuracy", validation.get_accuracy()},
                   {"margin", validation.get_margin()},
                   {"interval", {validation.get_interval().lower, validation.get_interval().upper}},
                   {"baseline", validation.baseline ? Json(*validation.baseline) : Json()},
                   {"inherited", validation.is_inherited}}
            : Json()},
       {"strongest_words", Json(words)}});
  const InputSchema& schema = info.encoder.schema;
  if (!schema.text_columns.empty()) object["text_columns"] = schema.text_columns;
  if (!schema.columns.empty()) object["number_columns"] = schema.columns;
  if (!schema.label_name.empty()) object["label_column"] = schema.label_name;
  if (info.fasttext) {
    for (const char* key : {"character_grams", "layers", "loss", "optimiser", "training"})
      object.erase(key);
    object["fasttext"] = fasttext_config_to_json(*info.fasttext);
  }
  return object;
}

std::string dump_json(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace nnsim
