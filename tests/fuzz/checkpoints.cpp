// Resumes a run from arbitrary bytes. They must be rejected with a message, or else train.
#include "common/training/trainer.h"
#include "cpu/device.h"
#include "tests/fuzz/support.h"
#include "tests/support/serialisation.h"

namespace nnsim::test {
namespace {

// Stops a run whose checkpoint asks for many steps.
struct StepLimitReached {};

void train(TrainingOptions options, bool has_sampled_head,
           const std::function<void(const TrainingState&)>& before_step) {
  static ThreadPool pool(1);
  static const std::unique_ptr<Backend> backend = cpu::create_backend(pool);
  constexpr std::string_view kWords = "a b c d e f g h i j k l m n o p q r s t u v w x y z";
  Documents documents;
  for (size_t i = 0; i < 26; ++i) {
    documents.labels.push_back(kWords.substr(i % 3 * 2, 1));
    documents.add(kWords.substr(i % 3 * 2, 1 + i));
  }
  options.layers = parse_layer_configs("dense:4");
  options.epoch_count = 1;
  options.batch_size = 11;
  if (has_sampled_head) options.negatives = NegativeSampling::kUniform;
  const auto builder = create_dataset_builder(*backend, pool, nullptr, options);
  builder->add(documents);
  train_model(*backend, plan_training(*backend, pool, builder->finish("the corpus"), options),
              {.before_step = before_step});
}

}  // namespace

void write_seeds() {
  for (int index = 0; const bool has_sampled_head : {false, true}) {
    train({}, has_sampled_head, [&](const TrainingState& state) {
      std::string file;
      write_checkpoint(state, make_string_sink(file));
      write_file("checkpoints-corpus/seed-" + std::to_string(index++), file);
    });
  }
}

void check_input(std::string_view bytes) {
  int step_count = 0;
  try {
    train({.checkpoint = std::make_shared<Checkpoint>(make_file_bytes(repair_checksum(bytes)))},
          bytes.contains("wide"), [&](const TrainingState&) {
            if (++step_count > 8) throw StepLimitReached();
          });
  } catch (const Error&) {
    return;
  } catch (const StepLimitReached&) {
    return;
  }
}

}  // namespace nnsim::test
