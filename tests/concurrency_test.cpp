// Several threads share one DeviceModel, each with its own backend, Predictor and Explainer.
#include <future>
#include <latch>

#include "common/fasttext/precompute.h"
#include "common/inference/explainer.h"
#include "cpu/device.h"
#include "gpu/device.h"
#include "tests/support/fasttext_files.h"
#include "tests/support/models.h"

namespace nnsim::test::concurrency {
namespace {

constexpr int kThreadCount = 3;
constexpr int kRoundCount = 4;

// The predictions and explanations of some documents, in a form that can be compared.
struct InferenceResults {
  std::vector<int32_t> labels;
  std::vector<std::string> words;
  std::vector<float> values;
  bool is_precomputed = false;

  bool operator==(const InferenceResults&) const = default;
};

// The mutable state of one thread, on a new backend of the same device as `sibling`.
class InferenceSession {
 public:
  InferenceSession(Backend& sibling, const DeviceModel& model, RankingMode mode)
      : backend_(is_on_host(sibling) ? cpu::create_backend(pool_) : gpu::create_backend()),
        predictor_(*backend_, pool_, model),
        explainer_(predictor_),
        mode_(mode) {}

  // Each call encodes the documents once, so all its results come from one version of the model.
  InferenceResults run(const Documents& documents, bool explains) {
    InferenceResults results;
    const auto add_prediction = [&](Prediction prediction) {
      results.labels.push_back(prediction.label);
      results.values.push_back(prediction.probability);
    };
    predictor_.set_ranking_mode(explains ? RankingMode::kExact : mode_);
    if (explains) {
      for (Explanation& explanation : explainer_.explain(documents, 3)) {
        add_prediction(explanation.best);
        explanation.attributions.supporting.append_range(explanation.attributions.opposing);
        for (const TokenAttribution& attribution : explanation.attributions.supporting) {
          results.words.push_back(attribution.text);
          results.values.push_back(attribution.weight);
        }
      }
    } else {
      std::ranges::for_each(predict_documents(predictor_, documents, 2), add_prediction);
    }
    const FastTextConfig* config = predictor_.get_model().encoder->get_fasttext_config();
    results.is_precomputed = config != nullptr && config->tokeniser.summed_word_count > 0;
    return results;
  }

 private:
  ThreadPool pool_{1};
  std::unique_ptr<Backend> backend_;
  Predictor predictor_;
  Explainer explainer_;
  RankingMode mode_;
};

// Each thread has different documents, so that a shared buffer would change the results.
Documents get_thread_documents(std::span<const Example> examples, int thread) {
  return make_documents(examples.subspan(thread, 2 + thread));
}

// Returns results[thread][round]. Odd rounds explain, and even rounds predict.
auto run_threads(Backend& backend, const DeviceModel& model, std::span<const Example> examples,
                 RankingMode mode, int round_count) {
  std::vector<std::unique_ptr<InferenceSession>> sessions(kThreadCount);
  for (auto& session : sessions) session = std::make_unique<InferenceSession>(backend, model, mode);
  std::latch start(kThreadCount);
  std::vector<std::future<std::vector<InferenceResults>>> futures(kThreadCount);
  for (int thread = 0; thread < kThreadCount; ++thread) {
    futures[thread] = std::async(std::launch::async, [&, thread] {
      std::vector<InferenceResults> results(round_count);
      start.arrive_and_wait();
      for (int round = 0; round < round_count; ++round)
        results[round] =
            sessions[thread]->run(get_thread_documents(examples, thread), round % 2 == 1);
      return results;
    });
  }
  std::vector<std::vector<InferenceResults>> results(kThreadCount);
  for (int thread = 0; thread < kThreadCount; ++thread) results[thread] = futures[thread].get();
  return results;
}

void check_shared_model(Backend& backend, Model trained, std::span<const Example> examples,
                        RankingMode mode) {
  const DeviceModel model(std::move(trained), backend);
  const auto results = run_threads(backend, model, examples, mode, kRoundCount);
  InferenceSession serial(backend, model, mode);
  for (int thread = 0; thread < kThreadCount; ++thread) {
    for (int round = 0; round < kRoundCount; ++round) {
      INFO("thread ", thread, ", round ", round);
      CHECK(results[thread][round] ==
            serial.run(get_thread_documents(examples, thread), round % 2 == 1));
    }
    CHECK(!results[thread][1].words.empty());
  }
}

NN_BACKEND_TEST("threads that share a text model get the results of a single thread") {
  const std::vector<Example> examples = make_topic_examples(24, 3, 3, 1);
  check_shared_model(backend,
                     train_on(backend, pool, examples, {make_dense_layers({24, 20}), 2, 12}),
                     examples, RankingMode::kExact);
}

NN_BACKEND_TEST("threads that share a sampled head get the results of a single thread") {
  std::vector<Example> examples = make_topic_examples(24, 3, 3, 1);
  for (size_t i = 0; i < examples.size(); ++i) examples[i].labels.push_back(std::to_string(i));
  const TrainingOptions options{.layers = make_dense_layers({24}),
                                .epoch_count = 2,
                                .batch_size = 12,
                                .negatives = NegativeSampling::kUniform};
  check_shared_model(backend, train_on(backend, pool, examples, options), examples,
                     RankingMode::kShortlist);
}

NN_BACKEND_TEST(
    "threads that share a fastText model get a single thread's results while it is precomputed") {
  // Precomputation decodes this table, merges the output matrix into it and sums the subwords.
  const std::string file = SyntheticFastText({FastTextSpec::kHs, 20, 9, 2, 2, 3, 3, true, 70}).file;
  const std::vector<Example> examples = {{{}, "the a"}, {{}, "caf\u00E9"}, {{}, "a x"},
                                         {{}, "the"},   {{}, "new a"},     {{}, "y the"}};
  int64_t round_bytes = 0;
  for (int thread = 0; thread < kThreadCount; ++thread) {
    for (const std::string_view text : get_thread_documents(examples, thread).texts)
      round_bytes += std::ssize(text);
  }
  // All threads together supply twice the text that triggers the precomputation.
  const int round_count =
      2 * ceil_div(get_precompute_break_even_bytes(deserialise_model(file)), round_bytes);
  const DeviceModel model(deserialise_model(file), backend, -1);
  const auto results = run_threads(backend, model, examples, RankingMode::kExact,
                                   is_on_host(backend) ? round_count : kRoundCount);

  const DeviceModel versions[] = {{deserialise_model(file), backend, 0},
                                  {deserialise_model(file), backend, INT64_MAX}};
  InferenceSession serial[] = {{backend, versions[0], RankingMode::kExact},
                               {backend, versions[1], RankingMode::kExact}};
  int counts[2] = {};  // of the results before and after the precomputation
  for (int thread = 0; thread < kThreadCount; ++thread) {
    CHECK(std::ranges::is_sorted(results[thread], {}, &InferenceResults::is_precomputed));
    for (int round = 0; const InferenceResults& actual : results[thread]) {
      INFO("thread ", thread, ", round ", round);
      const int version = actual.is_precomputed ? 1 : 0;
      CHECK(actual ==
            serial[version].run(get_thread_documents(examples, thread), round++ % 2 == 1));
      ++counts[version];
    }
  }
  CHECK((counts[0] > 0) == is_on_host(backend));  // a GPU precomputes before the first batch
  CHECK(counts[1] > 0);
}

}  // namespace
}  // namespace nnsim::test::concurrency
