#pragma once

#include "jobs/execution_context.h"
#include "jobs/pipeline/pipeline.h"

namespace nnsim {

// The backends of the pipeline's workers. Each worker has one of its own, which is created on first
// use: a single-threaded CPU backend, or a stream with its pinned buffers on one of the GPUs.
class WorkerBackends {
 public:
  struct Worker {
    Backend& backend;
    ThreadPool& pool;
    int device_index;  // below get_device_count(); workers of one device share its memory
  };

  // The workers use the context's CPU or, if uses_gpu, up to max_gpu_count GPUs of the same model
  // as the context's. A GPU gets only as many workers as fit beside the shared_bytes that they all
  // read.
  WorkerBackends(ExecutionContext& context, bool uses_gpu, int max_gpu_count = 1,
                 int64_t shared_bytes = 0);

  int get_worker_count() const { return static_cast<int>(workers_.size()); }
  int get_device_count() const { return std::max(1, static_cast<int>(gpus_.size())); }
  // Different workers may be requested concurrently.
  Worker get_worker(int index);
  // Returns the options for a run on these workers, with chunks of their preferred size.
  PipelineOptions make_options(std::string_view stage, const ProgressCallback& progress);

 private:
  struct OwnedWorker {
    ThreadPool pool{1};
    std::unique_ptr<Backend> backend;
  };

  ExecutionContext& context_;
  std::vector<int> gpus_;  // device numbers; empty on the CPU
  std::vector<std::unique_ptr<OwnedWorker>> workers_;
};

// One value for each worker or device, which the first thread that needs it creates.
template <class Value>
class LazyValues {
 public:
  explicit LazyValues(int count) : entries_(count) {}

  // `create` returns a Value.
  Value& get(int index, const auto& create) {
    Entry& entry = entries_[index];
    const std::lock_guard lock(entry.mutex);
    if (!entry.value) entry.value.reset(new Value(create()));
    return *entry.value;
  }

  // Must not run concurrently with get().
  std::vector<Value*> get_created() {
    std::vector<Value*> values;
    for (Entry& entry : entries_) {
      if (entry.value) values.push_back(entry.value.get());
    }
    return values;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::unique_ptr<Value> value;
  };

  std::vector<Entry> entries_;
};

}  // namespace nnsim
