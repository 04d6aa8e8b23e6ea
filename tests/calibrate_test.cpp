// Calibration, validation statistics, and the holdout split.
#include "common/heads/calibrator.h"

#include <map>
#include <numeric>
#include <random>
#include <set>

#include "common/training/holdout.h"
#include "cpu/device.h"
#include "tests/support/corpora.h"
#include "tests/support/logit.h"

namespace nnsim::test {
namespace {

// Samples labels from the probabilities that `expected` gives to random scores.
Calibrator make_sampled_calibrator(const Calibration& expected, int label_count,
                                   int document_count) {
  std::mt19937 generator(1);
  const auto next_uniform = [&] { return static_cast<double>(generator()) / 0x1p32; };
  Calibrator calibrator(expected.multi_label, label_count);
  for (int document = 0; document < document_count; ++document) {
    std::vector<float> scores;
    std::vector<double> odds;
    for (int label = 0; label < label_count; ++label) {
      scores.push_back(static_cast<float>(-1.6 + 2.6 * std::pow(next_uniform(), 3)));
      odds.push_back(std::exp(compute_reference_logit(expected, scores.back())));
    }
    std::vector<int32_t> targets;
    double remaining = next_uniform() * std::accumulate(odds.begin(), odds.end(), 0.0);
    for (int label = 0; label < label_count; ++label) {
      const bool is_positive = expected.multi_label
                                   ? next_uniform() < odds[label] / (1 + odds[label])
                                   : targets.empty() && (remaining -= odds[label]) < 0;
      if (is_positive) targets.push_back(label);
    }
    calibrator.add(scores, targets);
  }
  return calibrator;
}

TEST_CASE("a fit recovers the calibration that the labels were sampled from") {
  for (const Calibration expected :
       {Calibration{false, {2, 1, 4, 0.7F}}, Calibration{true, {1.5F, 3, 1, 3}, -0.6F}}) {
    const Calibration fitted = make_sampled_calibrator(expected, 6, 40000).fit();
    // Three standard errors of the least determined logit, which has few positive labels near it.
    for (const float score : {-1.4F, -1.0F, -0.5F, 0.0F, 0.9F})
      CHECK(std::abs(fitted.compute_logit(score) - compute_reference_logit(expected, score)) <
            0.15);
  }
}

TEST_CASE(
    "a fit has positive slopes on inverted scores, and is not overconfident on five samples") {
  for (const bool multi_label : {false, true}) {
    Calibrator inverted(multi_label, 2);
    for (int i = 0; i < 1000; ++i) inverted.add(std::array{1.2F, -1.2F}, std::array{1});
    for (const float slope : inverted.fit().slopes) CHECK(slope > 0);

    Calibrator small_sample(multi_label, 2);
    for (int i = 0; i < 5; ++i) small_sample.add(std::array{0.2F, -0.2F}, std::array{0});
    const Calibration fitted = small_sample.fit();
    const float total = 1 + std::exp(fitted.compute_logit(-0.2F) - fitted.compute_logit(0.2F));
    CHECK(fitted.compute_probability(0.2F, 0.2F, total) < 0.85F);
  }
}

TEST_CASE("each operating point equals a direct count, and the chosen one has the most coverage") {
  Random random(1);
  for (const int document_count : {1, 9, 10, 11, 200, 3000}) {
    std::vector<Validation::Outcome> outcomes;
    for (int i = 0; i < document_count; ++i) {
      const int64_t numerator = random.next_int(document_count < 100 ? 9 : 513);
      const float probability =
          static_cast<float>(numerator) / (document_count < 100 ? 8.0F : 512.0F);
      outcomes.push_back(
          {probability, static_cast<float>(random.next_int(1000)) < 1000 * probability});
    }
    const auto count_covered = [&](double threshold) {
      OperatingPoint point{threshold, 0, 0};
      for (const Validation::Outcome outcome : outcomes) {
        point.covered_count += outcome.probability >= threshold ? 1 : 0;
        point.correct_count += outcome.probability >= threshold && outcome.correct ? 1 : 0;
      }
      return point;
    };
    const Validation validation = Validation::from_outcomes(outcomes);
    CHECK(validation.get_document_count() == document_count);
    CHECK(std::ssize(validation.operating_points) <=
          1 + Validation::kPrecisionSteps + Validation::kCoverageSteps);
    for (const OperatingPoint& point : validation.operating_points) {
      CHECK(point.covered_count == count_covered(point.threshold).covered_count);
      CHECK(point.correct_count == count_covered(point.threshold).correct_count);
    }
    if (document_count < 100) continue;
    const OperatingPoint* chosen = validation.find_operating_point(0.9);
    REQUIRE(chosen != nullptr);
    CHECK(chosen->get_precision() >= 0.9);
    for (const Validation::Outcome outcome : outcomes) {
      if (outcome.probability < chosen->threshold)
        CHECK(count_covered(outcome.probability).get_precision() < 0.9);
    }
  }
}

TEST_CASE("the margin reaches the farther end of Wilson's interval") {
  // 81 of 263 gives 0.2553 to 0.3662 in Newcombe (1998), and 0 of 20 gives 0 to 0.1611.
  CHECK(Validation{{{0, 263, 81}}}.get_margin() ==
        doctest::Approx(0.3662 - 81.0 / 263).epsilon(1e-4));
  CHECK(Validation{{{0, 20, 0}}}.get_margin() == doctest::Approx(0.1611).epsilon(1e-4));
}

// The documents in their shuffled order, identified by the start of their rows.
struct Split {
  Holdout holdout;
  std::vector<int> documents;
};

Split split_examples(const std::vector<Example>& examples, std::vector<int64_t> times,
                     int64_t holdout_count) {
  ThreadPool pool(1);
  const auto backend = cpu::create_backend(pool);
  Dataset dataset = make_dataset(*backend, pool, examples);
  dataset.times = std::move(times);
  std::map<int64_t, int> document_by_start;
  for (int i = 0; i < dataset.rows.spans.size(); ++i)
    document_by_start[dataset.rows.spans[i].start] = i;
  Split split{shuffle_and_hold_out(dataset, choose_holdout(dataset, {holdout_count}, 1), 1)};
  for (const RowSpan span : dataset.rows.spans.download())
    split.documents.push_back(document_by_start.at(span.start));
  REQUIRE(std::set(split.documents.begin(), split.documents.end()).size() == examples.size());
  return split;
}

TEST_CASE("each label's newest documents are held out, in proportion") {
  std::vector<Example> examples;
  std::vector<int64_t> times;
  for (int i = 0; i < 100; ++i) {
    examples.push_back({{i < 80 ? "a" : "b"}, "w" + std::to_string(i)});
    times.push_back(i < 80 ? 1000 + i : 500 - i);
  }
  const Split split = split_examples(examples, times, 10);
  REQUIRE(split.holdout.row_count == 10);
  CHECK(std::set(split.documents.begin(), split.documents.begin() + 10) ==
        std::set{72, 73, 74, 75, 76, 77, 78, 79, 80, 81});
}

TEST_CASE(
    "no duplicate of a held-out text is trained on or measured, and a label keeps its only text") {
  std::vector<Example> examples;
  for (int i = 0; i < 400; ++i) {
    const std::string text = i < 300 ? "Text w" + std::to_string(i % 100) : "always the same";
    examples.push_back({{i < 300 ? "a" : "b"}, i % 3 == 0 ? "  " + text : text});
  }
  const Split split = split_examples(examples, {}, 80);
  std::set<int> measured;
  for (int row = 0; row < 400; ++row) {
    const int text = split.documents[row] < 300 ? split.documents[row] % 100 : -1;
    if (row < split.holdout.measured_count) {
      CHECK(measured.insert(text).second);
    } else {
      CHECK(measured.contains(text) == (row < split.holdout.row_count));
    }
  }
  CHECK(measured.size() == 20);
  CHECK(!measured.contains(-1));
}

}  // namespace
}  // namespace nnsim::test
