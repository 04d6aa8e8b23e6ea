#include "common/fasttext/compatibility.h"

#include <set>

#include "common/base/error.h"
#include "common/features/fasttext_encoder.h"

namespace nnsim {

bool reads_whole_lines(const Model& model) {
  return model.encoder->get_fasttext_config() != nullptr;
}

std::optional<FastTextStyle> enable_fasttext_style(Model& model) {
  const FastTextConfig* config = model.encoder->get_fasttext_config();
  if (config == nullptr) return {};
  // Each factor of a hierarchical softmax includes kFastTextFloor, so the product may exceed 1.
  model.calibration.max_probability = 2;
  return {{config->label_prefix,
           config->loss == FastTextConfig::kHierarchicalSoftmax ? 0 : kFastTextFloor}};
}

std::vector<std::string> get_reader_labels(
    const Model& model, const std::function<std::string(std::string_view)>& normalise) {
  std::vector<std::string> labels = model.labels;
  if (model.encoder->get_fasttext_config() == nullptr) return labels;
  std::set<std::string> used(labels.begin(), labels.end());
  for (std::string& label : labels) {
    if (std::string name = normalise(label); used.insert(name).second) label = std::move(name);
  }
  return labels;
}

void require_fasttext_model(const Model& model, const std::string& name) {
  if (model.encoder->get_fasttext_config() != nullptr) return;
  throw InputError({name}, "this is not a fastText model", "Use it as it is.");
}

void require_trainable_model(const Model& model, const std::string& name) {
  if (model.encoder->get_fasttext_config() == nullptr) return;
  throw InputError({name}, "nnsim runs fastText models, but cannot train them further",
                   "Train a new model without --from.");
}

}  // namespace nnsim
