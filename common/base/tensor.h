#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/memory.h"

namespace nnsim {

// A named array in a model or checkpoint file. dtype is a safetensors type name.
struct Tensor {
  std::string name;
  std::string_view dtype;
  std::vector<int64_t> shape;
  Buffer* buffer;
};

inline Buffer& find_tensor(const std::vector<Tensor>& tensors, std::string_view name) {
  return *std::ranges::find(tensors, name, &Tensor::name)->buffer;
}

}  // namespace nnsim
