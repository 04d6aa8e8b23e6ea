#include "jobs/stream_offload.h"

#include "jobs/job.h"

namespace nnsim {

StreamOffload::StreamOffload(DeviceOptions device_options, const DeviceModel& host_model)
    : device_options_(device_options), host_model_(host_model) {
  for (int64_t count = int64_t{1} << 30; count > 0; count /= 2) {
    if (could_gpu_be_faster(estimate_workload(count), device_options.thread_count,
                            device_options.throughput))
      cpu_document_count_ = count;
  }
}

Workload StreamOffload::estimate_workload(int64_t document_count) const {
  const Model& model = *host_model_.get_model();
  Workload workload = estimate_inference_workload(
      model, document_count * estimate_document_bytes(model), static_cast<double>(document_count));
  workload.is_piped = true;
  return workload;
}

void StreamOffload::run(InferenceWorker& worker, const std::function<void(Predictor&)>& classify) {
  std::call_once(start_flag_, [&] {
    // A stream that has lasted this long is expected to last some times longer.
    context_.emplace(device_options_, estimate_workload(4 * cpu_document_count_), 1);
    if (!context_->is_on_gpu()) return;
    session_.emplace(*context_, host_model_).set_ranking_mode(worker.predictor.get_ranking_mode());
    worker_mutexes_.resize(session_->get_worker_count() - 1);
  });
  if (!session_) return classify(worker.predictor);
  const int index = worker.index % static_cast<int>(worker_mutexes_.size());
  const std::lock_guard lock(worker_mutexes_[index]);
  classify(session_->get_worker(index).predictor);
}

}  // namespace nnsim
