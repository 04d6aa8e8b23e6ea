// Each kind of bug that the emulator must detect, in a program with and without the bug.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "gpu/stream.cuh"

namespace nnsim::gpu {
namespace {

// Runs in a child process, since a sanitizer aborts and a device fault is sticky.
bool run_in_child(const std::function<bool(Stream&)>& program) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    bool is_correct = false;
    try {
      Stream stream(0);
      is_correct = program(stream);
      stream.wait();
    } catch (const Error&) {
      is_correct = false;
    }
    _exit(is_correct ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0;
}

void check_bug_is_detected(const std::function<bool(Stream&, bool has_bug)>& program) {
  CHECK(run_in_child([&](Stream& stream) { return program(stream, false); }));
  CHECK_FALSE(run_in_child([&](Stream& stream) { return program(stream, true); }));
}

__global__ void reverse_kernel(float* out, bool barrier, int offset) {
  wait_for_grid_dependency();
  shared_memory[threadIdx.x] = 1;
  if (barrier) __syncthreads();
  out[threadIdx.x] = shared_memory[offset + kBlockThreads - 1 - threadIdx.x];
}

bool run_reverse_kernel(Stream& stream, bool barrier, int offset, int shared_floats) {
  Array<float> out(stream, kBlockThreads);
  stream.launch(reverse_kernel, 1, shared_floats, out.data(), barrier, offset);
  return out.download() == std::vector<float>(kBlockThreads, 1);
}

TEST_CASE("the emulator catches a missing barrier") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    return run_reverse_kernel(stream, !has_bug, 0, kBlockThreads);
  });
}

TEST_CASE("the emulator catches shared memory that is unwritten, overrun or too large") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    return run_reverse_kernel(stream, true, has_bug ? 1 : 0, 2 * kBlockThreads);
  });
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    return run_reverse_kernel(stream, true, 0, kBlockThreads - (has_bug ? 2 : 0));
  });
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    return run_reverse_kernel(stream, true, 0, (12 << 10) + (has_bug ? 1 : 0));
  });
}

__global__ void sum_kernel(int lanes) {
  wait_for_grid_dependency();
  if (get_lane() < lanes) warp_sum(1);
}

TEST_CASE("the emulator catches a collective that a lane misses") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    stream.launch_warps(sum_kernel, 1, has_bug ? kWarpThreads - 1 : kWarpThreads);
    return true;
  });
}

__global__ void dependent_kernel(bool waits) {
  if (waits) wait_for_grid_dependency();
}

TEST_CASE("the emulator catches a kernel that does not wait for the one before it") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    stream.launch_warps(dependent_kernel, 1, !has_bug);
    return true;
  });
}

__global__ void store_kernel(float* target) {
  wait_for_grid_dependency();
  store_float2({1, 2}, target);
}

TEST_CASE("the emulator catches a misaligned vector, an overrun and a use after free") {
  for (const int bad_offset : {1, 20}) {
    check_bug_is_detected([=](Stream& stream, bool has_bug) {
      Array<float> out(stream, 4);
      stream.launch_warps(store_kernel, 1, out.data() + (has_bug ? bad_offset : 0));
      return true;
    });
  }
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    Array<float> out(stream, 4);
    float* address = out.data();
    if (has_bug) out = Array<float>();
    stream.launch_warps(store_kernel, 1, address);
    return true;
  });
}

TEST_CASE("the emulator catches the host reading device memory") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    const Array<float> values(stream, 1);
    stream.wait();
    return (has_bug ? values[0] : values.download()[0]) == 0;
  });
}

TEST_CASE("the emulator catches a host buffer that is reused before a wait") {
  check_bug_is_detected([](Stream& stream, bool has_bug) {
    Array<int> values(stream, 1);
    static int source = 0;
    source = 7;
    cudaMemcpyAsync(values.data(), &source, sizeof source, cudaMemcpyHostToDevice, stream.handle());
    if (!has_bug) stream.wait();
    source = 8;
    return values.download()[0] == 7;
  });
}

TEST_CASE("a job that does not fit on the GPU names --device cpu") {
  Stream stream(0);
  emulator::set_memory_limit(1000);
  CHECK_THROWS_WITH_AS(Array<float>(stream, 1000),
                       "the job does not fit in the GPU's free memory\n  Run it with --device cpu.",
                       Error);
  emulator::set_memory_limit(SIZE_MAX);
}

}  // namespace
}  // namespace nnsim::gpu
