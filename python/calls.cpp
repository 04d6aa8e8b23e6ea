#include "python/calls.h"

namespace nnsim::python {

void parse_keywords(const Keywords& keywords,
                    const std::function<void(OptionTable&)>& add_options) {
  OptionTable table;
  add_options(table);
  for (const auto& [keyword, value] : keywords) {
    // `from` is reserved in Python, and `labels` is a positional parameter.
    std::string name = keyword == "start_from"    ? "from"
                       : keyword == "labels_file" ? "labels"
                                                  : keyword;
    std::ranges::replace(name, '_', '-');
    if (!table.set_option(name, value))
      throw py::type_error("unexpected keyword argument '" + keyword + "'");
  }
}

void emit_warnings(std::span<const Diagnostic> diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics)
    py::module_::import("nnsim._options").attr("warn")(decode_utf8(format_diagnostic(diagnostic)));
}

void register_exception_translator() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](PyObject* type, const std::exception& error) {
      PyErr_SetObject(type, decode_utf8(error.what()).ptr());
    };
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const SystemError& error) {
      // OSError's constructor selects the subclass for errno, such as FileNotFoundError.
      PyErr_SetObject(PyExc_OSError,
                      py::make_tuple(error.error_number, decode_utf8(error.what())).ptr());
    } catch (const DeviceOutOfMemoryError& error) {
      raise(PyExc_MemoryError, error);
    } catch (const UsageError& error) {
      raise(PyExc_ValueError, error);
    } catch (const InputError& error) {
      raise(PyExc_ValueError, error);
    } catch (const Error& error) {
      raise(PyExc_RuntimeError, error);
    }
  });
}

void ScopedGilRelease::check_signals() {
  if (!release_ || std::this_thread::get_id() != calling_thread_) return;
  const Clock::time_point now = Clock::now();
  if (last_check_ == Clock::time_point()) last_check_ = now;
  if (now - last_check_ < kCheckInterval) return;
  last_check_ = now;
  const py::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace nnsim::python
