#include "jobs/execution_context.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/inference/predictor.h"
#include "common/match/pattern_table.h"
#include "common/training/trainer.h"
#include "cpu/device.h"

namespace nnsim {
namespace {

std::atomic<pid_t> gpu_process_id = 0;  // that has started CUDA

std::vector<Prediction> run_self_check(Backend& backend, ThreadPool& pool) {
  constexpr int kDocumentCount = 24;
  constexpr std::string_view kLabels[] = {"a", "b", "c"};
  std::vector<std::string> texts(kDocumentCount);
  Documents documents;
  for (int i = 0; i < kDocumentCount; ++i) {
    texts[i] = fmt::format("Topic{0}, w{1} and x{0}{2} \u00E9t\u00E9", i % 3, i % 5, i % 2);
    documents.labels.push_back(kLabels[i % 3]);
    documents.add(texts[i]);
  }
  Array<char> lexicon(get_host_memory(), std::string_view("topic0\tfirst\ntopic1, w1\tphrase\n"));
  TrainingOptions options{.epoch_count = 2, .batch_size = kDocumentCount / 3};
  options.tag_table =
      std::make_shared<PatternTable>(build_pattern_table(std::move(lexicon), {}, "the self-check"));
  const std::unique_ptr<DatasetBuilder> builder =
      create_dataset_builder(backend, pool, nullptr, options);
  builder->add(documents);
  TrainingPlan plan = plan_training(backend, pool, builder->finish("the self-check"), options);
  const DeviceModel model(train_model(backend, std::move(plan)).model, backend);
  Predictor predictor(backend, pool, model);
  return predictor.predict(predictor.encode(documents), 1).download();
}

}  // namespace

bool backends_agree(Backend& first, Backend& second, ThreadPool& pool) {
  // Rounding a weight to 8 bits the other way moves a probability by less.
  constexpr float kTolerance = 0.01F;
  return std::ranges::equal(
      run_self_check(first, pool), run_self_check(second, pool), [](Prediction a, Prediction b) {
        return a.label == b.label && std::abs(a.probability - b.probability) < kTolerance;
      });
}

void require_gpu() {
  const std::string reason = gpu::describe_gpu().unavailable_reason;
  if (reason.empty()) return;
  throw Error("--device gpu: there is no usable GPU: " + reason, "Run the job with --device cpu.");
}

bool is_gpu_inherited() { return gpu_process_id != 0 && gpu_process_id != getpid(); }

ExecutionContext::ExecutionContext(DeviceOptions device_options, Workload workload,
                                   std::optional<int> pool_thread_count)
    : ExecutionContext(pool_thread_count.value_or(device_options.thread_count), device_options) {
  select_device(workload);
}

ExecutionContext::ExecutionContext(int pool_thread_count, DeviceOptions device_options)
    : device_options_(device_options), pool_(pool_thread_count), cpu_(cpu::create_backend(pool_)) {}

void ExecutionContext::select_device(const Workload& workload) {
  if (device_options_.device != DeviceChoice::kCpu && is_gpu_inherited()) {
    is_gpu_excluded_ = true;
    reason_ = "the GPU stays with the parent process";
  } else if (device_options_.device == DeviceChoice::kGpu) {
    require_gpu();
    create_gpu_backend();
  }
  update_device_choice(workload);
}

void ExecutionContext::create_gpu_backend() {
  gpu_process_id = getpid();
  gpu_ = gpu::create_backend();
}

void ExecutionContext::update_device_choice(const Workload& workload) {
  if (device_options_.device != DeviceChoice::kAuto || gpu_ || is_gpu_excluded_) return;
  const DeviceDecision decision = choose_device(
      workload, device_options_.thread_count,
      [] {
        gpu::GpuDescription gpu = gpu::describe_gpu();
        if (gpu.unavailable_reason.empty()) gpu_process_id = getpid();
        return gpu;
      },
      device_options_.throughput);
  reason_ = decision.reason;
  if (!decision.uses_gpu) return;
  try {
    create_gpu_backend();
    if (backends_agree(*cpu_, *gpu_, pool_)) return;
    reason_ = "the GPU failed its self-check";
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    reason_ =
        fmt::format("the GPU failed its self-check: {}", message.substr(0, message.find('\n')));
  }
  gpu_.reset();
  is_gpu_excluded_ = true;
}

std::string ExecutionContext::describe_device() const {
  const bool shows_reason = is_gpu_excluded_ || (device_options_.verbose && !reason_.empty());
  return (gpu_ ? gpu_ : cpu_)->get_device_info().name + (shows_reason ? " (" + reason_ + ")" : "");
}

MachineDescription describe_processor() {
  return {cpu::get_processor_name(),
          cpu::get_simd_target_name(),
          get_usable_core_count(),
          {"it was not requested"}};
}

MachineDescription describe_machine() {
  MachineDescription machine = describe_processor();
  machine.gpu = gpu::describe_gpu();
  return machine;
}

}  // namespace nnsim
