#pragma once

#include <pybind11/pybind11.h>

namespace nnsim::python {

void bind_model(pybind11::module_& module);

}  // namespace nnsim::python
