// Warm starts, checkpoints, validation sets and size limits, on every backend.

#include "common/base/error.h"
#include "tests/support/models.h"

namespace nnsim::test {
namespace {

int64_t count_correct(Backend& backend, ThreadPool& pool, const SharedModel& model,
                      std::span<const Example> examples) {
  const std::vector<Prediction> best = predict_examples(backend, pool, model, examples, 1);
  int64_t correct_count = 0;
  for (size_t i = 0; i < best.size(); ++i)
    correct_count += model->labels[best[i].label] == examples[i].labels[0] ? 1 : 0;
  return correct_count;
}

// Appends a checkpoint to `files` before each step.
TrainingCallbacks record_checkpoints(std::vector<std::string>& files) {
  return {.before_step = [&files](const TrainingState& state) {
    write_checkpoint(state, make_string_sink(files.emplace_back()));
  }};
}

NN_BACKEND_TEST("a run resumed at any step gives the file of an uninterrupted run") {
  const std::vector<Example> examples = make_topic_examples(30, 3, 2, 1);
  const std::vector<Example> validation_examples = make_topic_examples(9, 3, 2, 2);
  for (const bool has_validation : {false, true}) {
    TrainingOptions options{make_dense_layers({16}), 2, 15, kDefaultSparseLearningRate};
    const auto train = [&](const TrainingCallbacks& callbacks = {}) {
      ExampleSource validation(validation_examples);
      return train_model(
          backend,
          plan_training(backend, pool, make_dataset(backend, pool, examples, options), options,
                        has_validation ? &validation : nullptr),
          callbacks);
    };
    std::vector<std::string> checkpoints;
    const std::vector<std::byte> expected =
        serialise_model(train(record_checkpoints(checkpoints)).model);
    // Two epochs of two steps, and two refit steps if documents are held out.
    REQUIRE(checkpoints.size() == (has_validation ? 4 : 6));
    for (int64_t step = 1; step < std::ssize(checkpoints); ++step) {
      options.checkpoint = std::make_shared<Checkpoint>(make_file_bytes(checkpoints[step]));
      const TrainingResult resumed = train();
      CHECK(resumed.resumed_step_count == step);
      CHECK(serialise_model(resumed.model) == expected);
    }
    ++options.seed;
    CHECK_THROWS_AS(train(), InputError);
  }
}

NN_BACKEND_TEST("a checkpoint resumes with its stored configuration, not with the defaults") {
  const std::vector<Example> examples = make_topic_examples(30, 3, 2, 1);
  const auto make_plan = [&](TrainingOptions options, const std::string& checkpoint = {}) {
    if (!checkpoint.empty())
      options.checkpoint = std::make_shared<Checkpoint>(make_file_bytes(checkpoint));
    return plan_training(backend, pool, make_dataset(backend, pool, examples, options), options);
  };
  // Simulates a version with other defaults: explicit options stand for those of the architecture
  // and the hyperparameters, under the fingerprint of a run without options.
  const TrainingPlan default_plan = make_plan({});
  TrainingPlan other_plan = make_plan({.layers = parse_layer_configs("dense:20:tanh"),
                                       .epoch_count = 2,
                                       .batch_size = 14,
                                       .learning_rate = 0.4,
                                       .negatives = NegativeSampling::kUniform});
  other_plan.fingerprint = default_plan.fingerprint;
  TrainingConfig& config = other_plan.config;
  config.architecture.feature_count = 50;
  config.data.holdout_count = 3;
  config.schedule = {.main = {2, 0.3, 0.002},
                     .refit = {3, 0.1, 0.001},
                     .refit_repeat_count = 1,
                     .refit_other_count = 2,
                     .input_dropout = 0.125F,
                     .shuffles_rows = true,
                     .sampled_head_rate_scale = 50};
  std::string config_file;
  write_checkpoint({other_plan}, make_string_sink(config_file));
  TrainingPlan plan = make_plan({}, config_file);
  plan.options.checkpoint = nullptr;  // it has no weights
  CHECK(plan.config.schedule.input_dropout == 0.125F);
  CHECK(plan.config.schedule.main.dense_rate == 0.002);
  CHECK(plan.config.schedule.refit.sparse_rate == 0.1);
  CHECK(plan.config.schedule.shuffles_rows);
  CHECK(plan.config.schedule.sampled_head_rate_scale == 50);
  std::vector<std::string> checkpoints;
  const std::vector<std::byte> expected =
      serialise_model(train_model(backend, std::move(plan), record_checkpoints(checkpoints)).model);
  // Two epochs of 27 rows, and three of 6 rows.
  REQUIRE(checkpoints.size() == 2 * 2 + 3);
  REQUIRE(default_plan.get_step_count() > 100);
  REQUIRE(default_plan.holdout.row_count == 6);

  for (const int step : {1, 5}) {
    const TrainingResult resumed = train_model(backend, make_plan({}, checkpoints[step]));
    const Model& model = resumed.model;
    CHECK(resumed.resumed_step_count == step);
    CHECK(format_layers(model.hidden_layers) == "dense:20:tanh");
    CHECK(model.head->get_sampled_config().value().negatives == NegativeSampling::kUniform);
    CHECK(model.encoder->config.feature_count == 50);
    CHECK(model.validation.get_document_count() == 3);
    CHECK(model.hyperparameters.batch_size == 14);
    CHECK(model.hyperparameters.learning_rate == 0.4);
    CHECK(serialise_model(model) == expected);
  }
}

NN_BACKEND_TEST("the model is that of the best epoch on the validation documents") {
  const std::vector<Example> unseen = make_topic_examples(24, 2, 3, 2);
  ExampleSource validation(unseen);
  std::vector<double> accuracies;
  TrainingCallbacks callbacks;
  callbacks.on_epoch_end = [&](const EpochScore& score) {
    accuracies.push_back(score.validation.get_accuracy());
  };
  // Corrupts a bias before the last epoch, which has one step.
  callbacks.before_step = [](const TrainingState& state) {
    if (state.step_count != 5) return;
    Array<float>& bias = state.plan.model.head->get_module()->get_float_tensor("bias");
    std::vector<float> values = bias.download();
    values[0] += 4;
    bias.assign(values);
  };
  TrainingResult result = train_model(
      backend,
      plan_training(backend, pool, make_dataset(backend, pool, make_topic_examples(24, 2, 3, 1)),
                    {make_dense_layers({16}), 6, 24}, &validation),
      callbacks);
  REQUIRE(accuracies.size() == 6);
  CHECK(accuracies[4] == 1);
  CHECK(accuracies[5] == 0.5);
  CHECK(result.best_epoch == 5);
  CHECK(result.model.validation.get_accuracy() == 1);
  CHECK(count_correct(backend, pool, share_on_host(std::move(result.model)), unseen) == 24);
}

NN_BACKEND_TEST("a warm start learns a new label and new words, and retains the old ones") {
  const std::vector<Example> unseen = make_topic_examples(32, 4, 3, 2);
  std::vector<Example> older = make_topic_examples(48, 4, 3, 1);
  const auto first_newer = std::stable_partition(
      older.begin(), older.end(), [](const Example& example) { return example.labels[0] != "b"; });
  const std::vector<Example> newer(first_newer, older.end());
  older.erase(first_newer, older.end());
  const SharedModel initial_model =
      share_on_host(train_on(backend, pool, older, {make_dense_layers({32}), 10, 10}));
  REQUIRE(count_correct(backend, pool, initial_model, unseen) == 24);

  const SharedModel model = share_on_host(train_on(
      backend, pool, newer, {.epoch_count = 12, .batch_size = 12, .initial_model = initial_model}));
  CHECK(model->labels == std::vector<std::string>{"a", "c", "d", "b"});
  CHECK(model->hyperparameters.document_count == 48);
  CHECK(count_correct(backend, pool, model, unseen) == 32);
}

NN_BACKEND_TEST("a warm start with a negligible learning rate leaves every probability unchanged") {
  const std::vector<Example> examples = make_topic_examples(24, 3, 3, 1);
  const SharedModel initial_model =
      share_on_host(train_on(backend, pool, examples, {make_dense_layers({24, 20}), 4, 8}));
  const SharedModel model = share_on_host(train_on(backend, pool, std::span(examples).first(3),
                                                   {.epoch_count = 1,
                                                    .batch_size = 32,
                                                    .learning_rate = 1e-20,
                                                    .initial_model = initial_model}));
  const std::vector<Prediction> before =
      predict_examples(backend, pool, initial_model, examples, 3);
  const std::vector<Prediction> after = predict_examples(backend, pool, model, examples, 3);
  // The weights are rounded to FP16 for training.
  for (size_t i = 0; i < before.size(); ++i)
    CHECK(std::abs(before[i].probability - after[i].probability) < 0x1p-9);
}

NN_BACKEND_TEST("a model meets its size limit with the most informative features") {
  std::vector<Example> examples = make_topic_examples(60, 3, 2, 1);
  for (size_t i = 0; i < examples.size(); ++i)
    examples[i].text += " n" + std::to_string(i * 7919 % 31) + "x" + std::to_string(i);
  TrainingOptions options{{}, 6, 12};
  options.max_size_bytes = 16000;
  const int64_t feature_count = make_dataset(backend, pool, examples).vocabulary.size();
  const SharedModel model = share_on_host(train_on(backend, pool, examples, options));
  CHECK(model->encoder->vocabulary.size() < feature_count / 2);
  CHECK(count_correct(backend, pool, model, make_topic_examples(30, 3, 2, 2)) == 30);
  CHECK(serialise_model(*model).size() <= 16000);
  options.max_size_bytes = 3000;
  CHECK_THROWS_AS(train_on(backend, pool, examples, options), Error);
}

}  // namespace
}  // namespace nnsim::test
