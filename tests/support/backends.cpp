#include "tests/support/backends.h"

#include <hwy/targets.h>

#include "cpu/device.h"
#include "gpu/device.h"

namespace nnsim::test {

void run_on_cpu(BackendTest test) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  const auto run = [test](int64_t target, int thread_count) {
    INFO(std::string(hwy::TargetName(target)), " with ", thread_count, " threads");
    hwy::GetChosenTarget().Update(target);
    ThreadPool pool(thread_count);
    test(*cpu::create_backend(pool), pool);
  };
  for (const int64_t target : targets) run(target, 1);
  run(targets.front(), 3);
}

void run_on_gpu(BackendTest test) {
  constexpr int64_t kShardEntries = 700;  // small, so that tests span several shards
  ThreadPool pool(2);
  test(*gpu::create_backend(0, kShardEntries), pool);
}

}  // namespace nnsim::test
