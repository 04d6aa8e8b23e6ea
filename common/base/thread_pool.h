#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/portable.h"

namespace nnsim {

// The number of cores in this process's affinity mask, limited by its cgroup's CPU quota.
int get_usable_core_count();

// Runs indexed tasks on the calling thread (worker 0) and thread_count - 1 others. Each worker
// starts with a fixed range of indices, so a task finds its data in the same cache on every call,
// and then steals from the other ranges, so an unscheduled worker causes no delay.
class ThreadPool {
 public:
  explicit ThreadPool(int thread_count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int get_thread_count() const { return static_cast<int>(task_ranges_.size()); }

  // The total time of the runs in which several workers could take tasks.
  double get_parallel_seconds() const {
    return std::chrono::duration<double>(parallel_time_).count();
  }

  // Calls task(index, worker) for each index below task_count. If several throw, this rethrows the
  // exception of the lowest index, so an error does not depend on timing. Not re-entrant.
  template <class Task>
  void run(int64_t task_count, const Task& task) {
    dispatch(task_count, &task, [](const void* erased, int64_t index, int worker) {
      (*static_cast<const Task*>(erased))(index, worker);
    });
  }

  // Calls task(begin, end, worker) on ranges of `grain` indices that cover [0, count).
  template <class Task>
  void run_ranges(int64_t count, int64_t grain, const Task& task) {
    run(ceil_div(count, grain), [&](int64_t index, int worker) {
      task(index * grain, std::min(count, (index + 1) * grain), worker);
    });
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Trampoline = void (*)(const void* task, int64_t index, int worker);
  struct alignas(64) TaskRange {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void dispatch(int64_t task_count, const void* task, Trampoline trampoline);
  void run_worker(int worker);
  // Runs tasks until none is left or the deadline, if there is one, has passed.
  void run_tasks(int worker, Clock::time_point deadline = {});
  void stop();

  std::vector<TaskRange> task_ranges_;
  std::vector<std::thread> threads_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  int64_t failed_index_ = 0;
  Clock::duration parallel_time_{};
  Clock::time_point contended_until_;  // other processes are assumed to use the cores

  alignas(64) std::atomic<uint32_t> round_ = 0;
  std::atomic<bool> is_open_ = false;  // background workers may join the round
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> should_spin_ = true;
  const void* task_ = nullptr;
  Trampoline trampoline_ = nullptr;
  alignas(64) std::atomic<uint32_t> active_count_ = 0;
};

}  // namespace nnsim
