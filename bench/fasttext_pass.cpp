// Times a model from lines in the host's memory to their best labels there, and prints bytes a
// second. Usage: fasttext-pass MODEL TEXT cpu|gpu THREADS
#include <fmt/format.h>

#include "bench/timing.h"
#include "common/inference/load_model.h"
#include "common/inference/predictor.h"

namespace nnsim {
namespace {

void run(std::span<const std::string> arguments) {
  ExecutionContext context = create_context(arguments[2], arguments[3]);
  Backend& backend = context.get_backend();
  const DeviceModel model(load_model(arguments[0]), backend, INT64_MAX);
  Predictor predictor(backend, context.get_pool(), model);

  // The text is repeated until it exceeds the caches and fills several GPU batches.
  constexpr size_t kMinBytes = 64 << 20;
  const std::string original = read_file(arguments[1]);
  std::string text = original;
  while (text.size() < kMinBytes) text += original;
  std::vector<Documents> batches;
  int64_t remaining_bytes = 0;
  for (const std::string_view line : split_lines(text)) {
    if (remaining_bytes <= 0) {
      batches.emplace_back();
      remaining_bytes = backend.get_device_info().text_batch_bytes;
    }
    batches.back().add(line);
    remaining_bytes -= std::ssize(line) + 1;
  }

  std::vector<std::vector<Prediction>> predictions(batches.size());
  const double seconds = measure_min_seconds([&] {
    for (size_t i = 0; i < batches.size(); ++i)
      predictions[i] = predictor.predict(predictor.encode(batches[i]), 1).download();
  });
  double sum = 0;
  double count = 0;
  for (const std::vector<Prediction>& batch : predictions) {
    for (const Prediction& best : batch) sum += best.probability;
    count += static_cast<double>(batch.size());
  }
  const Array<char> staged(backend.get_pinned_memory(), text);
  Array<char> resident(backend.get_device_memory(), text);
  const double copy = measure_min_seconds(
      [&] { backend.get_device_memory().upload(resident.data(), staged.data(), staged.size()); });
  const auto size = static_cast<double>(text.size());
  fmt::print("{{\"rate\": {:.4g}, \"copy\": {:.4g}, \"mean_probability\": {}}}\n", size / seconds,
             size / copy, sum / count);
}

}  // namespace
}  // namespace nnsim

int main(int count, char** values) {
  return nnsim::run_benchmark(count, values, 4, "fasttext-pass MODEL TEXT cpu|gpu THREADS",
                              nnsim::run);
}
