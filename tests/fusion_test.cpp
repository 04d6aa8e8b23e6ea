// A list of ops in one Backend::execute call, which may fuse them, against one call for each op.
#include <fmt/format.h>

#include <map>

#include "common/backend/scanner.h"
#include "common/inference/explainer.h"
#include "tests/support/half.h"
#include "tests/support/models.h"

namespace nnsim::test::fusion {
namespace {

class UnfusedBackend final : public Backend {
 public:
  explicit UnfusedBackend(Backend& backend) : backend_(backend) {}

  void execute(std::span<const Op> ops) override {
    for (const Op& op : ops) backend_.execute(op);
  }
  const DeviceInfo& get_device_info() const override { return backend_.get_device_info(); }
  Memory& get_device_memory() override { return backend_.get_device_memory(); }
  Memory& get_pinned_memory() override { return backend_.get_pinned_memory(); }
  void synchronize() override { backend_.synchronize(); }
  std::unique_ptr<BatchIndex> create_batch_index(RowsView rows, int64_t feature_count,
                                                 std::span<const int64_t> bounds) override {
    return backend_.create_batch_index(rows, feature_count, bounds);
  }
  FeatureExtractor& get_feature_extractor() override { return backend_.get_feature_extractor(); }
  std::unique_ptr<Scanner> create_scanner(const PatternTableView& patterns) override {
    return backend_.create_scanner(patterns);
  }

 private:
  Backend& backend_;
};

// A random network with its documents: text, a table or images, in turn by seed.
struct RandomJob {
  explicit RandomJob(unsigned seed) : random(seed), is_text(seed % 3 == 0) {
    const bool is_image = seed % 3 == 2;
    const int label_count = 2 + random.next_int(17);
    examples = make_topic_examples(label_count + 1 + random.next_int(6), label_count, 3, seed);
    documents = make_documents(examples);
    if (!is_text)
      add_numeric_rows(is_image ? ImageShape{4, 5, 2} : ImageShape{1, 1, 1 + random.next_int(40)});

    std::string layers = is_image ? fmt::format("conv:{},pool,", 1 + random.next_int(5)) : "";
    // Seeds 1 and 9 have more layers than the GPU fuses.
    for (int count = seed % 8 == 1 ? 9 : 1 + random.next_int(3); count > 0; --count) {
      layers += fmt::format("dense:{}:{},", 2 + random.next_int(40),
                            std::array{"relu", "tanh", "sigmoid", "linear"}[random.next_int(4)]);
      if (random.next_int(3) == 0) layers += "dropout:0.2,";
    }
    layers.pop_back();
    // Adam would turn the rounding error of a near-zero gradient into a step of full size.
    options = {.layers = parse_layer_configs(layers),
               .epoch_count = 3,
               .batch_size = documents.size(),
               .seed = seed,
               .loss = static_cast<Loss>(seed / 3 % 3),
               .optimiser = Optimiser::kMomentum};
    if (seed == 9) options.negatives = NegativeSampling::kLsh;
  }

  void add_numeric_rows(ImageShape shape) {
    schema = {shape.get_pixel_count() > 1 ? InputSchema::kImages : InputSchema::kTable, shape};
    documents.schema = &schema;
    values.resize(documents.size() * shape.size());
    for (float& value : values) value = random.next_float(-1, 1);
    for (int64_t row = 0; row < documents.size(); ++row)
      documents.numeric_rows.emplace_back(
          reinterpret_cast<const char*>(&values[row * shape.size()]), schema.get_row_bytes());
  }

  Random random;
  bool is_text;
  std::vector<Example> examples;
  InputSchema schema;
  std::vector<float> values;
  Documents documents;
  TrainingOptions options;
};

using NamedValues = std::map<std::string, std::vector<double>>;

// Sets `state` to the weights, the optimiser's state and the losses after two steps. A sparse layer
// starts at zero, so the first step alone would show little.
Model train_job(Backend& backend, ThreadPool& pool, const RandomJob& job, NamedValues& state) {
  const auto record_state = [&](const TrainingState& current) {
    for (const Tensor& tensor : current.tensors) {
      if (current.step_count != 2) break;
      if (tensor.dtype == "F32")
        state[tensor.name].append_range(static_cast<Array<float>*>(tensor.buffer)->download());
      if (tensor.dtype != "F16") continue;
      for (const Half bits : static_cast<Array<Half>*>(tensor.buffer)->download())
        state[tensor.name].push_back(decode_half(bits));
    }
  };
  return train_model(
             backend,
             plan_training(backend, pool, make_dataset(backend, pool, job.documents), job.options),
             {.before_step = record_state})
      .model;
}

NamedValues run_inference(Backend& backend, ThreadPool& pool, const DeviceModel& model,
                          const RandomJob& job) {
  NamedValues results;
  Predictor predictor(backend, pool, model);
  for (const Prediction prediction : predict_documents(predictor, job.documents, 2))
    results["probabilities"].push_back(prediction.probability);
  if (!job.is_text) return results;
  for (const Explanation& explanation : Explainer(predictor).explain(job.documents, 2)) {
    for (const TokenAttribution& attribution : explanation.attributions.supporting)
      results["attributions"].push_back(attribution.weight);
  }
  return results;
}

// The tolerance is relative to the largest magnitude in each array.
void check_all_close(const NamedValues& actual, const NamedValues& expected, double tolerance) {
  REQUIRE(!expected.empty());
  REQUIRE(actual.size() == expected.size());
  for (const auto& array : expected) {
    INFO(array.first);
    double max_magnitude = 0;
    for (const double value : array.second)
      max_magnitude = std::max(max_magnitude, std::abs(value));
    CHECK(std::ranges::equal(actual.at(array.first), array.second, [&](double a, double b) {
      return std::abs(a - b) <= tolerance * max_magnitude;
    }));
  }
}

NN_BACKEND_TEST("fused and unfused ops agree in training, prediction and explanation") {
  UnfusedBackend unfused(backend);
  for (unsigned seed = 0; seed < 10; ++seed) {
    const RandomJob job(seed);
    INFO("seed ", seed, ": ", format_layers(job.options.layers));
    NamedValues actual;
    NamedValues expected;
    const DeviceModel model(train_job(backend, pool, job, actual), backend);
    train_job(unfused, pool, job, expected);
    // Fusion does not change the CPU's summation order. The GPU's fused kernel has its own order,
    // and a different FP32 rounding can change an FP16 weight by one ulp, or 2^-10 of its value.
    const double tolerance = is_on_host(backend) ? 0 : 0x1p-9;
    check_all_close(actual, expected, tolerance);
    check_all_close(run_inference(backend, pool, model, job),
                    run_inference(unfused, pool, model, job), tolerance);
  }
}

}  // namespace
}  // namespace nnsim::test::fusion
