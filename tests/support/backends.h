// Defines a test that runs on every backend.
#pragma once

#include <doctest/doctest.h>

#include <random>

#include "common/backend/backend.h"
#include "common/base/thread_pool.h"

namespace nnsim::test {

using BackendTest = void (*)(Backend& backend, ThreadPool& pool);

// Runs the test on each SIMD target of this processor with one thread, and then with three threads.
void run_on_cpu(BackendTest test);
// Runs the test on the GPU, or on the emulator if the program is linked with it.
void run_on_gpu(BackendTest test);

inline bool is_on_host(Backend& backend) {
  return &backend.get_device_memory() == &get_host_memory();
}

// Uniform random numbers. The standard distributions differ between libraries.
class Random {
 public:
  explicit Random(unsigned seed) : generator_(seed) {}

  int next_int(int64_t limit) { return static_cast<int>(generator_() % limit); }
  float next_float(double low, double high) {
    return static_cast<float>(low + (high - low) * 0x1p-32 * static_cast<double>(generator_()));
  }

 private:
  std::mt19937 generator_;
};

}  // namespace nnsim::test

#define NN_BACKEND_TEST_AS(function, name)                                                       \
  static void function(::nnsim::Backend&, ::nnsim::ThreadPool&);                                 \
  TEST_CASE(name " [cpu]" * doctest::test_suite("cpu")) { ::nnsim::test::run_on_cpu(function); } \
  TEST_CASE(name " [gpu]" * doctest::test_suite("gpu")) { ::nnsim::test::run_on_gpu(function); } \
  static void function(::nnsim::Backend& backend, [[maybe_unused]] ::nnsim::ThreadPool& pool)

#define NN_BACKEND_TEST(name) NN_BACKEND_TEST_AS(DOCTEST_ANONYMOUS(backend_test_), name)
