#include "common/model/metadata.h"

#include <set>
#include <utility>

#include "common/model/model_factory.h"

namespace nnsim {

void visit_fields(Hyperparameters& value, const auto& visit) {
  visit("documents", value.document_count, 0);
  visit("epochs", value.epoch_count);
  visit("batch", value.batch_size);
  visit("rate", value.learning_rate);
  visit("seed", value.seed);
}

void visit_fields(FastTextTokeniserConfig& value, const auto& visit) {
  visit("words", value.word_count);
  visit("buckets", value.bucket_count);
  visit("kept_buckets", value.retained_bucket_count);
  visit("shortest_subword", value.min_subword_length);
  visit("longest_subword", value.max_subword_length);
  visit("longest_phrase", value.max_word_ngram);
  visit("summed_words", value.summed_word_count);
}

void visit_fields(FastTextConfig& value, const auto& visit) {
  visit("loss", value.loss);
  visit("rule", value.tokeniser);
  visit("dimension", value.dimension);
  visit("part_columns", value.subvector_size);
  visit("has_norms", value.has_norms);
  visit("folded", value.is_merged);
  visit("label_prefix", value.label_prefix);
  visit("label_counts", value.label_counts);
}

void visit_fields(LabelIndexConfig& value, const auto& visit) {
  visit("centres", value.centroid_count, 0, kMaxLabels);
  visit("probes", value.probe_count, 0, value.centroid_count);
  visit("kept", value.recall);
  visit("scored", value.scored_fraction);
}

void visit_fields(FolderChoices& value, const auto& visit) {
  visit("store", value.store_name);
  visit("folders", value.folders);
  visit("skipped_folders", value.skipped_folders);
}

namespace {

using nlohmann::json;

json write_operating_points(const Validation& validation) {
  json points = json::array();
  for (const OperatingPoint& point : validation.operating_points)
    points.push_back({point.threshold, point.covered_count, point.correct_count});
  return points;
}

std::vector<OperatingPoint> read_operating_points(const JsonField& field) {
  std::vector<OperatingPoint> points;
  for (const JsonField& point : field.get_elements()) {
    const std::vector<JsonField> values = point.get_elements(3);
    const auto covered_count = values[1].get<int64_t>(1);
    points.push_back(
        {values[0].get<double>(), covered_count, values[2].get<int64_t>(0, covered_count)});
  }
  return points;
}

json write_schema(const InputSchema& schema) {
  json input = {{"kind", InputSchema::kNames[schema.kind]}};
  if (!schema.text_columns.empty()) input["text_columns"] = schema.text_columns;
  if (!schema.label_name.empty()) input["label_name"] = schema.label_name;
  if (schema.joins_title_column) input["joins_title"] = true;
  if (!schema.is_dense()) return input;
  input.update({{"height", schema.shape.height},
                {"width", schema.shape.width},
                {"channels", schema.shape.channels},
                {"bytes", schema.is_uint8},
                {"columns", schema.columns},
                {"other_columns", schema.other_columns},
                {"label_column", schema.label_column}});
  return input;
}

InputSchema read_schema(const JsonField& input) {
  InputSchema schema{input["kind"].get_choice<InputSchema::Kind>(InputSchema::kNames)};
  input.read_if_present("text_columns", schema.text_columns);
  input.read_if_present("label_name", schema.label_name);
  input.read_if_present("joins_title", schema.joins_title_column);
  if (schema.kind == InputSchema::kText ||
      (schema.kind == InputSchema::kSparse && !input.contains("channels")))
    return schema;
  ImageShape& shape = schema.shape;
  shape.height = input["height"].get<int>(1, InputSchema::kMaxDenseFeatures);
  const int max_width = InputSchema::kMaxDenseFeatures / shape.height;
  shape.width = input["width"].get<int>(1, max_width);
  const int max_channels = max_width / shape.width;
  shape.channels = input["channels"].get<int>(1, max_channels);
  schema.is_uint8 = input["bytes"].get<bool>();
  input["bytes"].require(!schema.is_uint8 || schema.kind == InputSchema::kImages, "false");
  schema.columns = input["columns"].get<std::vector<std::string>>();
  input["columns"].require(schema.columns.empty() || std::ssize(schema.columns) == shape.size(),
                           "a name for each feature");
  const std::vector<JsonField> others = input["other_columns"].get_elements();
  const int64_t column_count = shape.size() + std::ssize(others);
  for (const JsonField& column : others)
    schema.other_columns.push_back(column.get<int>(0, column_count));
  schema.label_column = input["label_column"].get<int>(-1, column_count);
  return schema;
}

// A setting with its default value is not written, since the header counts towards --max-size.
json get_default_settings() {
  return {{"input", {{"kind", "text"}}},
          {"loss", "hinge"},
          {"optimiser", "adam"},
          {"tag_line_bytes", 0},
          {"counted", false}};
}

// Version 1 has one calibration slope, no word list and no validation.
json upgrade_settings(const JsonField& stored, int version) {
  json settings = get_default_settings();
  settings.update(stored.get<json::object_t>());
  if (version > 1) return settings;
  settings.update({{"slopes", json(Calibration::kSegmentCount, stored["sharpness"].get<json>())},
                   {"offset", 0},
                   {"inherited", false},
                   {"word_bytes", 0}});
  return settings;
}

LayerConfigs read_layers(const JsonField& layers) {
  try {
    return parse_layer_configs(layers.get<std::string>());
  } catch (const UsageError&) {
    layers.require(false, "a list of layers as --layers takes it");
    throw;
  }
}

}  // namespace

json write_metadata(const Model& model) {
  const EncoderConfig& encoder = model.encoder->config;
  json settings = {{"features", encoder.feature_count},
                   {"grams", encoder.use_char_ngrams},
                   {"layers", format_layers(model.hidden_layers)},
                   {"input", write_schema(encoder.schema)},
                   {"loss", kLossNames[std::to_underlying(model.loss)]},
                   {"optimiser", kOptimiserNames[model.hyperparameters.optimiser]},
                   {"multi_label", model.calibration.multi_label},
                   {"slopes", model.calibration.slopes},
                   {"offset", model.calibration.offset},
                   {"inherited", model.validation.is_inherited},
                   {"counted", model.has_label_counts},
                   {"word_bytes", encoder.word_list_bytes},
                   {"tag_line_bytes", encoder.tag_line_bytes}};
  for (const json defaults = get_default_settings(); const auto& [key, value] : defaults.items()) {
    if (settings[key] == value) settings.erase(key);
  }
  if (model.validation.baseline) settings["baseline"] = *model.validation.baseline;
  if (model.validation.effective_count > 0)
    settings["effective_documents"] = model.validation.effective_count;
  if (model.action_validation.is_measured())
    settings["actions"] = write_operating_points(model.action_validation);
  if (model.folder_choices) settings["folder_choices"] = *model.folder_choices;
  if (model.source_name) settings["source"] = *model.source_name;
  if (const FastTextConfig* fasttext = model.encoder->get_fasttext_config())
    settings["fasttext"] = *fasttext;
  else if (encoder.schema.kind == InputSchema::kText && encoder.turkish_i == TurkishI::kMerged)
    settings["merged_i"] = true;
  if (const std::optional<SampledHeadConfig> sampled = model.head->get_sampled_config()) {
    settings["wide"] = {
        {"negatives", kNegativeSamplingNames[std::to_underlying(sampled->negatives)]},
        {"grouping", sampled->index}};
  }
  return {{"labels", json(model.labels).dump()},
          {"settings", settings.dump()},
          {"training", json(model.hyperparameters).dump()},
          {"validation", write_operating_points(model.validation).dump()}};
}

TurkishI read_turkish_i(const JsonField& settings) {
  return settings.contains("merged_i") && settings["merged_i"].get<bool>() ? TurkishI::kMerged
                                                                           : TurkishI::kDistinct;
}

void read_calibration(const JsonField& settings, const JsonField& validation,
                      ModelMetadata& model) {
  model.calibration.multi_label = settings["multi_label"].get<bool>();
  model.calibration.offset = settings["offset"].get<float>();
  const std::vector<JsonField> slopes = settings["slopes"].get_elements(Calibration::kSegmentCount);
  for (int i = 0; i < Calibration::kSegmentCount; ++i)
    model.calibration.slopes[i] = slopes[i].get<float>(std::numeric_limits<float>::min());
  model.validation = {{}, settings["inherited"].get<bool>()};
  if (settings.contains("baseline"))
    model.validation.baseline = settings["baseline"].get<double>(0, 1);
  settings.read_if_present("effective_documents", model.validation.effective_count);
  model.validation.operating_points = read_operating_points(validation);
  if (settings.contains("actions"))
    model.action_validation.operating_points = read_operating_points(settings["actions"]);
}

Model read_metadata(const TensorFile& file) {
  constexpr int kMaxFeatures = 1 << 28;
  const json upgraded = upgrade_settings(file.get_field("settings"), file.get_version());
  const json no_points = json::array();
  const JsonField settings(upgraded, "settings");
  const JsonField labels = file.get_field("labels");
  ModelMetadata model{.labels = labels.get<std::vector<std::string>>(),
                      .format_version = file.get_version(),
                      .checksum = file.get_checksum()};
  require_range("the number of labels", std::ssize(model.labels), 1, kMaxLabels);
  labels.require(std::set<std::string_view>(model.labels.begin(), model.labels.end()).size() ==
                     model.labels.size(),
                 "distinct labels");
  read_calibration(settings,
                   file.get_version() > 1 ? file.get_field("validation") : JsonField(no_points, ""),
                   model);
  if (settings.contains("source")) model.source_name = settings["source"].get<std::string>();
  if (settings.contains("folder_choices"))
    settings["folder_choices"].read_into(model.folder_choices.emplace());
  file.get_field("training").read_into(model.hyperparameters);
  model.hyperparameters.optimiser =
      settings["optimiser"].get_choice<Optimiser::Kind>(kOptimiserNames);

  EncoderConfig encoder{read_schema(settings["input"])};
  const int max_text_bytes = encoder.schema.kind == InputSchema::kText ? INT32_MAX : 0;
  encoder.word_list_bytes = settings["word_bytes"].get<int>(0, max_text_bytes);
  if (settings.contains("fasttext")) {
    FastTextConfig fasttext;
    settings["fasttext"].read_into(fasttext);
    return create_fasttext_model(std::move(model), std::move(fasttext), encoder.word_list_bytes);
  }
  const int dense_size = encoder.schema.shape.size();
  encoder.feature_count = settings["features"].get<int>(std::max(dense_size, 1),
                                                        dense_size > 0 ? dense_size : kMaxFeatures);
  encoder.use_char_ngrams = settings["grams"].get<bool>();
  encoder.turkish_i = read_turkish_i(settings);
  encoder.tag_line_bytes = settings["tag_line_bytes"].get<int>(0, max_text_bytes);
  model.hidden_layers = read_layers(settings["layers"]);
  model.loss = settings["loss"].get_choice<Loss>(kLossNames);
  model.has_label_counts = settings["counted"].get<bool>();
  std::optional<SampledHeadConfig> sampled;
  if (settings.contains("wide")) {
    const JsonField head = settings["wide"];
    head.require(dense_size == 0 && model.has_label_counts &&
                     supports_sampled_head(model.hidden_layers, model.loss),
                 "none for this input and these layers");
    sampled = {head["negatives"].get_choice<NegativeSampling>(kNegativeSamplingNames)};
    head["grouping"].read_into(sampled->index);
    require_range("settings.wide.grouping.centres", sampled->index.centroid_count, 0,
                  std::ssize(model.labels));
  }
  try {
    return create_model(std::move(model), std::move(encoder), sampled);
  } catch (const UsageError&) {
    settings["layers"].require(false, "layers that fit the input");
    throw;
  }
}

}  // namespace nnsim
