#include "python/documents.h"

#include <fmt/format.h>
#include <pybind11/stl.h>
#include <utf8proc.h>

#include <cmath>

#include "data/strings.h"
#include "python/arrow.h"
#include "python/calls.h"

namespace nnsim::python {
namespace {

// True for None, NaN, and pandas' NA and NaT.
bool is_missing(py::handle value) {
  if (value.is_none()) return true;
  if (PyFloat_Check(value.ptr())) return std::isnan(PyFloat_AS_DOUBLE(value.ptr()));
  const std::string_view type = Py_TYPE(value.ptr())->tp_name;
  return type.ends_with("NAType") || type.ends_with("NaTType");
}

// Returns the end of the output. A lone surrogate becomes U+FFFD, which preserves character
// offsets.
template <class CodeUnit>
char* write_utf8(std::span<const CodeUnit> characters, char* out) {
  for (const int32_t code : characters) {
    if (code < 0x80) {
      *out++ = static_cast<char>(code);
    } else {
      const bool is_surrogate = code >= 0xD800 && code < 0xE000;
      out += utf8proc_encode_char(is_surrogate ? 0xFFFD : code, reinterpret_cast<uint8_t*>(out));
    }
  }
  return out;
}

// Returns an ASCII string in place, and encodes any other into `owner`. Python's own encoders
// allocate once per string, which costs a tenth of the prediction time.
std::string_view encode_utf8(PyObject* text, PythonDocuments& owner) {
  constexpr int64_t kMaxBlockBytes = 8 << 20;
  if (PyUnicode_READY(text) != 0) throw py::error_already_set();
  const size_t length = PyUnicode_GET_LENGTH(text);
  if (PyUnicode_IS_ASCII(text)) return {static_cast<const char*>(PyUnicode_DATA(text)), length};

  const int width = PyUnicode_KIND(text);
  const auto max_bytes = static_cast<int64_t>(length) * std::min(width + 1, 4);
  if (std::ssize(owner.free_space) < max_bytes) {
    const int64_t block_bytes = owner.utf8_blocks.empty()
                                    ? 0
                                    : std::min(4 * owner.utf8_blocks.back().size(), kMaxBlockBytes);
    Array<char>& block =
        owner.utf8_blocks.emplace_back(get_host_memory(), std::max(max_bytes, block_bytes));
    owner.free_space = {block.data(), block.data() + block.size()};
  }
  char* begin = owner.free_space.data();
  char* end = width == 1   ? write_utf8<Py_UCS1>({PyUnicode_1BYTE_DATA(text), length}, begin)
              : width == 2 ? write_utf8<Py_UCS2>({PyUnicode_2BYTE_DATA(text), length}, begin)
                           : write_utf8<Py_UCS4>({PyUnicode_4BYTE_DATA(text), length}, begin);
  owner.free_space = owner.free_space.subspan(end - begin);
  return {begin, end};
}

std::optional<PythonDocuments> wrap_arrow(const py::object& source) {
  std::optional<ArrowStrings> strings = read_arrow_strings(source);
  if (!strings) return std::nullopt;
  PythonDocuments documents;
  documents.contents = std::move(strings->texts);
  documents.arrow_arrays = std::move(strings->owners);
  // Arrow requires UTF-8, but Spark and Parquet readers do not validate it.
  for (std::string_view& text : documents.contents) {
    if (is_utf8(text)) continue;
    text = encode_utf8(decode_utf8(text).ptr(), documents);  // copies, as U+FFFD is not ASCII
  }
  return documents;
}

// `rows` is contiguous float32 or uint8, of shape (rows, columns) or (rows, height, width,
// channels).
PythonDocuments wrap_dense(const py::buffer& rows, std::vector<std::string> columns) {
  PythonDocuments documents;
  const py::buffer_info& array = documents.numeric_buffer = rows.request();
  const auto get_extent = [&](int axis) { return static_cast<int>(array.shape.at(axis)); };
  int64_t feature_count = 1;
  for (int axis = 1; axis < array.ndim; ++axis) feature_count *= array.shape[axis];
  if (feature_count < 1 || feature_count > InputSchema::kMaxDenseFeatures) {
    throw py::value_error(fmt::format("a row has {} features; expected 1 to {}", feature_count,
                                      InputSchema::kMaxDenseFeatures));
  }
  InputSchema& schema = documents.schema;
  schema.kind = array.ndim == 2 ? InputSchema::kTable : InputSchema::kImages;
  schema.shape = array.ndim == 2 ? ImageShape{1, 1, get_extent(1)}
                                 : ImageShape{get_extent(1), get_extent(2), get_extent(3)};
  schema.is_uint8 = array.itemsize == 1;
  // With this schema, the command expects a table's labels in the last column.
  if (schema.kind == InputSchema::kTable)
    schema.other_columns = {schema.label_column = schema.shape.size()};
  schema.columns = std::move(columns);
  const std::string_view bytes = as_bytes(array);
  for (int64_t row = 0; row < array.shape[0]; ++row)
    documents.contents.push_back(
        bytes.substr(row * schema.get_row_bytes(), schema.get_row_bytes()));
  return documents;
}

// Takes a CSR matrix: `entries` holds IndexedValue structs, and `row_starts` int64 offsets.
PythonDocuments wrap_sparse(const py::buffer& entries, const py::buffer& row_starts) {
  PythonDocuments documents;
  documents.schema.kind = InputSchema::kSparse;
  const std::string_view bytes = as_bytes(documents.numeric_buffer = entries.request());
  const std::span<int64_t> starts = as_span<int64_t>(row_starts.request());
  for (size_t row = 1; row < starts.size(); ++row) {
    documents.contents.push_back(
        bytes.substr(starts[row - 1] * sizeof(IndexedValue),
                     (starts[row] - starts[row - 1]) * sizeof(IndexedValue)));
  }
  return documents;
}

}  // namespace

PythonDocuments wrap_strings(const py::object& strings) {
  PythonDocuments documents;
  // Copy to a tuple, because another thread may modify a list while the GIL is released.
  documents.strings = py::tuple(strings);
  constexpr size_t kPrefetchDistance = 16;
  PyObject** item = PySequence_Fast_ITEMS(documents.strings.ptr());
  const size_t count = PyTuple_GET_SIZE(documents.strings.ptr());
  documents.contents.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (i + kPrefetchDistance < count) __builtin_prefetch(item[i + kPrefetchDistance]);
    if (PyUnicode_Check(item[i])) {
      documents.contents[i] = encode_utf8(item[i], documents);
    } else if (!is_missing(item[i])) {
      throw py::type_error(fmt::format("text {} is of type {}; expected str, None or NaN", i,
                                       Py_TYPE(item[i])->tp_name));
    }
  }
  return documents;
}

