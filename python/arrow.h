// Reads strings through Arrow's C data and stream interfaces, which need no Arrow library.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace nnsim::python {

struct ArrowStrings {
  std::vector<std::string_view> texts;  // a null value has a null data()
  std::vector<std::shared_ptr<void>> owners;
};

// `source` has __arrow_c_array__ or __arrow_c_stream__. Returns nullopt unless it holds strings.
std::optional<ArrowStrings> read_arrow_strings(const pybind11::object& source);

}  // namespace nnsim::python
