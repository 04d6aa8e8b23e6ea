#pragma once

#include <deque>
#include <mutex>

#include "jobs/inference_session.h"

namespace nnsim {

// Under `--device auto`, moves a stream of unknown length to the GPU after as many documents as
// would have repaid its start. A count of documents does not depend on how the bytes arrive.
class StreamOffload {
 public:
  // `host_model` must outlive this.
  StreamOffload(DeviceOptions device_options, const DeviceModel& host_model);

  // INT64_MAX if no GPU could be faster than the CPU and the pipe.
  int64_t get_cpu_document_count() const { return cpu_document_count_; }
  // Calls classify with a predictor for the later documents, which is the worker's own if `auto`
  // rejects the GPU. Workers may call this concurrently.
  void run(InferenceWorker& worker, const std::function<void(Predictor&)>& classify);
  // Empty unless a GPU was used.
  std::string describe_device() const { return session_ ? context_->describe_device() : ""; }

 private:
  Workload estimate_workload(int64_t document_count) const;

  DeviceOptions device_options_;
  const DeviceModel& host_model_;
  int64_t cpu_document_count_ = INT64_MAX;
  std::once_flag start_flag_;
  std::optional<ExecutionContext> context_;
  std::optional<InferenceSession> session_;
  std::deque<std::mutex> worker_mutexes_;  // a GPU may have fewer workers than the CPU
};

}  // namespace nnsim
