// Times a backend's kernels. Usage: kernel-times cpu|gpu THREADS CASE...
// A case is forward, backward, update or bf16 with :ROWS:INPUTS:UNITS, or axpy, dot or gemv with
// :FLOATS. Prints the seconds of each one's quickest run.
#include <fmt/format.h>

#include "bench/timing.h"
#include "jobs/speedup/kernel_case.h"

namespace nnsim {
namespace {

void run(std::span<const std::string> arguments) {
  ExecutionContext context = create_context(arguments[0], arguments[1]);
  for (const std::string& written : arguments.subspan(2)) {
    KernelCase kernel(context.get_backend(), written);
    fmt::print("{}\n", std::ranges::min(kernel.time_runs(0.3)));
  }
}

}  // namespace
}  // namespace nnsim

int main(int count, char** values) {
  return nnsim::run_benchmark(count, values, 3, "kernel-times cpu|gpu THREADS CASE...", nnsim::run);
}
