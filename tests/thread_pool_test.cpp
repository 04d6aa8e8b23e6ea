#include "common/base/thread_pool.h"

#include <stdexcept>

#include "tests/support/backends.h"

namespace nnsim::test {
namespace {

TEST_CASE("a pool runs each task once, round after round") {
  Random random(1);
  for (const int thread_count : {1, 2, 5}) {
    ThreadPool pool(thread_count);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> run_counts(random.next_int(40));
      pool.run(std::ssize(run_counts), [&](int64_t task, int worker) {
        run_counts[task] += worker < thread_count ? 1 : 2;
      });
      REQUIRE(run_counts == std::vector<int>(run_counts.size(), 1));
    }
  }
}

TEST_CASE("a pool throws the first task's exception, and remains usable") {
  ThreadPool pool(4);
  const auto fail_from_ten = [](int64_t task, int) {
    if (task >= 10) throw std::runtime_error(std::to_string(task));
  };
  for (int round = 0; round < 50; ++round) CHECK_THROWS_WITH(pool.run(100, fail_from_ten), "10");
  CHECK_NOTHROW(pool.run(10, fail_from_ten));
}

}  // namespace
}  // namespace nnsim::test
