// Argument conversion, error translation and GIL handling for calls from Python into jobs/.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>
#include <span>
#include <thread>

#include "common/base/progress.h"
#include "jobs/diagnostics.h"
#include "jobs/options/job_options.h"

namespace nnsim::python {

namespace py = pybind11;

// One (keyword, value) pair for each occurrence of an option. A flag has no value.
using Keywords = std::vector<std::pair<std::string, std::optional<std::string>>>;
using Paths = std::vector<std::string>;

// Takes ownership of a new reference. Throws the pending Python exception if `object` is null.
inline py::object steal_reference(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

// Replaces invalid UTF-8, which a path or a fastText label may contain, with U+FFFD.
inline py::object decode_utf8(std::string_view text) {
  return steal_reference(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

// `array` must be contiguous.
template <class T>
std::span<T> as_span(const py::buffer_info& array) {
  return {static_cast<T*>(array.ptr), array.size * array.itemsize / sizeof(T)};
}

inline std::string_view as_bytes(const py::buffer_info& array) {
  return {static_cast<const char*>(array.ptr), as_span<char>(array).size()};
}

// Sets the options that `add_options` adds to a table. Raises TypeError for any other keyword.
void parse_keywords(const Keywords& keywords, const std::function<void(OptionTable&)>& add_options);
void emit_warnings(std::span<const Diagnostic> diagnostics);
void register_exception_translator();

// Disables Python's cyclic garbage collector, which would otherwise traverse a large result
// repeatedly while it is being built.
class ScopedGcPause {
 public:
  ScopedGcPause() = default;
  ScopedGcPause(const ScopedGcPause&) = delete;
  ScopedGcPause& operator=(const ScopedGcPause&) = delete;
  ~ScopedGcPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

class ScopedGilRelease {
 public:
  // Keeps the GIL for a small input, because reacquiring it can take far longer than the call.
  explicit ScopedGilRelease(int64_t input_bytes = INT64_MAX) {
    if (input_bytes > kMaxSmallInputBytes) release_.emplace();
  }

  // The callback periodically runs Python's signal handlers, and throws any exception they raise.
  ProgressCallback make_progress_callback() {
    return [this](std::string_view, double, int64_t) { check_signals(); };
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t kMaxSmallInputBytes = 2048;
  static constexpr std::chrono::milliseconds kCheckInterval{100};

  void check_signals();

  std::optional<py::gil_scoped_release> release_;
  std::thread::id calling_thread_ = std::this_thread::get_id();
  Clock::time_point last_check_;
};

}  // namespace nnsim::python
