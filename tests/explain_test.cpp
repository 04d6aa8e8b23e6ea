// Attribution of a prediction to the words of the source text.
#include "common/inference/explainer.h"

#include <map>

#include "tests/support/models.h"

namespace nnsim::test {
namespace {

using Strings = std::vector<std::string>;

Strings list_words(std::string_view text, std::string_view fields = {}) {
  Words words;
  words.assign(text, fields);
  int32_t last = -1;
  words.for_each_feature(false, [&](uint64_t, WordRange range) { last = range.last; });
  Strings source_words;
  for (int32_t i = 0; i <= last; ++i) {
    source_words.emplace_back(words[i].field) +=
        words[i].source_range.get_substring(words[i].field.empty() ? text : fields);
  }
  return source_words;
}

TEST_CASE("words keep their source spelling, whatever normalisation did") {
  CHECK(list_words(" Hello,\tWORLD ") == Strings{"Hello", ",", "WORLD"});
  CHECK(list_words("Cafe\u0301 Stra\u00DFe \uFB01n") ==
        Strings{"Cafe\u0301", "Stra\u00DFe", "\uFB01n"});
  CHECK(list_words("Don\u2019t e-mail a@b.org. so\u00ADft") ==
        Strings{"Don\u2019t", "e-mail", "a@b.org", ".", "so\u00ADft"});
  CHECK(list_words("\u00BD cup\u2026") == Strings{"\u00BD", "cup", "\u2026"});
  CHECK(list_words("\u4E2D\u6587ok\U0001F44D") == Strings{"\u4E2D", "\u6587", "ok", "\U0001F44D"});
  CHECK(list_words(" \u200B ").empty());
}

TEST_CASE("a field's words carry its name") {
  CHECK(
      list_words("hi", "from= Ann <A@b.org>\nempty:\nsubject:Caf\u00C9, now\nto=x") ==
      Strings{"hi", "from=Ann <A@b.org>", "subject:Caf\u00C9", "subject:,", "subject:now", "to=x"});
}

TEST_CASE("attributions are split evenly among occurrences, and credited to words and phrases") {
  const auto hash_word = [](std::string text) {
    const int64_t size = std::ssize(text);
    return hash_token(reinterpret_cast<const uint8_t*>(text.append(8, ' ').data()), size);
  };
  std::vector<uint64_t> keys = {hash_word("red"), hash_pair(hash_word("red"), hash_word("reed")),
                                hash_pair(kStartKey, hash_word("red")), hash_word("no")};
  // The first character n-gram is " r", which "reed" has too.
  for_each_char_ngram(reinterpret_cast<const uint8_t*>("red "), 3,
                      [&](uint64_t key) { keys.push_back(key); });
  const uint32_t ids[] = {0, 1, 2, 3, 4};
  const float feature_attributions[] = {8, 4, 0.5, -1, 3};
  const auto encoder = create_encoder({.use_char_ngrams = true});
  encoder->vocabulary.keys.assign(keys);
  const auto attributor = encoder->create_attributor();
  const Attributions attributions =
      attributor->attribute({"RED  reed no red", {}, ids, feature_attributions}, 5);

  using AttributionTuples = std::vector<std::tuple<std::string, float, std::vector<ByteRange>>>;
  const auto to_tuples = [](const std::vector<TokenAttribution>& side) {
    AttributionTuples all;
    for (const TokenAttribution& attribution : side)
      all.emplace_back(attribution.text, attribution.weight, attribution.ranges);
    return all;
  };
  CHECK(to_tuples(attributions.supporting) == AttributionTuples{{"RED", 10.5, {{0, 3}, {13, 16}}},
                                                                {"RED  reed", 4, {{0, 9}}},
                                                                {"reed", 1, {{5, 9}}}});
  CHECK(to_tuples(attributions.opposing) == AttributionTuples{{"no", -1, {{10, 12}}}});
  CHECK(attributor->attribute({"RED  reed no red", {}, ids, feature_attributions}, 1)
            .supporting.size() == 1);
}

// Returns scores[document][label] when every value in the document's row is scaled by `factor`.
std::vector<std::vector<double>> compute_scaled_scores(Predictor& predictor,
                                                       const Documents& documents, float factor) {
  Memory& memory = predictor.get_backend().get_device_memory();
  RowsView rows = predictor.encode(documents);
  std::vector<RowSpan> spans = predictor.get_rows().spans.download();
  for (RowSpan& span : spans) span.scale *= factor;
  Array<RowSpan> scaled(memory, spans);
  rows.spans = scaled.data();
  const Model& model = predictor.get_model();
  const int label_count = model.get_label_count();
  predictor.get_workspace().forward(model.layers, {rows});
  const std::vector<uint64_t> keys =
      model.head->rank_scores(predictor.get_workspace(), label_count);
  std::vector scores(rows.count, std::vector<double>(label_count));
  for (size_t i = 0; i < keys.size(); ++i)
    scores[i / label_count][get_ranked_label(keys[i])] = get_ranked_score(keys[i]);
  return scores;
}

// Checks that a document's attributions sum to the derivative of the explained quantity by the
// scale of its row. A feature kind that Words does not enumerate would be missing from the sum.
void check_attribution_sums(Backend& backend, ThreadPool& pool, std::vector<Example> examples,
                            const TrainingOptions& options) {
  constexpr float kStep = 0x1p-9F;
  for (Example& example : examples) example.text += " Caf\u00C9 don't \u00BD " + example.text;
  Documents documents = make_documents(examples);
  for (size_t i = 0; i < examples.size(); ++i)
    documents.fields.emplace_back(i % 3 == 0 ? "from=A@b.org\nsubject:Hi all" : "to=c");
  TrainingPlan plan = plan_training(backend, pool, make_dataset(backend, pool, documents), options);
  REQUIRE(plan.config.architecture.has_sampled_head == options.negatives.has_value());
  // The best label's score if labels are independent, and otherwise its margin over the next four.
  const int k = examples[0].labels.size() > 1 ? 1 : std::min(5, plan.model.get_label_count());
  const DeviceModel model(train_model(backend, std::move(plan)).model, backend);

  Predictor predictor(backend, pool, model);
  const std::vector<Explanation> explanations = Explainer(predictor).explain(documents, 1000);
  const std::vector<Prediction> ranked = predict_documents(predictor, documents, k);
  const auto middle = compute_scaled_scores(predictor, documents, 1);
  const auto lower = compute_scaled_scores(predictor, documents, 1 - kStep);
  const auto higher = compute_scaled_scores(predictor, documents, 1 + kStep);
  for (size_t i = 0; i < examples.size(); ++i) {
    const std::span best = std::span(ranked).subspan(i * k, k);
    const auto compute_margin = [&](const std::vector<std::vector<double>>& scores) {
      double weighted_sum = 0;
      double total = 0;
      for (const Prediction other : best.subspan(1)) {
        weighted_sum += other.probability * scores[i][other.label];
        total += other.probability;
      }
      return scores[i][best[0].label] - (k > 1 ? weighted_sum / total : 0);
    };
    double sum = 0;
    std::map<std::string, bool> in_fields;
    for (const auto* side :
         {&explanations[i].attributions.supporting, &explanations[i].attributions.opposing}) {
      for (const TokenAttribution& attribution : *side) {
        sum += attribution.weight;
        in_fields[attribution.text] = attribution.in_fields;
      }
    }
    CHECK(explanations[i].best.label == best[0].label);
    CHECK(in_fields[i % 3 == 0 ? "from=A@b.org" : "to=c"]);
    CHECK(std::abs(sum) > 0.01);
    // The network is piecewise linear, and a ReLU may switch on either side, so one of the
    // one-sided differences must match. The scores are near 1, and 16 of their rounding errors are
    // divided by the step.
    CHECK(std::min(std::abs(sum - (compute_margin(higher) - compute_margin(middle)) / kStep),
                   std::abs(sum - (compute_margin(middle) - compute_margin(lower)) / kStep)) <
          16 * 0x1p-23 / kStep);
  }
}

NN_BACKEND_TEST(
    "attributions sum to the derivative of the best label's margin, through three layers") {
  check_attribution_sums(backend, pool, make_topic_examples(24, 3, 3, 1),
                         {make_dense_layers({24, 20, 17}), 4, 12});
}

NN_BACKEND_TEST(
    "attributions through a sampled head sum to the derivative of the score or margin") {
  TrainingOptions options{.layers = parse_layer_configs("dense:24,dense:17"),
                          .epoch_count = 4,
                          .batch_size = 12,
                          .negatives = NegativeSampling::kUniform};
  // More labels than a vector or a warp has lanes.
  std::vector<Example> examples = make_topic_examples(36, 3, 3, 1);
  for (size_t i = 0; i < examples.size(); ++i) examples[i].labels.push_back(std::to_string(i));
  check_attribution_sums(backend, pool, examples, options);
  for (Example& example : examples) example.labels.erase(example.labels.begin());
  options.layers = parse_layer_configs("dense:20:linear");
  check_attribution_sums(backend, pool, examples, options);
}

}  // namespace
}  // namespace nnsim::test
