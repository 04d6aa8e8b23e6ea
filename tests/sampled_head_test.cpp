// The ops of a sampled head, against sums in double precision.
#include "common/heads/sampled_head.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "cpu/device.h"
#include "tests/support/models.h"

namespace nnsim::test {
namespace {

struct HeadShape {
  int document_count, input_count, label_count;
};

// Sizes around those of vectors, warps, bitmap words and the CPU's tasks.
constexpr HeadShape kHeadShapes[] = {{1, 3, 2}, {5, 70, 410}, {35, 16, 45}};

// Every number is a small multiple of a power of two, so a score is exact in any order.
class HeadFixture {
 public:
  HeadFixture(Backend& backend, HeadShape shape, unsigned seed)
      : shape(shape), random(seed), memory(backend.get_device_memory()), device_targets(memory) {
    host_x = make_matrix(shape.document_count,
                         [&] { return std::max(0, random.next_int(12) - 3) / 8.0F; });
    host_weights =
        make_matrix(shape.label_count, [&] { return (random.next_int(33) - 16) / 128.0F; });
    for (int label = 0; label < shape.label_count; ++label)
      host_bias.push_back(-1.5F + static_cast<float>(random.next_int(32)) / 64);
    for (int document = 0; document < shape.document_count; ++document) {
      for (int count = 1 + random.next_int(4); count > 0; --count)
        targets.values.push_back(random.next_int(shape.label_count));
      targets.finish_row();
      targets.margins.push_back(document % 3 == 2 ? Margins{-1.25F, 0.75F} : Margins());
    }
    device_targets.assign(targets);
    x_values = Array<float>(memory, host_x);
    weights = Array<float>(memory, host_weights);
    bias = Array<float>(memory, host_bias);
  }

  MatrixView get_x() { return {x_values.data(), shape.document_count, shape.input_count}; }
  LabelWeights get_parameters() {
    return {{weights.data(), shape.label_count, shape.input_count}, bias.data()};
  }
  int64_t get_offset(int64_t row, int64_t column) const {
    return row * pad_columns(shape.input_count) + column;
  }
  bool is_target(int document, int label) const {
    return std::ranges::contains(targets[document], label);
  }

  double compute_score(int document, int label) const {
    double sum = host_bias[label];
    for (int i = 0; i < shape.input_count; ++i)
      sum += double{host_x[get_offset(document, i)]} * host_weights[get_offset(label, i)];
    return sum;
  }

  std::vector<int32_t> sort_by_score(int document, std::vector<int32_t> labels) const {
    std::ranges::sort(labels, {},
                      [&](int label) { return std::pair(-compute_score(document, label), label); });
    return labels;
  }

  std::vector<int32_t> list_all_labels() const {
    std::vector<int32_t> labels(shape.label_count);
    std::ranges::iota(labels, 0);
    return labels;
  }

  LabelSample sample_labels(Backend& backend, LabelSampler& sampler, int64_t step) {
    std::vector<Op> ops;
    const LabelSample sample = sampler.draw(
        get_x(), {device_targets.view(), std::ssize(targets.values), step, nullptr}, ops);
    backend.execute(ops);
    return sample;
  }

  std::vector<int32_t> download_labels(LabelSample sample) const {
    if (sample.labels == nullptr) return list_all_labels();
    std::vector<int32_t> labels(sample.slot_count);
    memory.download(labels.data(), sample.labels, std::ssize(labels) * sizeof(int32_t));
    return labels;
  }

  HeadShape shape;
  Random random;
  Memory& memory;
  std::vector<float> host_x, host_weights, host_bias;
  RaggedArray targets;
  DeviceRaggedArray device_targets;
  Array<float> x_values, weights, bias;

