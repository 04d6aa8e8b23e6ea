#include "jobs/loaded_model.h"

#include <sys/wait.h>

#include "common/inference/load_model.h"
#include "tests/support/backends.h"

namespace nnsim {
namespace {

std::vector<int32_t> predict_best_labels(LoadedModel& model, const InMemoryDocuments& documents) {
  std::vector<int32_t> labels;
  model.predict(documents, {}, ignore_progress, [&](int64_t, std::span<const Prediction> best) {
    labels.push_back(best[0].label);
  });
  return labels;
}

TEST_CASE("a model on the GPU predicts on the CPU in a forked child" * doctest::test_suite("gpu")) {
  const std::string path = "tests/released/version-2.nnsim";
  InMemoryDocuments documents;
  documents.contents = {"flight and hotel booking", "win a free prize", {}, "the invoice is due"};
  LoadedModel on_cpu(load_model(path), false, {DeviceChoice::kCpu, 1});
  const std::vector<int32_t> expected = predict_best_labels(on_cpu, documents);
  REQUIRE(expected.size() == 3);
  auto on_gpu =
      std::make_unique<LoadedModel>(load_model(path), false, DeviceOptions{DeviceChoice::kGpu, 2});
  CHECK(predict_best_labels(*on_gpu, documents) == expected);

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_correct = predict_best_labels(*on_gpu, documents) == expected &&
                            !ExecutionContext({DeviceChoice::kGpu, 1}, {}).is_on_gpu();
    on_gpu.reset();
    _exit(is_correct ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(predict_best_labels(*on_gpu, documents) == expected);
}

}  // namespace
}  // namespace nnsim
