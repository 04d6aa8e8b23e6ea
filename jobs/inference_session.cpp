#include "jobs/inference_session.h"

#include "common/model/model_factory.h"
#include "jobs/job.h"

namespace nnsim {

InferenceSession::InferenceSession(ExecutionContext& context, Model model, int64_t text_bytes)
    : context_(context),
      backends_(context, context.is_on_gpu(), get_max_gpu_count(text_bytes),
                get_tensor_bytes(model)),
      text_bytes_(text_bytes) {
  if (backends_.get_device_count() > 1) {
    host_model_ = std::make_shared<Model>(std::move(model));
    get_device_model(0, context.get_backend());
  } else {
    device_models_.get(
        0, [&] { return DeviceModel(std::move(model), context.get_backend(), text_bytes); });
  }
}

InferenceSession::InferenceSession(ExecutionContext& context, const DeviceModel& host_model)
    : context_(context),
      backends_(context, context.is_on_gpu(), 1, get_tensor_bytes(*host_model.get_model())),
      prepared_host_model_(context.is_on_gpu() ? nullptr : &host_model),
      host_model_(host_model.get_model()) {
  get_device_model(0, context.get_backend());
}

// `backend` owns the copy, if this call creates it.
const DeviceModel& InferenceSession::get_device_model(int device_index, Backend& backend) {
  if (prepared_host_model_ != nullptr) return *prepared_host_model_;
  return device_models_.get(
      device_index, [&] { return DeviceModel(borrow_model(host_model_), backend, text_bytes_); });
}

InferenceWorker& InferenceSession::get_worker(int index) {
  return workers_.get(index, [&] {
    const WorkerBackends::Worker worker =
        index < backends_.get_worker_count()
            ? backends_.get_worker(index)
            : WorkerBackends::Worker{context_.get_backend(), context_.get_pool(), 0};
    return InferenceWorker{
        index, Predictor(worker.backend, worker.pool,
                         get_device_model(worker.device_index, worker.backend), ranking_mode_)};
  });
}

InferenceWorker& InferenceSession::get_main_worker() {
  const bool has_cpu_pool = !context_.is_on_gpu() && context_.get_pool().get_thread_count() > 1;
  return get_worker(has_cpu_pool ? backends_.get_worker_count() : 0);
}

void InferenceSession::set_ranking_mode(RankingMode mode) {
  if (mode == ranking_mode_) return;
  get_model().head->validate_ranking_mode(mode);
  ranking_mode_ = mode;
  for (InferenceWorker* worker : workers_.get_created()) worker->predictor.set_ranking_mode(mode);
}

// A chunk that is the only work runs on the context's pool, whose threads divide each layer among
// them. So a small input, or a pipe's single record, uses every core even for a large network.
PipelineTimes InferenceSession::run(SourceChain& sources, PipelineOptions options,
                                    const Process& process) {
  constexpr int64_t kMaxSmallInputBytesPerThread = 64 << 10;
  const int thread_count = context_.is_on_gpu() ? 1 : context_.get_pool().get_thread_count();
  if (const int64_t size_bytes = sources.get_size_bytes();
      thread_count > 1 && size_bytes >= 0 &&
      size_bytes < thread_count * kMaxSmallInputBytesPerThread && sources.is_one_record_file())
    options.min_chunk_bytes = options.chunk_bytes = thread_count * kMaxSmallInputBytesPerThread;
  options.mapping = get_model().mapping;
  return run_pipeline(sources, options, [&](ChunkWork& work) {
    process(work.is_alone && thread_count > 1 ? get_main_worker() : get_worker(work.worker), work);
  });
}

}  // namespace nnsim
