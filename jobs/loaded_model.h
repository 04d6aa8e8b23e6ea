// A model that stays in memory, and can be used from any number of threads.
#pragma once

#include "data/bytes/source_permissions.h"
#include "jobs/context_cache.h"
#include "jobs/simulate.h"
#include "jobs/verify/verify.h"

namespace nnsim {

class LoadedModel {
 public:
  // These receive each document that is not missing, in order, one at a time, and on any thread.
  using ConsumeRanking = std::function<void(int64_t document, std::span<const Prediction> best)>;
  using ConsumeExplanation = std::function<void(int64_t document, Explanation& explanation)>;

  // Unless is_mapped, the model stops depending on its file.
  LoadedModel(Model model, bool is_mapped, DeviceOptions device_options);

  const DeviceModel& get_host_model() const { return host_model_; }
  const Model& get_model() const { return *host_model_.get_model(); }
  void save(const std::string& path, const SourcePermissions& permissions) const;

  void predict(const InMemoryDocuments& documents, PredictionOptions options,
               const ProgressCallback& progress, const ConsumeRanking& consume);
  void explain(const InMemoryDocuments& documents, int max_attributions,
               const ProgressCallback& progress, const ConsumeExplanation& consume);
  // Evaluates on `documents` or, if that is null, on the job's inputs.
  VerifyReport verify(const VerifyJob& job, const InMemoryDocuments* documents);

 private:
  DeviceModel host_model_;
  ContextCache<InferenceSession> contexts_;
};

}  // namespace nnsim
