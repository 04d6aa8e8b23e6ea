#include "common/base/thread_pool.h"

#include <emmintrin.h>
#include <sched.h>

#include <fstream>
#include <utility>

namespace nnsim {
namespace {

using namespace std::chrono_literals;

// A training step's ops follow each other within microseconds, far less than a sleeping thread
// takes to wake. So a waiting thread spins for this long, unless the cores are contended.
constexpr auto kSpinTime = 200us;
// Waiting this long for a worker, after a far shorter time on the caller's tasks, means that the
// worker was preempted. Shorter ops then run on the calling thread for a back-off period.
constexpr auto kStallTime = 1ms;
constexpr int kBackoffFactor = 16;
constexpr auto kMaxBackoff = 100ms;

// Waits until is_done(value of word), and returns that value.
template <class Predicate>
uint32_t wait_until(const std::atomic<uint32_t>& word, bool should_spin, const Predicate& is_done) {
  constexpr int kPausesPerClockRead = 32;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int attempt = 1;; ++attempt) {
    const uint32_t value = word;
    if (is_done(value)) return value;
    if (attempt % kPausesPerClockRead == 0)
      should_spin = should_spin && std::chrono::steady_clock::now() < deadline;
    should_spin ? _mm_pause() : word.wait(value);
  }
}

}  // namespace

int get_usable_core_count() {
  cpu_set_t allowed;
  int64_t core_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    core_count = std::min(core_count, ceil_div(quota, period));
  return static_cast<int>(std::max<int64_t>(core_count, 1));
}

ThreadPool::ThreadPool(int thread_count) : task_ranges_(thread_count) {
  try {
    for (int worker = 1; worker < thread_count; ++worker)
      threads_.emplace_back([this, worker] { run_worker(worker); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  is_stopping_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::dispatch(int64_t task_count, const void* task, Trampoline trampoline) {
  if (task_count <= 1 || threads_.empty()) {
    for (int64_t index = 0; index < task_count; ++index) trampoline(task, index, 0);
    return;
  }
  for (int worker = 0; worker < get_thread_count(); ++worker) {
    task_ranges_[worker].next.store(get_partition_start(task_count, get_thread_count(), worker),
                                    std::memory_order_relaxed);
    task_ranges_[worker].end = get_partition_start(task_count, get_thread_count(), worker + 1);
  }
  task_ = task;
  trampoline_ = trampoline;
  const Clock::time_point start = Clock::now();
  const bool is_contended = start < contended_until_;
  should_spin_.store(!is_contended, std::memory_order_relaxed);
  if (is_contended) run_tasks(0, start + kStallTime);
  if (!is_contended || task_ranges_.back().next < task_count) {
    is_open_ = true;
    ++round_;
    round_.notify_all();
    run_tasks(0);
    // Workers increment active_count_ before reading is_open_, so no task starts after this wait.
    is_open_ = false;
    const Clock::time_point caller_end = Clock::now();
    wait_until(active_count_, true, [](uint32_t count) { return count == 0; });
    const Clock::duration wait_time = Clock::now() - caller_end;
    if (wait_time > kStallTime && caller_end - start < kStallTime / 2)
      contended_until_ =
          caller_end + std::min<Clock::duration>(kBackoffFactor * wait_time, kMaxBackoff);
  }
  parallel_time_ += Clock::now() - start;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_worker(int worker) {
  uint32_t last_round = 0;
  while (!is_stopping_) {
    last_round = wait_until(round_, should_spin_.load(std::memory_order_relaxed),
                            [&](uint32_t round) { return round != last_round; });
    ++active_count_;
    if (is_open_) run_tasks(worker);
    if (--active_count_ == 0) active_count_.notify_one();
  }
}

void ThreadPool::run_tasks(int worker, Clock::time_point deadline) {
  for (int offset = 0; offset < get_thread_count(); ++offset) {
    TaskRange& range = task_ranges_[(worker + offset) % get_thread_count()];
    while (range.next.load(std::memory_order_relaxed) < range.end) {
      if (deadline != Clock::time_point() && Clock::now() > deadline) return;
      const int64_t index = range.next.fetch_add(1, std::memory_order_relaxed);
      if (index >= range.end) break;
      try {
        trampoline_(task_, index, worker);
      } catch (...) {
        const std::lock_guard lock(failure_mutex_);
        if (!failure_ || index < failed_index_) {
          failure_ = std::current_exception();
          failed_index_ = index;
        }
      }
    }
  }
}

}  // namespace nnsim