py::tuple schema_to_tuple(const InputSchema& schema) {
  return py::make_tuple(
      InputSchema::kNames[schema.kind],
      py::make_tuple(schema.shape.height, schema.shape.width, schema.shape.channels),
      schema.is_uint8, schema.columns, schema.text_columns);
}

void bind_documents(py::module_& module) {
  py::class_<PythonDocuments>(module, "Documents")
      .def("__len__", [](const PythonDocuments& documents) { return documents.size(); })
      .def("get_schema",
           [](const PythonDocuments& documents) { return schema_to_tuple(documents.schema); })
      .def("fill_missing",
           [](PythonDocuments& documents) {
             for (std::string_view& text : documents.contents) text = text.empty() ? "" : text;
           })
      .def("set_labels", [](PythonDocuments& documents, const std::vector<std::string>& names,
                            const py::buffer& starts, const py::buffer& label_ids) {
        documents.set_labels(names, as_span<int64_t>(starts.request()),
                             as_span<int64_t>(label_ids.request()));
      });
  module.def("wrap_strings", wrap_strings);
  module.def("wrap_arrow", wrap_arrow);
  module.def("wrap_dense", wrap_dense);
  module.def("wrap_sparse", wrap_sparse);
  module.def("is_missing", is_missing);
  module.def("normalise_label", normalise_label);
}

}  // namespace nnsim::python
