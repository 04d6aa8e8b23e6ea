// Training with the dataset on the host and the steps on another backend.
#include <numeric>

#include "common/training/workload.h"
#include "cpu/device.h"
#include "tests/support/backends.h"
#include "tests/support/models.h"

namespace nnsim::test::shards {
namespace {

Dataset make_table_dataset(Backend& backend, ThreadPool& pool) {
  static const InputSchema kSchema{InputSchema::kTable, {1, 1, 2}};
  Random random(1);
  std::vector<std::array<float, 2>> points(40);
  Documents documents;
  documents.schema = &kSchema;
  for (auto& point : points) {
    point = {random.next_float(-1, 1), random.next_float(-1, 1)};
    documents.numeric_rows.emplace_back(reinterpret_cast<const char*>(point.data()), sizeof point);
    documents.labels.emplace_back(point[0] > point[1] ? "over" : "under");
    documents.add("");
  }
  return make_dataset(backend, pool, documents);
}

NN_BACKEND_TEST("a sharded dataset gives the same model as one that is resident on the device") {
  const std::unique_ptr<Backend> host = cpu::create_backend(pool);
  const std::vector<Example> examples = make_topic_examples(40, 3, 3, 1);
  for (const bool is_dense : {false, true}) {
    TrainingWorkload workload;
    const auto train = [&](int64_t shard_bytes) {
      Dataset dataset =
          is_dense ? make_table_dataset(*host, pool) : make_dataset(*host, pool, examples);
      // One group of duplicates prevents a holdout, whose second TF-IDF pass would round
      // differently on each device.
      if (!is_dense) std::ranges::fill(dataset.duplicate_groups, 0);
      TrainingPlan plan = plan_training(
          *host, pool, std::move(dataset),
          {make_dense_layers({16}), 3, 8, is_dense ? 0.05 : kDefaultSparseLearningRate});
      workload = estimate_training_workload(plan);
      return train_model(backend, std::move(plan), {}, shard_bytes);
    };
    const TrainingResult resident = train(0);
    CHECK(resident.loss < resident.chance_loss);
    CHECK(workload.op_count == resident.step_count * (is_dense ? 7 : 5));
    const std::vector<std::byte> expected = serialise_model(resident.model);
    CHECK(serialise_model(train(1).model) == expected);
    CHECK(serialise_model(train(workload.row_bytes / 3).model) == expected);
  }
}

NN_BACKEND_TEST("text that is added while the backend starts gives the same model") {
  const std::vector<Example> examples = make_topic_examples(40, 3, 3, 1);
  const TrainingOptions options{make_dense_layers({16}), 1};
  const std::unique_ptr<Backend> host = cpu::create_backend(pool);
  std::promise<Backend*> promise;
  const std::unique_ptr<DatasetBuilder> builder =
      create_dataset_builder(PendingBackend(promise.get_future().share()), pool, nullptr, options);
  builder->prepare(make_documents(std::span(examples).first(25)), {0, *host, pool})();
  promise.set_value(&backend);
  builder->prepare(make_documents(std::span(examples).subspan(25)), {0, *host, pool})();
  const Model model =
      train_model(backend, plan_training(backend, pool, builder->finish(""), options)).model;
  CHECK(serialise_model(model) == serialise_model(train_on(backend, pool, examples, options)));
}

TEST_CASE("a run in cycles resumes to the same model in any cycle, and in its refit phase") {
  ThreadPool pool(1);
  const std::unique_ptr<Backend> backend = cpu::create_backend(pool);
  TrainingOptions options{make_dense_layers({4})};
  const auto train = [&](const TrainingCallbacks& callbacks) {
    return train_model(*backend,
                       plan_training(*backend, pool, make_table_dataset(*backend, pool), options),
                       callbacks);
  };
  std::vector<std::string> checkpoints;
  const TrainingResult uninterrupted = train({.before_step = [&](const TrainingState& state) {
    write_checkpoint(state, make_string_sink(checkpoints.emplace_back()));
  }});
  REQUIRE(checkpoints.size() > 7 * 200);
  for (const size_t step :
       {size_t{1}, size_t{200}, size_t{601}, checkpoints.size() / 2, checkpoints.size() - 1}) {
    options.checkpoint = std::make_shared<Checkpoint>(make_file_bytes(checkpoints[step]));
    CHECK(serialise_model(train({}).model) == serialise_model(uninterrupted.model));
  }
}

}  // namespace
}  // namespace nnsim::test::shards
