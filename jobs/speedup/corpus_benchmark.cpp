#include "jobs/speedup/corpus_benchmark.h"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "common/base/checksum.h"
#include "common/evaluation/evaluator.h"
#include "common/model/model_file.h"
#include "data/reader.h"
#include "jobs/train/read_dataset.h"

namespace nnsim {
namespace {

enum Phase {
  kRead,
  kTrain,
  kLookUp,
  kSimulate,
  kVerify,
  kEndToEndTrain,
  kEndToEndSimulate,
  kEndToEndVerify,
  kPhaseCount
};
constexpr const char* kPhaseNames[kPhaseCount] = {"read",
                                                  "train",
                                                  "lookup",
                                                  "simulate",
                                                  "verify",
                                                  "train end to end",
                                                  "simulate end to end",
                                                  "verify end to end"};

constexpr size_t kMaxComparedLabels = 100000;

struct CorpusRun {
  std::array<double, kPhaseCount> seconds{};
  CorpusBenchmark::Outcome outcome;
  uint64_t model_checksum = 0;
  std::vector<int32_t> top_labels;  // of the first kMaxComparedLabels documents
  ReadReport read_report;
};

Dataset read_corpus(const SpeedupJob& job, const Inputs& inputs, ExecutionContext& context) {
  SourceChain sources = job.open(inputs, true);
  return read_dataset(context, context.get_backend(), sources, job.options, job.progress);
}

CorpusRun run_phases(const SpeedupJob& job, const Inputs& inputs, ExecutionContext& context,
                     double start_seconds) {
  Backend& backend = context.get_backend();
  CorpusRun run;
  std::array<double, kPhaseCount>& seconds = run.seconds;
  const auto measure = [&](double& total, const auto& work) {
    const Stopwatch stopwatch;
    auto result = work();
    backend.synchronize();
    total += stopwatch.get_seconds();
    return result;
  };

  Dataset corpus = measure(seconds[kRead], [&] { return read_corpus(job, inputs, context); });
  TrainingResult trained = measure(seconds[kTrain], [&] {
    return train_model(backend,
                       plan_training(backend, context.get_pool(), std::move(corpus), job.options),
                       {job.progress});
  });
  run.model_checksum = measure(seconds[kEndToEndTrain], [&] {
    Checksum checksum;
    write_model(trained.model, [&](std::span<const std::byte> bytes) { checksum.add(bytes); });
    return checksum.get_digest();
  });
  seconds[kEndToEndTrain] += start_seconds + seconds[kRead] + seconds[kTrain];

  trained.model.move_to(get_host_memory());
  double setup_seconds = start_seconds;  // counted in both simulate and verify
  const auto device_model = measure(setup_seconds, [&] {
    return std::make_unique<DeviceModel>(std::move(trained.model), backend);
  });
  const auto predictor = measure(setup_seconds, [&] {
    return std::make_unique<Predictor>(backend, context.get_pool(), *device_model);
  });
  Evaluator evaluator(*predictor);
  Reader reader(job.open(inputs, true, predictor->get_model()));
  for (Documents block; measure(setup_seconds, [&] {
         return reader.read_batch(backend.get_device_info().text_batch_bytes, block);
       });) {
    const RowsView rows = measure(seconds[kLookUp], [&] { return predictor->encode(block); });
    const auto* on_device =
        measure(seconds[kSimulate], [&] { return &predictor->predict(rows, 1); });
    for (const Prediction best :
         measure(seconds[kEndToEndSimulate], [&] { return on_device->download(); })) {
      if (run.top_labels.size() < kMaxComparedLabels) run.top_labels.push_back(best.label);
    }
    const RaggedArray labels =
        measure(seconds[kEndToEndVerify], [&] { return evaluator.encode_labels(block); });
    measure(seconds[kVerify], [&] {
      evaluator.add(rows, labels);
      return true;
    });
  }
  run.outcome = {trained.step_count, measure(seconds[kEndToEndVerify], [&] {
                                       return evaluator.compute_result();
                                     }).precision_at[0]};
  seconds[kEndToEndSimulate] += setup_seconds + seconds[kLookUp] + seconds[kSimulate];
  seconds[kEndToEndVerify] += setup_seconds + seconds[kLookUp] + seconds[kVerify];
  run.read_report = reader.get_report();
  return run;
}

// Times each layer during the first steps of a training run, then aborts the run.
std::vector<TimedRow> time_layers(const SpeedupJob& job, const Inputs& inputs,
                                  ExecutionContext& context, int batch_size,
                                  double budget_seconds) {
  constexpr int kWarmUpSteps = 2;
  constexpr int kMinTimedSteps = 3;
  constexpr int kMaxTimedSteps = 50;
  struct StopTraining {};
  TrainingOptions options = job.options;
  options.batch_size = batch_size;
  options.epoch_count = 1000;
  Profile profile;
  std::vector<std::vector<double>> seconds;  // indexed by layer, then step
  std::vector<TimedRow> rows;
  Stopwatch stopwatch;
  TrainingCallbacks hooks{.profile = &profile};
  hooks.before_step = [&](const TrainingState& run) {
    seconds.resize(run.plan.model.get_modules().size());
    rows.resize(seconds.size());
    std::vector<double> step(seconds.size());
    for (Profile::Line& line : profile.lines) {
      step[line.layer] += std::exchange(line.seconds, 0);
      rows[line.layer].name = fmt::format("batch {}: {} {}", batch_size, line.layer, line.name);
    }
    const int64_t timed_steps = run.step_count - kWarmUpSteps;
    if (timed_steps <= 0) stopwatch = Stopwatch();
    for (size_t layer = 0; layer < step.size() && timed_steps > 0; ++layer)
      seconds[layer].push_back(step[layer]);
    if (timed_steps == kMaxTimedSteps ||
        (timed_steps >= kMinTimedSteps && stopwatch.get_seconds() > budget_seconds))
      throw StopTraining();
  };
  try {
    Backend& backend = context.get_backend();
    train_model(
        backend,
        plan_training(backend, context.get_pool(), read_corpus(job, inputs, context), options),
        hooks);
  } catch (const StopTraining&) {
    for (size_t layer = 0; layer < rows.size(); ++layer)
      rows[layer].timings = {Timing::from_samples(seconds[layer])};
  }
  return rows;
}

}  // namespace

bool CorpusBenchmark::agrees_with_baseline(size_t device, bool is_gpu) const {
  constexpr double kAccuracyTolerance = 0.02;
  const double accuracy = outcomes.front().accuracy;
  // Two models disagree only where one is wrong, so on a fraction of at most 2 * (1 - accuracy).
  return is_gpu ? outcomes[device].agreement >= 2 * accuracy - 1 - kAccuracyTolerance &&
                      std::abs(outcomes[device].accuracy - accuracy) <=
                          kAccuracyTolerance +
                              1 / std::sqrt(static_cast<double>(read_report.document_count))
                : outcomes[device].same_model;
}

CorpusBenchmark benchmark_corpus(const SpeedupJob& job, const SpeedupReport& report,
                                 double budget_seconds) {
  constexpr int kBatchSizes[] = {16, 32, 64, 128};
  const Inputs inputs = job.find_files();
  if (inputs.get_size_bytes() < 0 || std::ranges::contains(job.inputs, "-")) {
    throw UsageError("speedup reads its corpus several times, so the corpus cannot be a pipe",
                     "Name a file.");
  }
  CorpusBenchmark benchmark{fmt::format("{}", fmt::join(job.inputs, ", "))};
  for (const char* name : kPhaseNames) benchmark.phases.push_back({name});
  CorpusRun baseline;
  for (size_t device = 0; device < report.devices.size(); ++device) {
    SpeedupJob device_job = job;
    device_job.device_options = report.devices[device];
    ExecutionContext context(device_job.device_options, {});
    const std::vector<CorpusRun> runs = run_repeatedly<CorpusRun>(budget_seconds, [&] {
      return run_phases(device_job, inputs, context,
                        report.is_gpu(device) ? report.gpu_start_seconds : 0);
    });
    for (int phase = 0; phase < kPhaseCount; ++phase) {
      std::vector<double> seconds;
      seconds.reserve(runs.size());
      for (const CorpusRun& run : runs) seconds.push_back(run.seconds[phase]);
      benchmark.phases[phase].timings.push_back(Timing::from_samples(seconds));
    }
    const CorpusRun& last = runs.back();
    if (device == 0) baseline = last;
    CorpusBenchmark::Outcome& outcome = benchmark.outcomes.emplace_back(last.outcome);
    outcome.same_model = last.model_checksum == baseline.model_checksum;
    outcome.agreement =
        std::inner_product(last.top_labels.begin(), last.top_labels.end(),
                           baseline.top_labels.begin(), 0.0, std::plus(), std::equal_to()) /
        static_cast<double>(last.top_labels.size());

    size_t row_index = 0;
    for (const int batch_size :
         std::span(kBatchSizes, job.options.layers.empty() ? 0 : std::size(kBatchSizes))) {
      for (const TimedRow& row :
           time_layers(device_job, inputs, context, batch_size, budget_seconds / 10)) {
        if (device == 0) benchmark.layers.push_back({row.name});
        benchmark.layers[row_index++].timings.push_back(row.timings.at(0));
      }
    }
  }
  benchmark.read_report = baseline.read_report;
  return benchmark;
}

}  // namespace nnsim
