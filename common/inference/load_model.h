#pragma once

#include "common/model/model.h"
#include "common/model/tensor_file.h"

namespace nnsim {

// Reads a model file of nnsim or of fastText. The model borrows the file's bytes.
Model load_model(FileBytes file);
inline Model load_model(const std::string& path) { return load_model(FileBytes::map(path)); }

}  // namespace nnsim
