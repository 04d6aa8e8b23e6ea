// A model file's JSON metadata; docs/model-file.md lists the keys.
#pragma once

#include "common/model/model.h"
#include "common/model/tensor_file.h"

namespace nnsim {

nlohmann::json write_metadata(const Model& model);

// These two throw CorruptFieldError. The first returns a model with empty tensors.
Model read_metadata(const TensorFile& file);
void read_calibration(const JsonField& settings, const JsonField& validation, ModelMetadata& model);
// Reads the setting "merged_i", which is absent before version 0.5.0.
TurkishI read_turkish_i(const JsonField& settings);

}  // namespace nnsim
