// The cost model of `--device auto`, with a fixed throughput.
#include "jobs/cost_model.h"

#include "tests/support/backends.h"

namespace nnsim::test::costs {
namespace {

constexpr int64_t kGigabyte = 1000000000;

// A core takes 100 s for a gigabyte or a teraflop, and ten multiprocessors take 1 s. Copying a
// gigabyte, starting CUDA and the host's part of reading a gigabyte take 1 s each.
constexpr DeviceThroughput kThroughput{1e7, 1e7,  1e9,  1e10, 1e30, 1, 1e8,
                                       1e8, 1e11, 1e30, 1e9,  1e5,  1};

struct DecisionResult {
  DeviceDecision decision;
  bool started_cuda;
};

DecisionResult decide_device(const Workload& workload, int thread_count,
                             const gpu::GpuDescription& gpu = {"", "card", "8.0", 0, 16 * kGigabyte,
                                                               10}) {
  bool started = false;
  const auto describe_gpu = [&] {
    started = true;
    return gpu;
  };
  DeviceDecision decision = choose_device(workload, thread_count, describe_gpu, kThroughput);
  return {std::move(decision), started};
}

TEST_CASE("auto selects the device that an independent formula finds faster") {
  Random random(8);
  for (int trial = 0; trial < 2000; ++trial) {
    const int thread_count = 1 << random.next_int(8);
    const double gigabytes = std::pow(10, random.next_float(-4, 2));
    const double teraflops = std::pow(10, random.next_float(-4, 2));
    const int op_count = random.next_int(1000000);
    const double cpu_seconds = 100 * (gigabytes + teraflops) / thread_count;
    const double gpu_seconds =
        1 + gigabytes * (2 + 1.0 / thread_count) + teraflops + op_count / 1e5;
    if (std::abs(cpu_seconds / gpu_seconds - 1) < 1e-3) continue;
    const Workload workload{
        static_cast<int64_t>(gigabytes * 1e9), trial % 2 == 0, 0, teraflops * 1e12, 0, op_count};
    REQUIRE(decide_device(workload, thread_count).decision.uses_gpu == (gpu_seconds < cpu_seconds));
  }
}

TEST_CASE("a small job or a stream never starts CUDA") {
  CHECK_FALSE(decide_device({kGigabyte / 200, true}, 1).started_cuda);
  CHECK_FALSE(decide_device({kGigabyte, true}, 64).started_cuda);
  CHECK_FALSE(decide_device({-1, true}, 1).started_cuda);
  CHECK(decide_device({kGigabyte, true}, 1).started_cuda);
}

TEST_CASE("a GPU cannot beat a CPU that keeps up with the pipe") {
  DeviceThroughput rates = kThroughput;
  rates.pipe_bytes = 4e7;  // the rate of four cores
  const Workload piped{.input_bytes = 100 * kGigabyte, .is_piped = true};
  CHECK(could_gpu_be_faster(piped, 2, rates));
  CHECK_FALSE(could_gpu_be_faster(piped, 4, rates));
}

TEST_CASE("match prefers a GPU only for a large lexicon") {
  const DeviceThroughput rates;
  CHECK_FALSE(
      could_gpu_be_faster(estimate_match_workload(10 * kGigabyte, 100, false, rates), 8, rates));
  CHECK(
      could_gpu_be_faster(estimate_match_workload(10 * kGigabyte, 650000, false, rates), 8, rates));
}

TEST_CASE("a model too large for the GPU runs on the CPU, and a corpus too large is sharded") {
  const DeviceDecision oversized =
      decide_device({.input_bytes = 0, .flops = 1e15, .model_bytes = 15 * kGigabyte}, 1).decision;
  CHECK_FALSE(oversized.uses_gpu);
  CHECK(oversized.reason.starts_with("the model does not fit"));
  const Workload huge{.input_bytes = 0, .row_bytes = 40 * kGigabyte, .flops = 1e15};
  CHECK(decide_device(huge, 1).decision.uses_gpu);
  CHECK_FALSE(dataset_fits_on_gpu(huge, {.free_bytes = 16 * kGigabyte}));
  CHECK(dataset_fits_on_gpu(huge, {.free_bytes = 100 * kGigabyte}));
  CHECK(decide_device(huge, 1, {"no driver"}).decision.reason.ends_with("no driver"));
}

}  // namespace
}  // namespace nnsim::test::costs
