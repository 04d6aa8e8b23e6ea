// Training, prediction and evaluation from end to end.
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/evaluation/evaluator.h"
#include "cpu/device.h"
#include "jobs/execution_context.h"
#include "tests/support/models.h"

namespace nnsim::test {
namespace {

constexpr int kTopicCount = 4;

NN_BACKEND_TEST("training learns topics, with one hidden layer or three") {
  const std::vector<Example> unseen = make_topic_examples(40, kTopicCount, 3, 2);
  for (const std::vector<int>& hidden : {std::vector<int>{}, std::vector<int>{40, 24, 17}}) {
    const SharedModel model =
        share_on_host(train_on(backend, pool, make_topic_examples(48, kTopicCount, 3, 1),
                               {make_dense_layers(hidden), 10, 12}));
    const std::vector<Prediction> best = predict_examples(backend, pool, model, unseen, 1);
    for (size_t i = 0; i < unseen.size(); ++i)
      CHECK(model->labels[best[i].label] == unseen[i].labels[0]);
  }
}

NN_BACKEND_TEST("the same corpus and seed give the same file, for any read batch size") {
  const std::vector<Example> examples = make_topic_examples(40, kTopicCount, 3, 1);
  TrainingOptions options{{}, 2, 20};
  const std::vector<std::byte> first = serialise_model(train_on(backend, pool, examples, options));
  CHECK(first == serialise_model(train_on(backend, pool, examples, options, 7)));
  ++options.seed;
  CHECK(first != serialise_model(train_on(backend, pool, examples, options)));
}

TEST_CASE("the model file is the same at any thread count") {
  for (const int noise_word_count : {3, 60}) {
    const std::vector<Example> examples = make_topic_examples(1500, 20, noise_word_count, 1);
    const auto train_and_serialise = [&](int thread_count) {
      ThreadPool pool(thread_count);
      return serialise_model(
          train_on(*cpu::create_backend(pool), pool, examples, {make_dense_layers({72, 24}), 2}));
    };
    const std::vector<std::byte> expected = train_and_serialise(1);
    for (const int thread_count : {2, 3, 7, 16})
      CHECK(train_and_serialise(thread_count) == expected);
  }
}

// Two devices sum in different orders, and so may round a weight to different FP16 and int8 values.
// The int8 step is 1/127 of the row's largest weight, which moves a probability by under 0.01.
NN_BACKEND_TEST(
    "a backend builds the same vocabulary as one core, and agrees on every probability") {
  ThreadPool single_thread(1);
  const auto reference_backend = cpu::create_backend(single_thread);
  const std::vector<Example> examples = make_topic_examples(48, kTopicCount, 4, 1);
  const TrainingOptions options{{}, 3, 16};
  const SharedModel model = share_on_host(train_on(backend, pool, examples, options));
  const SharedModel reference_model =
      share_on_host(train_on(*reference_backend, single_thread, examples, options));
  CHECK(model->encoder->vocabulary.keys.download() ==
        reference_model->encoder->vocabulary.keys.download());

  const auto check_agreement = [](const std::vector<Prediction>& first,
                                  const std::vector<Prediction>& second, float tolerance) {
    for (size_t i = 0; i < first.size(); ++i) {
      if (i % kTopicCount == 0) CHECK(first[i].label == second[i].label);
      CHECK(std::abs(first[i].probability - second[i].probability) < tolerance);
    }
  };
  const std::vector<Prediction> actual =
      predict_examples(backend, pool, model, examples, kTopicCount);
  check_agreement(
      actual,
      predict_examples(*reference_backend, single_thread, reference_model, examples, kTopicCount),
      0.01F);
  // With the same model, only the FP16 rounding of an occasional input can differ, by 2^-10.
  check_agreement(actual,
                  predict_examples(*reference_backend, single_thread, model, examples, kTopicCount),
                  0.001F);
  CHECK(backends_agree(backend, *reference_backend, pool));
}

NN_BACKEND_TEST("evaluation equals a direct count over the predictions") {
  constexpr int kLabelCount = 6;
  const SharedModel model = share_on_host(
      train_on(backend, pool, make_topic_examples(36, kLabelCount, 3, 1), {{}, 2, 12}));
  std::vector<Example> examples = make_topic_examples(70, kLabelCount + 1, 3, 2);
  Random random(3);
  for (Example& example : examples) {
    if (random.next_int(3) == 0)
      example.labels.emplace_back(1, static_cast<char>('a' + random.next_int(9)));
    if (random.next_int(5) == 0) example.text = "w1";
  }
  const std::vector<Prediction> ranked = predict_examples(backend, pool, model, examples, 5);
  std::array<double, 5> hits{};
  std::map<int, double> gaps;
  std::map<std::string, std::array<int64_t, 3>> labels;  // support, predicted, correct
  for (size_t i = 0; i < examples.size(); ++i) {
    const std::set targets(examples[i].labels.begin(), examples[i].labels.end());
    for (const std::string& label : targets) ++labels[label][0];
    for (size_t rank = 0; rank < 5; ++rank)
      hits[rank] += targets.contains(model->labels[ranked[5 * i + rank].label]) ? 1 : 0;
    const Prediction best = ranked[5 * i];
    const int hit = targets.contains(model->labels[best.label]) ? 1 : 0;
    ++labels[model->labels[best.label]][1];
    labels[model->labels[best.label]][2] += hit;
    gaps[std::min(14, static_cast<int>(best.probability * 15))] += double{best.probability} - hit;
  }

  const DeviceModel device_model(borrow_model(model), backend);
  Predictor predictor(backend, pool, device_model);
  Evaluator evaluator(predictor);
  evaluator.add(make_documents(std::span(examples).first(3)));
  evaluator.add(make_documents(std::span(examples).subspan(3)));
  const Evaluation result = evaluator.compute_result();
  CHECK(result.document_count == 70);
  CHECK(result.precision_at[0] == doctest::Approx(hits[0] / 70));
  CHECK(result.precision_at[2] == doctest::Approx((hits[0] + hits[1] + hits[2]) / 210));
  double error = 0;
  for (const auto& [bin, gap] : gaps) error += std::abs(gap) / 70;
  CHECK(result.calibration_error == doctest::Approx(error));
  REQUIRE(result.per_label.size() == labels.size());
  double f1 = 0;
  for (const LabelScore& score : result.per_label) {
    const auto [support, predicted, correct] = labels.at(score.label);
    CHECK(std::array{score.support, score.predicted, score.correct} == labels.at(score.label));
    CHECK(score.is_known == (score.label < "g"));
    f1 += 2 * static_cast<double>(correct) / static_cast<double>(support + predicted);
  }
  CHECK(result.macro_f1 == doctest::Approx(f1 / static_cast<double>(labels.size())));
}

NN_BACKEND_TEST("divergence is an error, even in the last step") {
  const std::vector<Example> examples = make_topic_examples(16, kTopicCount, 2, 1);
  CHECK_THROWS_AS(train_on(backend, pool, examples, {{}, 2, 4, 1000}), Error);
  CHECK_THROWS_AS(train_on(backend, pool, examples, {{}, 1, 16, 1000}), Error);
  CHECK_THROWS_AS(train_on(backend, pool, examples, {{}, 1, 16, 1e30}), Error);
}

}  // namespace
}  // namespace nnsim::test
