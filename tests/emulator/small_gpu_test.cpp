// Training jobs on a GPU that runs out of memory.
#include <doctest/doctest.h>
#include <unistd.h>

#include "common/inference/load_model.h"
#include "data/bytes/memory_file.h"
#include "jobs/train/train.h"
#include "tests/emulator/emulator.h"

namespace nnsim::test {
namespace {

// Enough for the self-check, and for a small model with its rows.
constexpr size_t kDeviceBytes = 1 << 20;

class SmallGpu {
 public:
  SmallGpu() { emulator::set_memory_limit(kDeviceBytes); }
  ~SmallGpu() { emulator::set_memory_limit(SIZE_MAX); }
};

// Each row has only a few entries, however long the text.
std::string make_two_topic_corpus(size_t size_bytes) {
  constexpr int kDocuments = 8;
  std::string lines;
  for (int document = 0; document < kDocuments; ++document) {
    lines += document % 2 == 0 ? "__label__tea" : "__label__rail";
    do {
      lines += document % 2 == 0 ? " kettle" : " train";
    } while (lines.size() < size_bytes / kDocuments * (document + 1));
    lines += '\n';
  }
  return lines;
}

struct TrainingOutcome {
  std::string device;
  uint64_t model_checksum;
  int read_count;  // passes over the corpus
};

TrainingOutcome train_on_device(DeviceChoice device, const std::string& corpus, int unit_count,
                                const std::vector<std::string>& valid = {}) {
  const MemoryFile input(corpus);
  const MemoryFile output;
  TrainJob job;
  job.inputs = {input.path()};
  job.valid = valid;
  job.output = output.path();
  job.device_options = {device, 2};
  job.device_options.throughput.core_training_bytes = 1;  // so that `auto` prefers any GPU
  job.options.layers = {{.unit_count = 16}, {.unit_count = unit_count}};
  job.options.epoch_count = 1;
  int read_count = 0;
  job.progress = [&](std::string_view stage, double fraction, int64_t) {
    read_count += stage == "reading" && fraction == 1 ? 1 : 0;
  };
  const TrainReport report = run_train(job);
  CHECK(report.read_report.document_count == 8);
  return {report.device, load_model(output.path()).checksum, read_count};
}

TEST_CASE("a corpus that fills the GPU is read again on the CPU, and trained on the GPU") {
  const SmallGpu gpu;
  const std::string corpus = make_two_topic_corpus(2 * kDeviceBytes);
  const TrainingOutcome automatic = train_on_device(DeviceChoice::kAuto, corpus, 16);
  CHECK(automatic.device.starts_with("gpu"));
  const TrainingOutcome forced = train_on_device(DeviceChoice::kGpu, corpus, 16);
  CHECK(forced.device == automatic.device);
  CHECK(forced.model_checksum == automatic.model_checksum);
}

TEST_CASE(
    "a model that fills the GPU is trained on the CPU under auto, and is an error under gpu") {
  constexpr int kUnits = 1 << 14;
  const SmallGpu gpu;
  const std::string corpus = make_two_topic_corpus(0);
  const TrainingOutcome on_cpu = train_on_device(DeviceChoice::kCpu, corpus, kUnits);
  const TrainingOutcome automatic = train_on_device(DeviceChoice::kAuto, corpus, kUnits);
  CHECK(automatic.device == on_cpu.device + " (the model did not fit on the GPU)");
  CHECK(automatic.model_checksum == on_cpu.model_checksum);
  CHECK(automatic.read_count == 3 * on_cpu.read_count);
  CHECK(on_cpu.read_count > 0);
  CHECK_THROWS_AS(train_on_device(DeviceChoice::kGpu, corpus, kUnits), DeviceOutOfMemoryError);
}

TEST_CASE("a job with a pipe is not retried, since the pipe may have been consumed") {
  const SmallGpu gpu;
  int descriptors[2];
  REQUIRE(pipe(descriptors) == 0);
  const FileDescriptor read_end(descriptors[0]);
  close(descriptors[1]);
  CHECK_THROWS_AS(train_on_device(DeviceChoice::kGpu, make_two_topic_corpus(2 * kDeviceBytes), 16,
                                  {"/dev/fd/" + std::to_string(read_end.get())}),
                  DeviceOutOfMemoryError);
}

}  // namespace
}  // namespace nnsim::test
