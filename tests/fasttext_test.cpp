// fastText models against a reference. tests/cli/test_fasttext.py compares with fastText itself.
#include <numeric>

#include "common/base/error.h"
#include "common/fasttext/precompute.h"
#include "common/inference/explainer.h"
#include "cpu/device.h"
#include "tests/support/backends.h"
#include "tests/support/fasttext_files.h"
#include "tests/support/models.h"

namespace nnsim::test {
namespace {

std::vector<std::string> make_texts(const SyntheticFastText& fixture) {
  std::vector<std::string> fragments = fixture.words;
  std::erase(fragments, "</s>");
  fragments.insert(fragments.end(),
                   {" #0 ", "__label__x", "__label_", "</s", "\x80\xBF", "\U0001F600", "<",
                    "\u043C\u0438\u0440", "x", std::string(70, 'y')});
  const std::string separators(" \t\n\r\v\f\0   ", 10);
  std::vector<std::string> texts = {
      "", " ", "#0", "the </s> a a", "</s>", "</s>the a", "x\x80\x80\x80\x80 the"};
  Random random(1);
  for (const int length : {1, 2, 3, 5, 9, 17, 33, 700, 4}) {
    std::string& text = texts.emplace_back();
    for (int i = 0; i < length; ++i) {
      text += fragments[random.next_int(std::ssize(fragments))];
      if (random.next_int(5) > 0) text += separators[random.next_int(std::ssize(separators))];
    }
  }
  // An end of sentence in the middle of a long text, and an n-gram across a long gap.
  texts.push_back(texts[texts.size() - 2].substr(0, 1500) + " </s> " + std::string(1200, 'z') +
                  " a");
  texts.push_back("the" + std::string(2100, ' ') + "#0 a");
  return texts;
}

Documents make_text_documents(const std::vector<std::string>& texts) {
  Documents documents;
  for (const std::string& text : texts) documents.add(text);
  return documents;
}

const FastTextConfig& get_fasttext_config(const Predictor& predictor) {
  return *predictor.get_model().encoder->get_fasttext_config();
}

void check_predictions(Predictor& predictor, FastTextSpec spec,
                       const std::vector<std::string>& texts,
                       const std::vector<SyntheticFastText::Vector>& expected) {
  const int k = std::min(spec.label_count, 4);
  const std::vector<Prediction> actual =
      predict_documents(predictor, make_text_documents(texts), k);
  // Rounding may move a score to the next step of the sigmoid table, whose slope is at most 1/4.
  const bool has_steps = spec.loss == FastTextSpec::kNs || spec.loss == FastTextSpec::kOva;
  int step_error_count = 0;
  for (size_t text = 0; text < texts.size(); ++text) {
    SyntheticFastText::Vector sorted = expected[text];
    std::ranges::sort(sorted, std::greater());
    for (int rank = 0; rank < k; ++rank) {
      const Prediction prediction = actual[text * k + rank];
      const double error = std::max(
          std::abs(prediction.probability - std::min(expected[text][prediction.label], 1.0)),
          std::abs(prediction.probability - std::min(sorted[rank], 1.0)));
      INFO("text ", text, ", rank ", rank);
      REQUIRE(error <= (has_steps ? 1 / 128.0 : 1e-4));
      step_error_count += error > 1e-4 ? 1 : 0;
    }
  }
  CHECK(step_error_count <= 1);
}

NN_BACKEND_TEST("a fastText model matches the reference: as loaded, precomputed and saved") {
  for (const FastTextSpec& spec : kFastTextSpecs) {
    INFO("spec ", &spec - kFastTextSpecs);
    const SyntheticFastText fixture(spec);
    const std::vector<std::string> texts = make_texts(fixture);
    static std::map<const FastTextSpec*, std::vector<SyntheticFastText::Vector>> expected_by_spec;
    std::vector<SyntheticFastText::Vector>& expected = expected_by_spec[&spec];
    while (expected.size() < texts.size())
      expected.push_back(fixture.compute_probabilities(texts[expected.size()]));
    for (const bool precomputed : {false, true}) {
      INFO("precomputed: ", precomputed);
      const DeviceModel model(deserialise_model(fixture.file), backend,
                              precomputed ? INT64_MAX : 0);
      Predictor predictor(backend, pool, model);
      const FastTextConfig& config = get_fasttext_config(predictor);
      CHECK(config.is_merged == (precomputed && 2 * spec.label_count <= spec.dimension));
      CHECK((config.tokeniser.summed_word_count > 0) == (precomputed && spec.maxn > 0));
      check_predictions(predictor, spec, texts, expected);

      const DeviceModel reloaded(deserialise_model(serialise_model(*model.get_model())), backend);
      Predictor reloaded_predictor(backend, pool, reloaded);
      check_predictions(reloaded_predictor, spec, {texts.begin(), texts.begin() + 11}, expected);
    }
  }
}

NN_BACKEND_TEST("a fastText model is precomputed once a stream has supplied enough text") {
  const SyntheticFastText fixture(kFastTextSpecs[0]);
  const DeviceModel model(deserialise_model(fixture.file), backend, -1);
  Predictor predictor(backend, pool, model);
  const std::string text = "the a unknown words in a short line";
  const int64_t break_even_bytes = get_precompute_break_even_bytes(deserialise_model(fixture.file));
  const bool is_lazy = is_on_host(backend);  // a GPU precomputes before the first batch
  REQUIRE(break_even_bytes > 2 * std::ssize(text));
  for (int64_t total_bytes = 0; total_bytes < break_even_bytes; total_bytes += std::ssize(text)) {
    check_predictions(predictor, kFastTextSpecs[0], {text}, {fixture.compute_probabilities(text)});
    if (total_bytes == 0) CHECK(get_fasttext_config(predictor).is_merged != is_lazy);
  }
  CHECK(get_fasttext_config(predictor).is_merged);
}

NN_BACKEND_TEST("a word's attribution in a fastText model is the derivative of the log-odds") {
  const std::string text = "the caf\u00E9\tunknown #0 the";
  for (const FastTextSpec spec :
       {FastTextSpec{FastTextSpec::kSoftmax, 8, 3, 1, 2, 3}, kFastTextSpecs[1]}) {
    const SyntheticFastText fixture(spec);
    const SyntheticFastText::Vector before = fixture.compute_probabilities(text);
    for (const bool precomputed : {false, true}) {
      const DeviceModel model(deserialise_model(fixture.file), backend,
                              precomputed ? INT64_MAX : 0);
      Predictor predictor(backend, pool, model);
      Explanation explanation = Explainer(predictor).explain(make_text_documents({text}), 9).at(0);
      std::vector<TokenAttribution>& attributions = explanation.attributions.supporting;
      attributions.append_range(explanation.attributions.opposing);
      REQUIRE(attributions.size() == 3);
      const double other_probability =
          std::reduce(before.begin(), before.end()) - before[explanation.best.label];
      for (const TokenAttribution& attribution : attributions) {
        constexpr double kEpsilon = 1e-6;
        const SyntheticFastText::Vector after =
            fixture.compute_probabilities(text, attribution.text, kEpsilon);
        double derivative = 0;
        for (int label = 0; label < spec.label_count; ++label) {
          derivative += std::log(after[label] / before[label]) / kEpsilon *
                        (label == explanation.best.label ? 1 : -before[label] / other_probability);
        }
        // The gradient ignores the 1e-5 that is added to each factor of the tree.
        CHECK(attribution.weight == doctest::Approx(derivative).epsilon(1e-3));
        CHECK(attribution.ranges.size() == (attribution.text == "the" ? 2 : 1));
      }
    }
  }
}

TEST_CASE("a bucket is the remainder of its hash") {
  for (const uint32_t bucket_count : {1U, 2U, 3U, 2000000U, 1U << 30, 0x7FFFFFFFU}) {
    const FastTextTokeniser tokeniser{{0, bucket_count}, {}, nullptr, nullptr, nullptr};
    for (uint64_t i = 0; i < 300; ++i) {
      for (const uint64_t hash :
           {i, ~i, mix_hash(i), mix_hash(i) / bucket_count * bucket_count, i * bucket_count - 1}) {
        REQUIRE(tokeniser.get_bucket(hash) == hash % bucket_count);
        const auto low = static_cast<uint32_t>(hash);
        REQUIRE(tokeniser.get_bucket(low) == low % bucket_count);
      }
    }
  }
}

TEST_CASE(
    "a fastText file that is truncated anywhere, or has any byte of its sizes changed, is safe") {
  const std::string file = SyntheticFastText(kFastTextSpecs[1]).file;
  for (size_t size = 1; size < file.size(); size += 1 + size / 200)
    CHECK_THROWS_AS(deserialise_model(file.substr(0, size)), InputError);
  CHECK_THROWS_AS(deserialise_model(file + '\0'), InputError);
  ThreadPool pool(1);
  const std::unique_ptr<Backend> backend = cpu::create_backend(pool);
  for (size_t offset = 0; offset < 800; ++offset) {
    std::string changed = file;
    changed[offset] = static_cast<char>(changed[offset] ^ (offset % 2 == 0 ? 0x01 : 0x81));
    try {
      const DeviceModel model(deserialise_model(changed), *backend);
      Predictor predictor(*backend, pool, model);
      const Prediction best = predict_documents(predictor, make_text_documents({"the cat"}), 1)[0];
      CHECK((best.probability >= 0 && best.probability <= 1));
    } catch (const InputError& error) {
      CHECK(std::string_view(error.what()).contains("model"));
    }
  }
}

}  // namespace
}  // namespace nnsim::test
