// Defines the extension module nnsim._core, which python/nnsim/ wraps. _core.pyi has its types.
#include "jobs/version.h"
#include "python/calls.h"
#include "python/documents.h"
#include "python/lexicon.h"
#include "python/model.h"

PYBIND11_MODULE(_core, module) {
  using namespace nnsim::python;
  module.attr("version") = nnsim::kVersion;
  register_exception_translator();
  bind_documents(module);
  bind_model(module);
  bind_lexicon(module);
}
