#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "gpu/device.h"

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  // Without a GPU, its tests are reported as skipped.
  if (!nnsim::gpu::describe_gpu().unavailable_reason.empty())
    context.addFilter("test-suite-exclude", "gpu");
  return context.run();
}
