// A block's threads as fibers.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <numeric>
#include <random>

namespace nnsim::gpu {
alignas(32) float shared_memory[emulator::kSharedBytes / sizeof(float)];
}

// Fibers do not tell AddressSanitizer that they switch, which its fake stacks would need.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "detect_stack_use_after_return=0";
}

namespace emulator {
namespace {

namespace context = boost::context;

struct Threads {
  std::array<context::fiber, kMaxThreads> fibers;
  std::array<Wait, kMaxThreads> waits{};
  context::fiber scheduler;
  const std::function<void()>* body = nullptr;
  // A lane may offer its next value before another has read the last ones, so rounds alternate.
  std::array<std::array<uint64_t, kLanes>, 2> offered{};
  int round = 0;
  std::mt19937 random{1};
};

// Never destroyed: unwinding a fiber throws on a stack that AddressSanitizer does not know.
Threads& threads() {
  static auto* all = new Threads;
  return *all;
}

void suspend(Wait wait) {
  Threads& all = threads();
  all.waits[threadIdx.x] = wait;
  context::fiber scheduler = std::move(all.scheduler).resume();
  all.scheduler = std::move(scheduler);
}

void resume(unsigned thread) {
  Threads& all = threads();
  if (!all.fibers[thread]) {
    all.fibers[thread] =
        context::fiber(std::allocator_arg, context::protected_fixedsize_stack(64 << 10),
                       [&all](context::fiber&& scheduler) -> context::fiber {
                         all.scheduler = std::move(scheduler);
                         // AddressSanitizer warns of a call that plainly never returns.
                         while (all.body != nullptr) {
                           (*all.body)();
                           suspend(Wait::kEnd);
                         }
                         return std::move(all.scheduler);
                       });
  }
  threadIdx.x = thread;
  all.fibers[thread] = std::move(all.fibers[thread]).resume();
}

// Runs a warp to a barrier or its end. False if its lanes part ways at a collective.
bool run_warp(unsigned first) {
  Threads& all = threads();
  for (;;) {
    const unsigned bits = all.random();
    for (unsigned i = 0; i < kLanes; ++i) resume(first + (i * (bits | 1) + (bits >> 8)) % kLanes);
    all.round ^= 1;
    const Wait wait = all.waits[first];
    if (std::count(&all.waits[first], &all.waits[first] + kLanes, wait) != kLanes) return false;
    if (wait == Wait::kEnd || wait == Wait::kBarrier) return true;
  }
}

bool run_block(unsigned size) {
  const auto& waits = threads().waits;
  do {
    for (const int64_t warp : shuffled(size / kLanes)) {
      if (!run_warp(warp * kLanes)) return false;
    }
    if (std::count(waits.begin(), waits.begin() + size, waits[0]) != size) return false;
  } while (waits[0] == Wait::kBarrier);
  return true;
}

}  // namespace

std::vector<int64_t> shuffled(int64_t count) {
  std::vector<int64_t> order(count);
  std::ranges::iota(order, 0);
  std::shuffle(order.begin(), order.end(), threads().random);
  return order;
}

void run_grid(unsigned blocks, unsigned threads_in_block, size_t shared_bytes,
              const std::function<void()>& thread) {
  threads().body = &thread;
  auto* shared = reinterpret_cast<char*>(nnsim::gpu::shared_memory);
  ASAN_POISON_MEMORY_REGION(shared, kSharedBytes);
  ASAN_UNPOISON_MEMORY_REGION(shared, shared_bytes);
  for (const int64_t block : shuffled(blocks)) {
    blockIdx.x = block;
    std::fill_n(shared, shared_bytes, -1);
    if (!run_block(threads_in_block))
      return fault("threads part ways at a barrier or a warp collective");
  }
}

const uint64_t* meet(Wait wait, unsigned mask, uint64_t value) {
  if (mask != ~0U) fault("only whole-warp collectives are emulated");
  auto& offered = threads().offered[threads().round];
  offered[threadIdx.x % kLanes] = value;
  suspend(wait);
  return offered.data();
}

}  // namespace emulator
