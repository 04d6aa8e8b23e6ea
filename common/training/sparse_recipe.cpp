// Text and sparse rows.
#include <algorithm>

#include "common/base/error.h"
#include "common/base/permutation.h"
#include "common/features/numeric_rows.h"
#include "common/match/pattern_table.h"
#include "common/model/model_factory.h"
#include "common/text/word_sample.h"
#include "common/training/recipe.h"
#include "common/training/replay.h"
#include "common/training/size_limit.h"

namespace nnsim {
namespace {

// Up to this many labels, a narrow layer and a short run are enough.
constexpr int kFewLabels = 32;
constexpr int64_t kMinEpochs = 3;

// The defaults that differ between text and sparse rows, and between the two heads.
struct SparseDefaults {
  LayerConfig hidden_layer;
  float input_dropout = 0.4F;
  double sparse_rate_scale = 1;
  int64_t max_holdout_count = INT64_MAX;
  double learning_rate = kDefaultSparseLearningRate;
  int64_t min_epochs = kMinEpochs;
  int64_t long_tail_epochs = kMinEpochs;  // if most rows have only rare labels
  bool has_term_counts = true;            // or the rows' values are FP16 already
};

bool is_long_tailed(const RaggedArray& labels, std::span<const uint32_t> label_counts) {
  constexpr uint32_t kRareLabelDocuments = 100;
  int64_t count = 0;
  for (int64_t row = 0; row < labels.size(); ++row)
    count +=
        std::ranges::all_of(
            labels[row], [&](int32_t label) { return label_counts[label] < kRareLabelDocuments; })
            ? 1
            : 0;
  return 2 * count > labels.size();
}

// The initial model's words, if there is one, and then the dataset's others.
std::string list_words(const Dataset& dataset, const Model* initial) {
  if (initial == nullptr) return dataset.words;
  const std::string_view initial_words(initial->encoder->words.data(),
                                       initial->encoder->words.size());
  std::string words(initial_words);
  std::vector<std::string_view> known = split_words(initial_words);
  std::ranges::sort(known);
  for (const std::string_view word : split_words(dataset.words)) {
    if (!std::ranges::binary_search(known, word)) words.append(word) += ' ';
  }
  return words;
}

class SparseRecipe final : public Recipe {
 public:
  explicit SparseRecipe(SparseDefaults defaults) : defaults_(defaults) {}

  Loss get_default_loss(bool /*multi_label*/) const override { return Loss::kHinge; }

  void resolve_architecture(TrainingPlan& plan, const ModelMetadata& metadata) const override {
    const Model* initial = plan.options.initial_model.get();
    if (initial == nullptr) return fit_size_limit(plan, metadata, defaults_.hidden_layer);
    plan.config.architecture.word_list_bytes = std::ssize(list_words(plan.dataset, initial));
  }

  DataConfig resolve_data(TrainingPlan& plan) const override {
    const int64_t document_count = plan.dataset.get_document_count();
    const Model* initial = plan.options.initial_model.get();
    return {
        .holdout_count =
            std::min(get_default_holdout_count(document_count), defaults_.max_holdout_count),
        .replay_count = initial != nullptr ? get_default_replay_count(*initial, document_count) : 0,
        .value_idf_exponent = defaults_.has_term_counts ? 0 : estimate_idf_exponent(plan.dataset)};
  }

  void resolve_hyperparameters(TrainingPlan& plan,
                               std::span<const uint32_t> label_counts) const override {
    constexpr int64_t kBatchesPerEpoch = 50;
    constexpr int64_t kMinBatchesPerEpoch = 8;
    Hyperparameters& values = plan.config.hyperparameters;
    const int64_t row_count = plan.get_training_row_count() + plan.config.data.replay_count;
    values.batch_size = plan.options.batch_size.value_or(
        std::clamp<int64_t>(row_count / kBatchesPerEpoch,
                            std::min<int64_t>(ceil_div(row_count, kMinBatchesPerEpoch), 32), 256));
    const int64_t min_steps = plan.dataset.get_label_count() <= kFewLabels ? 200 : 350;
    const bool has_long_tail = defaults_.long_tail_epochs > kMinEpochs &&
                               is_long_tailed(plan.dataset.labels, label_counts);
    values.epoch_count = plan.options.epoch_count.value_or(
        std::max(has_long_tail ? defaults_.long_tail_epochs : defaults_.min_epochs,
                 ceil_div(min_steps, plan.get_batch_count(row_count))));
    plan.default_learning_rate = defaults_.learning_rate;
  }

  // An epoch of the refit phase has each held-out row several times, beside other rows each time.
  ScheduleConfig resolve_schedule(const TrainingPlan& plan) const override {
    constexpr double kAdamRateScale = 0.005 / kDefaultSparseLearningRate;
    constexpr double kMomentumRateScale = 0.05 / kDefaultSparseLearningRate;
    constexpr double kSampledHeadRateScale = 0.3 / kDefaultSparseLearningRate;
    constexpr double kRefitEpochFraction = 0.6;
    const Hyperparameters& values = plan.config.hyperparameters;
    const double rate = values.learning_rate;
    const double dense_rate =
        rate * (values.optimiser == Optimiser::kAdam ? kAdamRateScale : kMomentumRateScale);
    const int64_t repeat_count = std::min(values.epoch_count, kMinEpochs);
    const double refit_epochs = kRefitEpochFraction * static_cast<double>(values.epoch_count) /
                                static_cast<double>(repeat_count);
    return {.main = {values.epoch_count, rate * defaults_.sparse_rate_scale, dense_rate},
            .refit = {std::max<int64_t>(1, std::lround(refit_epochs)), kFineTuningSparseScale,
                      kFineTuningDenseScale},
            .refit_repeat_count = repeat_count,
            .refit_other_count =
                std::min(repeat_count * plan.holdout.row_count,
                         plan.get_training_row_count() + plan.config.data.replay_count),
            .input_dropout = defaults_.input_dropout,
            .sampled_head_rate_scale = kSampledHeadRateScale * rate / dense_rate};
  }

