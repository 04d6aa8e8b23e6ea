// nnsim's model file; docs/model-file.md has the layout.
#pragma once

#include "common/model/model.h"
#include "common/model/tensor_file.h"

namespace nnsim {

constexpr int kModelFormatVersion = 4;

// The model may be on any device.
void write_model(const Model& model, const ByteSink& sink);
int64_t get_model_file_bytes(const Model& model);
// An upper bound on the file size of a model that is not yet trained.
int64_t get_max_model_bytes(const Model& model);
// The checksum of the file that the model was loaded from, or else of the one that it would give.
uint64_t get_model_checksum(const Model& model);

// Validates the checksum and every size. The model's arrays borrow the file's bytes.
Model read_model(FileBytes file);

}  // namespace nnsim