 private:
  template <class Generate>
  std::vector<float> make_matrix(int count, const Generate& draw) {
    std::vector<float> values(get_offset(count, 0));
    for (int row = 0; row < count; ++row)
      std::generate_n(&values[get_offset(row, 0)], shape.input_count, draw);
    return values;
  }
};

// The scores are exact. The other results are sums of at most 410 terms, each with an error of
// 2^-24 of a partial sum that is seldom more than 1 above the result.
void check_all_near(const std::vector<float>& actual, const std::vector<double>& expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    REQUIRE(std::abs(actual[i] - expected[i]) <= 410 * 0x1p-24 * (1 + std::abs(expected[i])));
}

void check_sampled_step(Backend& backend, HeadFixture& fixture, LabelSample sample,
                        float learning_rate) {
  const auto [document_count, input_count, label_count] = fixture.shape;
  std::vector<double> grad_input(fixture.host_x.size());
  std::vector<double> losses(document_count);
  std::vector<double> weights(fixture.host_weights.begin(), fixture.host_weights.end());
  std::vector<double> bias(fixture.host_bias.begin(), fixture.host_bias.end());
  std::vector<double> accumulators(label_count, 2);
  for (const int32_t label : fixture.download_labels(sample)) {
    if (label == kNoLabel) continue;
    std::vector<double> grad_weights(input_count);
    double grad_bias = 0;
    for (int document = 0; document < document_count; ++document) {
      const Margins margins = fixture.targets.margins[document];
      const double error =
          fixture.is_target(document, label)
              ? std::min(0.0, fixture.compute_score(document, label) - margins.positive)
              : std::max(0.0, fixture.compute_score(document, label) + margins.negative);
      const double gradient = error / std::sqrt(fixture.targets[document].size());
      losses[document] += gradient * error / 2;
      grad_bias += gradient;
      for (int i = 0; i < input_count; ++i) {
        const double x = fixture.host_x[fixture.get_offset(document, i)];
        grad_weights[i] += gradient * x;
        grad_input[fixture.get_offset(document, i)] +=
            x > 0 ? gradient * fixture.host_weights[fixture.get_offset(label, i)] : 0;
      }
    }
    if (learning_rate == 0) continue;
    accumulators[label] += std::inner_product(grad_weights.begin(), grad_weights.end(),
                                              grad_weights.begin(), grad_bias * grad_bias / 2);
    const double step = learning_rate / std::sqrt(accumulators[label] + 4);
    bias[label] -= step * grad_bias / 2;
    for (int i = 0; i < input_count; ++i)
      weights[fixture.get_offset(label, i)] -= step * grad_weights[i];
  }

  Array<float> actual_grad_input(fixture.memory, std::vector<float>(grad_input.size(), 7));
  Array<float> actual_losses(fixture.memory, std::vector<float>(document_count, 7));
  Array<float> actual_accumulators(fixture.memory, std::vector<float>(label_count, 2));
  backend.execute(SampledStep{fixture.get_x(),
                              Activation::kRelu,
                              fixture.device_targets.view(),
                              sample,
                              fixture.get_parameters(),
                              actual_accumulators.data(),
                              learning_rate,
                              {actual_grad_input.data(), document_count, input_count},
                              actual_losses.data()});
  check_all_near(actual_losses.download(), losses);
  check_all_near(actual_grad_input.download(), grad_input);
  check_all_near(fixture.weights.download(), weights);
  check_all_near(fixture.bias.download(), bias);
  check_all_near(actual_accumulators.download(), accumulators);
}

NN_BACKEND_TEST("a sampled step equals the reference on its sample, and changes no other label") {
  for (const HeadShape shape : kHeadShapes) {
    for (const NegativeSampling negatives :
         {NegativeSampling::kLsh, NegativeSampling::kUniform, NegativeSampling::kAll}) {
      INFO(shape.label_count, " labels, ", kNegativeSamplingNames[std::to_underlying(negatives)]);
      HeadFixture fixture(backend, shape, 1);
      LabelSampler sampler(fixture.memory, negatives, fixture.get_parameters().weights, 1);
      // The slot assignments of an earlier sample must not affect the next.
      fixture.sample_labels(backend, sampler, 0);
      const LabelSample sample = fixture.sample_labels(backend, sampler, 1);
      std::vector<int32_t> labels = fixture.download_labels(sample);
      std::erase(labels, kNoLabel);
      const std::set distinct(labels.begin(), labels.end());
      CHECK(distinct.size() == labels.size());
      for (const int32_t target : fixture.targets.values) REQUIRE(distinct.contains(target));
      if (negatives == NegativeSampling::kUniform) check_sampled_step(backend, fixture, sample, 0);
      check_sampled_step(backend, fixture, sample, 0.5F);
    }
  }
}

NN_BACKEND_TEST("LSH samples labels with higher scores than uniform sampling does") {
  HeadFixture fixture(backend, {96, 4, 1100}, 2);
  const auto compute_mean_product = [&](NegativeSampling negatives) {
    LabelSampler sampler(fixture.memory, negatives, fixture.get_parameters().weights, 1);
    const std::vector<int32_t> labels =
        fixture.download_labels(fixture.sample_labels(backend, sampler, 0));
    const int query_count = LshTables::kTables * fixture.shape.document_count;
    double sum = 0;
    for (int query = 0; query < query_count; ++query) {
      const int32_t label = labels[labels.size() - query_count + query];
      if (label != kNoLabel)
        sum += fixture.compute_score(query / LshTables::kTables, label) - fixture.host_bias[label];
    }
    return sum / query_count;
  };
  // A dot product has a standard deviation of 0.085, so the mean of 192 uniform samples has 0.006.
  CHECK(std::abs(compute_mean_product(NegativeSampling::kUniform)) < 0.02);
  CHECK(compute_mean_product(NegativeSampling::kLsh) > 0.03);
}

NN_BACKEND_TEST("label ranking equals sorting every score, with ties by label") {
  for (const HeadShape shape : kHeadShapes) {
    HeadFixture fixture(backend, shape, 3);
    for (const auto& [k, multi_label] :
         {std::pair(1, false), {2, true}, {std::min(40, shape.label_count), true}}) {
      const Calibration calibration{multi_label, {3, 2, 1, 0.5F}, 0.25F};
      Array<uint64_t> keys(fixture.memory, int64_t{shape.document_count} * k);
      Array<Prediction> actual(fixture.memory, keys.size());
      backend.execute(RankLabels{fixture.get_x(), fixture.get_parameters(), k, keys.data(),
                                 calibration, actual.data()});
      const std::vector<Prediction> best = actual.download();
      for (int document = 0; document < shape.document_count; ++document) {
        const auto compute_odds = [&](int label) {
          return std::exp(double{calibration.compute_logit(
              static_cast<float>(fixture.compute_score(document, label)))});
        };
        const std::vector<int32_t> order =
            fixture.sort_by_score(document, fixture.list_all_labels());
        double total = 0;
        for (const int32_t label : order) total += compute_odds(label);
        for (int rank = 0; rank < k; ++rank) {
          const double label_odds = compute_odds(order[rank]);
          REQUIRE(best[document * k + rank].label == order[rank]);
          check_all_near({best[document * k + rank].probability},
                         {label_odds / (multi_label ? 1 + label_odds : total)});
        }
      }
    }
  }
}

NN_BACKEND_TEST("label ranking writes every score, their histogram and the targets' scores") {
  HeadFixture fixture(backend, kHeadShapes[1], 4);
  const auto [document_count, input_count, label_count] = fixture.shape;
  Array<uint64_t> keys(fixture.memory, document_count);
  Array<float> scores(fixture.memory, int64_t{document_count} * pad_columns(label_count));
  Array<uint32_t> bins(fixture.memory, document_count * RankLabels::kBinStride);
  Array<float> target_scores(fixture.memory, std::ssize(fixture.targets.values));
  backend.execute(RankLabels{.x = fixture.get_x(),
                             .parameters = fixture.get_parameters(),
                             .k = 1,
                             .keys = keys.data(),
                             .scores = {scores.data(), document_count, label_count},
                             .bins = bins.data(),
                             .targets = fixture.device_targets.view(),
                             .target_scores = target_scores.data()});
  std::vector<float> expected(scores.size());
  std::vector<uint32_t> expected_bins(bins.size());
  std::vector<float> expected_target_scores;
  for (int document = 0; document < fixture.shape.document_count; ++document) {
    for (int label = 0; label < fixture.shape.label_count; ++label) {
      const auto score = static_cast<float>(fixture.compute_score(document, label));
      expected[document * pad_columns(label_count) + label] = score;
      ++expected_bins[document * RankLabels::kBinStride + static_cast<int>(128 * score + 512)];
      if (fixture.is_target(document, label)) expected_target_scores.push_back(score);
    }
  }
  CHECK(scores.download() == expected);
  CHECK(bins.download() == expected_bins);
  CHECK(target_scores.download() == expected_target_scores);
}

TEST_CASE("a shortlisted ranking covers the first cluster and those with the best centroids") {
  run_on_cpu([](Backend& backend, ThreadPool&) {
    constexpr int kCentroidCount = 6;
    constexpr int kRanks = 5;
    HeadFixture fixture(backend, {40, 20, 300}, 5);
    std::vector<int32_t> cluster_labels = fixture.list_all_labels();
    std::ranges::reverse(cluster_labels);
    const std::vector<int32_t> starts = {0, 9, 60, 60, 130, 131, 220, 300};
    // The first labels' weights serve as centroids.
    const LabelIndexView index{
        {fixture.get_parameters().weights.slice(0, kCentroidCount), fixture.get_parameters().bias},
        cluster_labels.data(),
        starts.data(),
        2};
    std::vector<uint64_t> keys(int64_t{kRanks} * fixture.shape.document_count);
    backend.execute(RankLabels{.x = fixture.get_x(),
                               .parameters = fixture.get_parameters(),
                               .k = kRanks,
                               .keys = keys.data(),
                               .index = index});
    for (int document = 0; document < fixture.shape.document_count; ++document) {
      const std::vector<int32_t> centroids = fixture.sort_by_score(document, {0, 1, 2, 3, 4, 5});
      std::vector<int32_t> scored;
      for (const int cluster : {0, centroids[0] + 1, centroids[1] + 1})
        scored.insert(scored.end(), cluster_labels.begin() + starts[cluster],
                      cluster_labels.begin() + starts[cluster + 1]);
      scored = fixture.sort_by_score(document, scored);
      for (int rank = 0; rank < kRanks; ++rank)
        REQUIRE(get_ranked_label(keys[document * kRanks + rank]) == scored[rank]);
    }
  });
}

std::vector<Example> make_two_label_examples(int count, int topic_count) {
  std::vector<Example> examples = make_topic_examples(count, topic_count, 2, 1);
  for (int i = 0; i < count; ++i) examples[i].labels.push_back(std::to_string(i % (count / 3)));
  return examples;
}

NN_BACKEND_TEST("a backend trains a sampled head as one core does") {
  ThreadPool single_thread(1);
  const auto reference_backend = cpu::create_backend(single_thread);
  const std::vector<Example> examples = make_two_label_examples(27, 3);
  const TrainingOptions options{.layers = make_dense_layers({24}),
                                .epoch_count = 3,
                                .batch_size = 12,
                                .negatives = NegativeSampling::kUniform};
  const SharedModel model = share_on_host(train_on(backend, pool, examples, options));
  const SharedModel reference_model =
      share_on_host(train_on(*reference_backend, single_thread, examples, options));
  const std::vector<Prediction> actual = predict_examples(backend, pool, model, examples, 1);
  const std::vector<Prediction> expected =
      predict_examples(*reference_backend, single_thread, reference_model, examples, 1);
  for (size_t i = 0; i < examples.size(); ++i) {
    CHECK(std::ranges::count(examples[i].labels, model->labels[actual[i].label]) == 1);
    // The same tolerance as for a dense head.
    CHECK(std::abs(actual[i].probability - expected[i].probability) < 0.01);
  }
}

NN_BACKEND_TEST("the label count alone selects the head, whichever backend reads the corpus") {
  using enum NegativeSampling;
  const std::pair<int, std::optional<NegativeSampling>> kExpected[] = {
      {2000, {}}, {2001, kAll}, {4096, kAll}, {4097, kLsh}, {32768, kLsh}, {32769, kLsh}};
  for (const auto& [label_count, negatives] : kExpected) {
    std::vector<Example> examples = make_topic_examples(8, 2, 1, 1);
    for (int label = 2; label < label_count; ++label)
      examples[label % examples.size()].labels.push_back(std::to_string(label));
    const TrainingPlan plan =
        plan_training(backend, pool, make_dataset(backend, pool, examples), {});
    CAPTURE(plan.model.get_label_count());
    const std::optional<SampledHeadConfig> head = plan.model.head->get_sampled_config();
    CHECK(head.transform([](SampledHeadConfig config) { return config.negatives; }) == negatives);
  }
}

TEST_CASE("the file of a model with a sampled head is the same at any thread count") {
  const std::vector<Example> examples = make_two_label_examples(1200, 20);
  for (const NegativeSampling negatives : {NegativeSampling::kLsh, NegativeSampling::kAll}) {
    const auto train_and_serialise = [&](int thread_count) {
      ThreadPool pool(thread_count);
      return serialise_model(train_on(*cpu::create_backend(pool), pool, examples,
                                      {.layers = make_dense_layers({24, 20}),
                                       .epoch_count = 2,
                                       .batch_size = 60,
                                       .negatives = negatives}));
    };
    const std::vector<std::byte> expected = train_and_serialise(1);
    for (const int thread_count : {2, 7}) CHECK(train_and_serialise(thread_count) == expected);
  }
}

}  // namespace
}  // namespace nnsim::test