  void fit_encoder(TrainingPlan& plan, ModelMetadata metadata, std::vector<uint32_t> label_counts,
                   ThreadPool& pool) const override {
    Backend& backend = plan.dataset_backend;
    Dataset& dataset = plan.dataset;
    const ArchitectureConfig& architecture = plan.config.architecture;
    const int64_t initial_documents =
        metadata.hyperparameters.document_count - dataset.get_document_count();
    const std::vector<float> idf_corrections =
        compute_idf_corrections(dataset, plan.config.data.value_idf_exponent);
    FeatureWeights weights = compute_feature_weights(backend, dataset, plan.holdout.row_count,
                                                     initial_documents + dataset.labels.size());
    scale_feature_weights(weights, idf_corrections);
    if (plan.options.initial_model) {
      const DeviceModel initial(borrow_model(plan.options.initial_model), backend);
      Predictor predictor(backend, pool, initial);
      add_replay_samples(
          predictor, dataset, plan.holdout.row_count, plan.config.data.replay_count,
          extend_vocabulary(backend, dataset, weights, *initial.get_model()->encoder),
          plan.options.seed);
      shuffle_training_rows(dataset, plan.holdout, plan.options.seed);
    } else if (architecture.feature_count < dataset.vocabulary.size()) {
      select_strongest_features(backend, dataset, weights, architecture.feature_count);
    }
    dataset.document_counts = Array<uint32_t>();

    plan.model = create_model(
        std::move(metadata),
        dataset.make_encoder_config(dataset.vocabulary.size(), architecture.word_list_bytes),
        get_sampled_config(architecture), std::move(label_counts));
    Encoder& encoder = *plan.model.encoder;
    encoder.vocabulary = std::move(dataset.vocabulary);
    encoder.feature_weights = std::move(weights.with_holdout);
    encoder.words.assign(list_words(dataset, plan.options.initial_model.get()));
    encoder.words.resize(architecture.word_list_bytes);
    encoder.tag_table = dataset.tag_table;
    if (dataset.tag_table) encoder.tag_lines.Buffer::mirror(dataset.tag_table->lines.get_bytes());

    plan.main_feature_weights = std::move(weights.without_holdout);
    const Array<float> ones =
        defaults_.has_term_counts ? Array<float>() : make_unit_weights(encoder.vocabulary);
    backend.get_feature_extractor().apply_tfidf(
        dataset.rows.view(),
        {encoder.vocabulary.keys.data(),
         (plan.holdout.row_count > 0 ? plan.main_feature_weights : encoder.feature_weights).data(),
         ones.data()});
    const ScheduleConfig& schedule = plan.config.schedule;
    const int64_t held_out = plan.holdout.row_count;
    const int64_t other_count = std::max<int64_t>(schedule.refit_other_count, 1);
    for (const int64_t i :
         make_permutation(derive_seed(plan.options.seed, RandomStream::kDocumentOrder, 1),
                          2 * schedule.refit_repeat_count * held_out))
      plan.refit_rows.push_back(i % 2 == 0 ? i / 2 % held_out : held_out + i / 2 % other_count);
  }

 private:
  SparseDefaults defaults_;
};

}  // namespace

std::unique_ptr<Recipe> create_sparse_recipe(const Dataset& dataset, const TrainingOptions& options,
                                             bool has_sampled_head) {
  const bool has_few_labels = dataset.get_label_count() <= kFewLabels;
  SparseDefaults defaults{{.unit_count = has_few_labels ? 64 : 128}};
  if (dataset.schema.kind == InputSchema::kSparse) {
    if (options.initial_model)
      throw Error("--from cannot continue a model of sparse rows",
                  "Train a new model on all the rows.");
    // Sparse rows have far fewer features than text, so more units are affordable.
    defaults = {.hidden_layer = {.unit_count = has_few_labels ? 64 : 256},
                .input_dropout = 0.2F,
                .has_term_counts = false};
  }
  if (has_sampled_head) {
    // Scoring all labels for one held-out document takes as long as training on many.
    constexpr int64_t kMaxHoldoutScores = 1 << 25;
    defaults = {
        .hidden_layer = {.unit_count = 128, .activation = Activation::kNone},
        .input_dropout = 0.2F,
        .sparse_rate_scale = 2,
        .max_holdout_count = std::max<int64_t>(1000, kMaxHoldoutScores / dataset.get_label_count()),
        .long_tail_epochs = 8,
        .has_term_counts = defaults.has_term_counts};
  }
  if (has_sampled_head && !defaults.has_term_counts) {
    // Without bigrams and stems, the rows have no redundancy for dropout to use. The limit on the
    // labels bounds the head's weights to 256 MiB.
    constexpr int kMaxLabelsForWideLayer = 1 << 18;
    if (dataset.get_label_count() <= kMaxLabelsForWideLayer) defaults.hidden_layer.unit_count = 256;
    defaults.input_dropout = 0;
    defaults.learning_rate /= 2;
    defaults.min_epochs = 6;
  }
  return std::make_unique<SparseRecipe>(defaults);
}

}  // namespace nnsim
