// Model and checkpoint files as strings.
#pragma once

#include "common/inference/load_model.h"
#include "common/model/model_file.h"

namespace nnsim::test {

inline ByteSink make_string_sink(std::string& file) {
  return [&file](std::span<const std::byte> bytes) {
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
}

// As bytes, so that a failed comparison does not print the file.
inline std::vector<std::byte> serialise_model(const Model& model) {
  std::vector<std::byte> file;
  write_model(model, [&](std::span<const std::byte> bytes) { file.append_range(bytes); });
  return file;
}

inline FileBytes make_file_bytes(const auto& contents) {
  return FileBytes::copy("test-file", std::as_bytes(std::span(contents)));
}

inline Model deserialise_model(const auto& contents) {
  return load_model(make_file_bytes(contents));
}

}  // namespace nnsim::test
