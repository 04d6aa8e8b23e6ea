// Jobs whose workers are divided among several GPUs.
#include <cuda_runtime.h>
#include <fmt/format.h>

#include <regex>

#include "jobs/match/match.h"
#include "jobs/simulate.h"
#include "jobs/train/train.h"
#include "jobs/verify/verify.h"
#include "tests/emulator/emulator.h"
#include "tests/support/scratch.h"

namespace nnsim::test {
namespace {

struct TwoGpus {
  TwoGpus() { emulator::set_device_count(2); }
  ~TwoGpus() { emulator::set_device_count(1); }
};

TEST_CASE("four workers on two GPUs give the results of one worker" * doctest::test_suite("gpu")) {
  const Scratch scratch;
  // The padding makes the input large enough for two GPUs, and costs the emulator nothing.
  for (int shard = 0; shard < 16; ++shard) {
    std::string records;
    for (int i = 0; i < 2; ++i) {
      records += fmt::format(R"({{"label": "{0}", "text": "{0} word{1}", "padding": "{2}"}})",
                             i == 0 ? "tea" : "rail", shard % 3, std::string(8000, 'x')) +
                 '\n';
    }
    scratch.write(fmt::format("in/{:02}.jsonl", shard), records);
  }
  scratch.write("lexicon", "tea\nword1\n");
  const TwoGpus gpus;
  std::vector<std::vector<std::string>> outputs;
  for (const int thread_count : {1, 4}) {
    const Job job{{scratch / "in"}, {}, {DeviceChoice::kGpu, thread_count}};
    const int64_t wait_count = emulator::get_wait_count(1);
    TrainJob train{job, scratch / "model"};
    train.options.epoch_count = 1;
    run_train(train);
    run_simulate({job, {}, scratch / "model", scratch / "labels"});
    run_match({job, {scratch / "lexicon"}, {}, false, scratch / "matches"});
    const Evaluation scores = run_verify({job, scratch / "model"}).scores;
    outputs.push_back({scratch.read("model"), scratch.read("labels"), scratch.read("matches"),
                       fmt::format("{} {} {}", scores.document_count, scores.macro_f1,
                                   scores.calibration_error)});
    CHECK(std::ranges::count(outputs.back()[1], '\n') == 32);
    CHECK((emulator::get_wait_count(1) > wait_count) == (thread_count > 1));
  }
  for (size_t index = 0; index < outputs[0].size(); ++index) {
    CAPTURE(index);
    CHECK(outputs[0][index] == outputs[1][index]);
  }
  CHECK(emulator::get_reserved_bytes(1) == 0);
}

TEST_CASE("a backend releases its pool, and leaves the thread's current device" *
          doctest::test_suite("gpu")) {
  const TwoGpus gpus;
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  const size_t reserved_bytes = emulator::get_reserved_bytes(0);
  std::unique_ptr<Backend> backend = gpu::create_backend(0);
  CHECK(Array<float>(backend->get_device_memory(), 1000).download() == std::vector<float>(1000));
  CHECK(emulator::get_reserved_bytes(0) > reserved_bytes);
  backend.reset();
  CHECK(emulator::get_reserved_bytes(0) == reserved_bytes);
  int device = 0;
  cudaGetDevice(&device);
  CHECK(device == 1);
  cudaSetDevice(0);
}

TEST_CASE("auto moves a long pipe to the GPU, and leaves a short one on the CPU" *
          doctest::test_suite("gpu")) {
  const Scratch scratch;
  scratch.write("corpus.txt", "__label__tea green tea\n__label__rail late train\n");
  Job job{{scratch / "corpus.txt"}, {}, {DeviceChoice::kCpu, 2}};
  run_train({job, scratch / "model"});
  job.device_options.device = DeviceChoice::kAuto;
  // A document of 100 bytes then takes a few hundredths of a second.
  job.device_options.throughput.core_simulation_bytes = 1e4;
  for (const int pair_count : {1, 20}) {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    const FileDescriptor input(ends[0]);
    std::string expected;
    for (const FileDescriptor output(ends[1]); std::ssize(expected) < 9 * pair_count;
         expected += "tea\nrail\n")
      REQUIRE(write(output.get(), "green tea\nlate train\n", 21) == 21);
    job.inputs = {fmt::format("/dev/fd/{}", input.get())};
    const SimulateReport report = run_simulate({job, {}, scratch / "model", scratch / "labels"});
    CHECK(report.device.starts_with(pair_count > 1 ? "gpu" : "cpu"));
    CHECK(std::regex_replace(scratch.read("labels"), std::regex("\t.*"), "") == expected);
  }
}

}  // namespace
}  // namespace nnsim::test
