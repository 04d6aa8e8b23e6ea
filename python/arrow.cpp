#include "python/arrow.h"

#include <cstdint>
#include <cstring>
#include <stdexcept>

namespace nnsim::python {
namespace {

namespace py = pybind11;

// These structs have the layouts that Arrow's C data interface specifies.
struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, child_count;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, buffer_count, child_count;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowStream {
  int (*get_schema)(ArrowStream*, ArrowSchema*);
  int (*get_next)(ArrowStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowStream*);
  void (*release)(ArrowStream*);
  void* private_data;
};

// An element of Arrow's string view type. A short string is stored inline, directly after `size`.
struct StringView {
  static constexpr int32_t kMaxInlineSize = 12;

  int32_t size;
  char prefix[4];
  int32_t buffer, offset;
};

// The deleter calls the release callback that the producer has set.
template <class T>
std::shared_ptr<T> make_arrow_object() {
  return std::shared_ptr<T>(new T{}, [](T* object) {
    if (object->release != nullptr) object->release(object);
    delete object;
  });
}

template <class T>
T& get_capsule_content(const py::handle& capsule, const char* name) {
  void* content = PyCapsule_GetPointer(capsule.ptr(), name);
  if (content == nullptr) throw py::error_already_set();
  return *static_cast<T*>(content);
}

bool is_string_type(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  return format == "u" || format == "U" || format == "vu";
}

template <class Offset>
std::string_view get_offset_string(const ArrowArray& array, int64_t index) {
  const Offset* offsets = static_cast<const Offset*>(array.buffers[1]) + index;
  if (offsets[0] == offsets[1]) return "";
  return {static_cast<const char*>(array.buffers[2]) + offsets[0],
          static_cast<size_t>(offsets[1] - offsets[0])};
}

std::string_view get_view_string(const ArrowArray& array, int64_t index) {
  const StringView& view = static_cast<const StringView*>(array.buffers[1])[index];
  return {view.size <= StringView::kMaxInlineSize
              ? reinterpret_cast<const char*>(&view) + sizeof view.size
              : static_cast<const char*>(array.buffers[2 + view.buffer]) + view.offset,
          static_cast<size_t>(view.size)};
}

void append_strings(const ArrowSchema& schema, std::shared_ptr<ArrowArray> array,
                    ArrowStrings& out) {
  const auto get_string = schema.format[0] == 'u'   ? get_offset_string<int32_t>
                          : schema.format[0] == 'U' ? get_offset_string<int64_t>
                                                    : get_view_string;
  const auto* validity = static_cast<const uint8_t*>(array->buffers[0]);
  for (int64_t i = array->offset; i < array->offset + array->length; ++i) {
    const bool is_null = validity != nullptr && (validity[i / 8] >> i % 8 & 1) == 0;
    out.texts.push_back(is_null ? std::string_view() : get_string(*array, i));
  }
  out.owners.push_back(std::move(array));
}

}  // namespace

std::optional<ArrowStrings> read_arrow_strings(const py::object& source) {
  ArrowStrings strings;
  if (py::hasattr(source, "__arrow_c_array__")) {
    const py::tuple capsules = source.attr("__arrow_c_array__")();
    const py::object schema_capsule = capsules[0];
    const auto& schema = get_capsule_content<ArrowSchema>(schema_capsule, "arrow_schema");
    if (!is_string_type(schema)) return std::nullopt;
    auto array = make_arrow_object<ArrowArray>();
    *array = std::exchange(get_capsule_content<ArrowArray>(capsules[1], "arrow_array"), {});
    append_strings(schema, std::move(array), strings);
    return strings;
  }
  const py::object capsule = source.attr("__arrow_c_stream__")();
  auto& stream = get_capsule_content<ArrowStream>(capsule, "arrow_array_stream");
  const auto check_status = [&](int status) {
    if (status == 0) return;
    const char* message = stream.get_last_error(&stream);
    throw std::runtime_error(message != nullptr ? message : std::strerror(status));
  };
  const auto schema = make_arrow_object<ArrowSchema>();
  check_status(stream.get_schema(&stream, schema.get()));
  if (!is_string_type(*schema)) return std::nullopt;
  for (;;) {
    auto array = make_arrow_object<ArrowArray>();
    check_status(stream.get_next(&stream, array.get()));
    if (array->release == nullptr) return strings;
    append_strings(*schema, std::move(array), strings);
  }
}

}  // namespace nnsim::python
