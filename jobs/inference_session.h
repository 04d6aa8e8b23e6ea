#pragma once

#include "common/inference/explainer.h"
#include "jobs/pipeline/worker_backends.h"

namespace nnsim {

// What one worker of an InferenceSession owns.
struct InferenceWorker {
  Explainer& get_explainer() { return explainer ? *explainer : explainer.emplace(predictor); }

  int index;  // below InferenceSession::get_worker_count()
  Predictor predictor;
  std::optional<Explainer> explainer = {};
};

// Runs a model on the chunk pipeline. Each worker has a Predictor, and the workers of one device
// share one copy of the model.
class InferenceSession {
 public:
  using Process = std::function<void(InferenceWorker& worker, ChunkWork& work)>;

  // Prepares `model` for text_bytes of input, which is negative if unknown, on the context's CPU or
  // on all visible GPUs.
  InferenceSession(ExecutionContext& context, Model model, int64_t text_bytes);
  // Uses a model that is prepared on the host and outlives the session, and at most one GPU.
  InferenceSession(ExecutionContext& context, const DeviceModel& host_model);

  const DeviceModel& get_device_model() { return get_device_model(0, context_.get_backend()); }
  const Model& get_model() { return *get_device_model().get_model(); }
  // Includes the worker that runs on all of the context's threads.
  int get_worker_count() const { return backends_.get_worker_count() + 1; }
  // Sets the mode of every worker's Predictor. Throws if the model does not support it.
  void set_ranking_mode(RankingMode mode);
  InferenceWorker& get_worker(int index);
  // Returns a worker for use outside a run.
  InferenceWorker& get_main_worker();

  PipelineOptions make_options(std::string_view stage, const ProgressCallback& progress) {
    return backends_.make_options(stage, progress);
  }
  PipelineTimes run(SourceChain& sources, PipelineOptions options, const Process& process);

 private:
  const DeviceModel& get_device_model(int device_index, Backend& backend);

  ExecutionContext& context_;
  WorkerBackends backends_;
  const DeviceModel* prepared_host_model_ = nullptr;
  std::shared_ptr<const Model> host_model_;  // the source of the GPUs' copies
  int64_t text_bytes_ = -1;
  RankingMode ranking_mode_ = RankingMode::kExact;
  LazyValues<DeviceModel> device_models_{backends_.get_device_count()};
  LazyValues<InferenceWorker> workers_{get_worker_count()};
};

}  // namespace nnsim
