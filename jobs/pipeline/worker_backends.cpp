#include "jobs/pipeline/worker_backends.h"

#include "cpu/device.h"

namespace nnsim {

WorkerBackends::WorkerBackends(ExecutionContext& context, bool uses_gpu, int max_gpu_count,
                               int64_t shared_bytes)
    : context_(context) {
  // More streams than this would only queue behind each other on one GPU.
  constexpr int64_t kMaxWorkersPerGpu = 16;
  int64_t worker_count = context.get_thread_count();
  if (uses_gpu) {
    // Describing a GPU starts CUDA on it, which is slow enough to do concurrently.
    std::vector<gpu::GpuDescription> descriptions(
        std::min({gpu::count_gpus(), max_gpu_count, context.get_thread_count()}));
    context.get_pool().run(std::ssize(descriptions), [&](int64_t device, int) {
      descriptions[device] = gpu::describe_gpu(static_cast<int>(device));
    });
    int64_t workers_per_gpu = kMaxWorkersPerGpu;
    for (int device = 0; const gpu::GpuDescription& description : descriptions) {
      const int64_t fitting_count = (description.free_bytes - shared_bytes) / gpu::kWorkspaceBytes;
      // Another model of GPU might round differently, so the results would depend on timing.
      if (device == 0 || (description.name == descriptions[0].name && fitting_count > 0)) {
        gpus_.push_back(device);
        workers_per_gpu = std::clamp<int64_t>(fitting_count, 1, workers_per_gpu);
      }
      ++device;
    }
    worker_count = std::min(worker_count, workers_per_gpu * std::ssize(gpus_));
  }
  workers_.resize(worker_count);
}

WorkerBackends::Worker WorkerBackends::get_worker(int index) {
  std::unique_ptr<OwnedWorker>& worker = workers_[index];
  if (!worker) worker = std::make_unique<OwnedWorker>();
  const int device_index = index % get_device_count();
  if (index == 0 && !gpus_.empty()) return {context_.get_backend(), worker->pool, 0};
  if (!worker->backend)
    worker->backend = gpus_.empty() ? cpu::create_backend(worker->pool)
                                    : gpu::create_backend(gpus_[device_index]);
  return {*worker->backend, worker->pool, device_index};
}

PipelineOptions WorkerBackends::make_options(std::string_view stage,
                                             const ProgressCallback& progress) {
  const int64_t chunk_bytes = get_worker(0).backend.get_device_info().text_batch_bytes;
  return {get_worker_count(), chunk_bytes, stage, &progress, nullptr, chunk_bytes / 16};
}

}  // namespace nnsim
