// Loads arbitrary bytes as a model of nnsim or fastText. It must be rejected with a message, or
// else give valid probabilities and load again after it is saved.
#include "common/base/error.h"
#include "common/inference/explainer.h"
#include "cpu/device.h"
#include "tests/fuzz/support.h"
#include "tests/support/fasttext_files.h"
#include "tests/support/serialisation.h"

namespace nnsim::test {
namespace {

// Returns the model's file after it has run.
std::string run_model(Model model, bool precomputes) {
  static ThreadPool pool(1);
  static const std::unique_ptr<Backend> backend = cpu::create_backend(pool);
  const DeviceModel device_model(std::move(model), *backend, precomputes ? INT64_MAX : 0);
  Predictor predictor(*backend, pool, device_model);
  std::string file;
  write_model(predictor.get_model(), make_string_sink(file));
  if (predictor.get_model().get_schema().kind != InputSchema::kText) return file;
  Documents documents;
  documents.add("");
  documents.add("the caf\u00E9 #0 \u65E5\u672C a cheap flight");
  for (const Explanation& explanation : Explainer(predictor).explain(documents, 2)) {
    if (!(explanation.best.probability >= 0 && explanation.best.probability <= 1)) std::abort();
  }
  return file;
}

}  // namespace

void check_input(std::string_view file) {
  const std::string bytes = repair_checksum(file);
  Model model;
  try {
    model = deserialise_model(bytes);
  } catch (const Error&) {
    return;
  }
  run_model(std::move(model), false);
  deserialise_model(run_model(deserialise_model(bytes), true));
}

void write_seeds() {
  for (int i = 0; i < 5; ++i) {
    const std::string name = "models-corpus/seed-" + std::to_string(i);
    const std::string file = SyntheticFastText(kFastTextSpecs[i]).file;
    std::ofstream(name + ".bin") << file;
    std::ofstream(name + ".nnsim") << run_model(deserialise_model(file), i % 2 == 0);
  }
}

}  // namespace nnsim::test
