#include "common/training/size_limit.h"

#include <fmt/format.h>

#include "common/heads/label_index.h"
#include "common/model/model_factory.h"
#include "common/model/model_file.h"
#include "common/text/word_sample.h"
#include "common/training/recipe.h"

namespace nnsim {
namespace {

// How many of the dataset's features fit in a file of limit_bytes.
int64_t count_features_within(int64_t limit_bytes, const TrainingPlan& plan,
                              ModelMetadata metadata) {
  const ArchitectureConfig& architecture = plan.config.architecture;
  const int64_t all_count = plan.dataset.vocabulary.size();
  // A key, a feature weight, a row scale and a row of int8 weights.
  const int64_t feature_bytes =
      sizeof(uint64_t) + 2 * sizeof(float) + pad_columns(metadata.hidden_layers.front().unit_count);
  std::optional<SampledHeadConfig> sampled = get_sampled_config(architecture);
  // Reserves room for the label index, which is built after training.
  if (sampled)
    sampled->index = {get_max_centroid_count(plan.dataset.get_label_count()), 1, M_1_PI, M_1_PI};
  const Model model = create_model(
      std::move(metadata),
      plan.dataset.make_encoder_config(all_count, architecture.word_list_bytes), sampled);
  return all_count -
         ceil_div(std::max<int64_t>(get_max_model_bytes(model) - limit_bytes, 0), feature_bytes);
}

}  // namespace

void fit_size_limit(TrainingPlan& plan, const ModelMetadata& model_metadata,
                    LayerConfig default_layer) {
  // A larger corpus may have a model as large as its text.
  constexpr int64_t kDefaultLimitBytes = 48'000'000;
  constexpr int64_t kModelBytesPerWordByte = 100;
  constexpr int64_t kMinFeatures = 100;
  constexpr int64_t kSufficientFeatures = 10000;
  const Dataset& dataset = plan.dataset;
  const TrainingOptions& options = plan.options;
  ArchitectureConfig& architecture = plan.config.architecture;
  const int64_t tag_line_bytes = dataset.make_encoder_config(0, 0).tag_line_bytes;
  const int64_t limit = options.max_size_bytes.value_or(
      std::max(kDefaultLimitBytes, dataset.text_bytes) + tag_line_bytes);
  if (tag_line_bytes >= limit) {
    throw Error(fmt::format("--max-size: the lexicon alone takes {} bytes", tag_line_bytes),
                "Raise --max-size, or shorten the lexicon.");
  }
  architecture.word_list_bytes =
      std::ssize(truncate_word_list(dataset.words, limit / kModelBytesPerWordByte));

  ModelMetadata metadata = model_metadata;
  metadata.hidden_layers = options.layers.empty() ? LayerConfigs{default_layer} : options.layers;
  const int64_t all_count = dataset.vocabulary.size();
  int64_t count = count_features_within(limit, plan, metadata);
  if (!options.max_size_bytes) {
    // The default limit does not apply to explicit layers, or to a great many labels.
    if (!options.layers.empty() || limit < int64_t{1024} * dataset.get_label_count())
      count = all_count;
  } else if (options.layers.empty()) {
    // Features are worth more than units beyond what the labels need.
    int& unit_count = metadata.hidden_layers.front().unit_count;
    while (unit_count > kRowAlignment && count < all_count &&
           (unit_count > 2 * dataset.get_label_count() || count < kSufficientFeatures)) {
      unit_count /= 2;
      count = count_features_within(limit, plan, metadata);
    }
  }
  if (count < std::min(kMinFeatures, all_count)) {
    throw Error(
        fmt::format("--max-size: {} bytes leave no room for a model of {} labels", limit,
                    dataset.get_label_count()),
        options.layers.empty() ? "Raise --max-size." : "Raise --max-size, or leave out --layers.");
  }
  architecture.layers = format_layers(metadata.hidden_layers);
  architecture.feature_count = static_cast<int>(count);
}

}  // namespace nnsim
