#include "jobs/speedup/speedup.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "jobs/speedup/kernel_case.h"
#include "jobs/speedup/report.h"
#include "tests/support/backends.h"

namespace nnsim::test::speedup {
namespace {

TEST_CASE("the crossover is the size from which the GPU is always faster than every CPU") {
  const auto make_row = [](std::initializer_list<double> seconds) {
    TimedRow row;
    for (const double median : seconds) row.timings.push_back({median});
    return row;
  };
  const Sweep sweep{"",
                    {10, 20, 30, 40},
                    {},
                    {make_row({4, 4, 3, 9}), make_row({8, 4, 5, 9}), make_row({16, 8, 6, 7}),
                     make_row({32, 16, 7, 17})}};
  CHECK(sweep.find_crossover_size(2, 2) == 30);
  CHECK_FALSE(sweep.find_crossover_size(3, 2).has_value());
  const Timing timing = Timing::from_samples({9, 1, 4, 5, 3});
  CHECK(timing.median == 4);
  CHECK(timing.get_spread() == 0.25);
}

NN_BACKEND_TEST(
    "a timed kernel computes its operation, from fresh operands if copies are enabled") {
  // Each product is A (rows x 32) times B (32 x columns); 32 floats need no row padding.
  for (const auto& [specification, rows, columns] : {std::tuple{"axpy:32", 1, 32},
                                                     {"dot:32", 1, 1},
                                                     {"gemv:1024", 32, 1},
                                                     {"forward:3:32:32", 3, 32}}) {
    CAPTURE(specification);
    KernelCase kernel(backend, specification);
    const bool is_axpy = std::string_view(specification).starts_with("axpy");
    const std::vector<float> a = kernel.get_array(0).download(), b = kernel.get_array(1).download();
    kernel.enable_copies();
    const std::vector<double> seconds = kernel.time_runs(0);
    CHECK((seconds.size() == 3 && std::ranges::min(seconds) > 0));
    const std::vector<float> actual = kernel.get_array(is_axpy ? 1 : 2).download();
    for (int i = 0; i < rows * columns; ++i) {
      double expected = is_axpy ? b[i] + 1e-3 * a[i] : 0;
      for (int k = 0; k < 32 && !is_axpy; ++k)
        expected += double{a[i / columns * 32 + k]} * b[k * columns + i % columns];
      // The bound is 32 roundings of a sum of 32 products, each of at most 0.25.
      CHECK(std::abs(actual[i] - expected) < 32 * 0x1p-24 * 32 * 0.25);
    }
  }
}

TEST_CASE("speedup has a column for the GPU, which agrees with one core" *
          doctest::test_suite("gpu")) {
  const std::string path =
      std::filesystem::temp_directory_path() / ("nnsim-" + std::to_string(getpid()));
  std::ofstream(path) << "__label__a x y\n__label__b z y\n__label__a x\n__label__b z\n";
  SpeedupJob job{{{path}, {}, {DeviceChoice::kGpu, 1}}};
  job.options.epoch_count = 4;
  job.options.batch_size = 4;
  const SpeedupReport report = run_speedup(job);
  std::filesystem::remove(path);
  CHECK(report.device_names == std::vector<std::string>{"cpu, 1 thread", "gpu"});
  CHECK(report.benchmarks.at(0).outcomes.at(1).agreement == 1);
  CHECK(report.devices_agree());
  CHECK(make_benchmark_table(report, report.benchmarks[0]).front().size() == 3);
  CHECK(render_speedup_report(report).contains("of CUDA initialisation"));
}

}  // namespace
}  // namespace nnsim::test::speedup
