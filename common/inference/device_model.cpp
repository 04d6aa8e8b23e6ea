#include "common/inference/device_model.h"

#include "common/fasttext/precompute.h"
#include "common/model/model_factory.h"

namespace nnsim {

void prepare_for_inference(Model& model, Backend& backend, int64_t text_bytes) {
  model.move_to(backend.get_device_memory());
  model.encoder->prepare(backend);
  const int64_t break_even_bytes = get_precompute_break_even_bytes(model);
  if (break_even_bytes != INT64_MAX && text_bytes >= break_even_bytes) precompute(backend, model);
  backend.synchronize();
}

DeviceModel::DeviceModel(Model model, Backend& backend, int64_t expected_text_bytes) {
  // Only a model on the host can be borrowed later. A GPU precomputes in less time than it starts.
  const bool is_on_host = &backend.get_device_memory() == &get_host_memory();
  prepare_for_inference(model, backend,
                        expected_text_bytes < 0 && !is_on_host ? INT64_MAX : expected_text_bytes);
  if (expected_text_bytes < 0) bytes_until_precompute_ = get_precompute_break_even_bytes(model);
  model_ = std::make_shared<Model>(std::move(model));
}

const Model& DeviceModel::select_model(Backend& backend, int64_t text_bytes) const {
  if (bytes_until_precompute_ == INT64_MAX ||
      bytes_until_precompute_.fetch_sub(text_bytes) > text_bytes)
    return *model_;
  std::call_once(precompute_flag_, [&] {
    prepare_for_inference(precomputed_.emplace(borrow_model(model_)), backend, INT64_MAX);
  });
  return *precomputed_;
}

}  // namespace nnsim
