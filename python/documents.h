// Wraps Python strings and arrays as documents, without a copy where the memory layout allows.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <vector>

#include "data/in_memory_documents.h"

namespace nnsim::python {

// The members keep the memory that `contents` points to alive.
struct PythonDocuments : InMemoryDocuments {
  pybind11::object strings;
  std::vector<Array<char>> utf8_blocks;  // the encodings of non-ASCII strings
  std::span<char> free_space;            // the unused part of the last block
  pybind11::buffer_info numeric_buffer;
  std::vector<std::shared_ptr<void>> arrow_arrays;
};

PythonDocuments wrap_strings(const pybind11::object& strings);
// Returns the fields of the Python class InputSchema.
pybind11::tuple schema_to_tuple(const InputSchema& schema);

void bind_documents(pybind11::module_& module);

}  // namespace nnsim::python
