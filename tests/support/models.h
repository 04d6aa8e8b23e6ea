// Training and prediction in one call each.
#pragma once

#include "common/inference/predictor.h"
#include "common/model/model_factory.h"
#include "common/training/trainer.h"
#include "tests/support/corpora.h"
#include "tests/support/serialisation.h"

namespace nnsim::test {

using SharedModel = std::shared_ptr<const Model>;

inline LayerConfigs make_dense_layers(const std::vector<int>& unit_counts) {
  LayerConfigs layers;
  for (const int count : unit_counts) layers.push_back({.unit_count = count});
  return layers;
}

// The result is on the backend's device.
inline Model train_on(Backend& backend, ThreadPool& pool, std::span<const Example> examples,
                      const TrainingOptions& options, size_t read_batch_size = SIZE_MAX) {
  Dataset dataset = make_dataset(backend, pool, examples, options, read_batch_size);
  return train_model(backend, plan_training(backend, pool, std::move(dataset), options)).model;
}

inline SharedModel share_on_host(Model model) {
  model.move_to(get_host_memory());
  return std::make_shared<Model>(std::move(model));
}

inline std::vector<Prediction> predict_documents(Predictor& predictor, const Documents& documents,
                                                 int k) {
  return predictor.predict(predictor.encode(documents), k).download();
}

inline std::vector<Prediction> predict_examples(Backend& backend, ThreadPool& pool,
                                                const SharedModel& model,
                                                std::span<const Example> examples, int k) {
  const DeviceModel device_model(borrow_model(model), backend);
  Predictor predictor(backend, pool, device_model);
  return predict_documents(predictor, make_documents(examples), k);
}

}  // namespace nnsim::test
