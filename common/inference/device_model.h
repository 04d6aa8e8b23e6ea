#pragma once

#include <atomic>
#include <mutex>

#include "common/model/model.h"

namespace nnsim {

// Moves a model to the backend's device and builds its lookup tables. It also precomputes what
// text_bytes of input will repay.
void prepare_for_inference(Model& model, Backend& backend, int64_t text_bytes);

// A model that is ready for inference on one device. Any number of Predictors may share it, on any
// threads, and on any backends of that device. It must not outlive the backend that prepared it.
class DeviceModel {
 public:
  // expected_text_bytes is negative if the amount of input is unknown.
  DeviceModel(Model model, Backend& backend, int64_t expected_text_bytes = 0);

  const std::shared_ptr<const Model>& get_model() const { return model_; }
  // Returns the model to use for the next text_bytes of input. If their total was unknown, a
  // precomputed version takes over once enough text has arrived.
  const Model& select_model(Backend& backend, int64_t text_bytes) const;

 private:
  std::shared_ptr<const Model> model_;
  mutable std::atomic<int64_t> bytes_until_precompute_ = INT64_MAX;
  mutable std::once_flag precompute_flag_;
  mutable std::optional<Model> precomputed_;
};

}  // namespace nnsim
