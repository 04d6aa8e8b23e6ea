#include "python/lexicon.h"

#include <unordered_map>

#include "jobs/match/loaded_lexicon.h"
#include "jobs/match/match.h"
#include "python/calls.h"
#include "python/documents.h"

namespace nnsim::python {
namespace {

// Builds the lexicon from `texts` and their `tags` or, if those are null, reads it from `path`.
std::unique_ptr<LoadedLexicon> make_lexicon(const PythonDocuments* texts,
                                            const PythonDocuments* tags, const std::string& path,
                                            const Keywords& keywords) {
  MatchJob job;
  job.lexicon.path = path;
  parse_keywords(keywords, [&](OptionTable& table) {
    add_match_options(table, job);
    add_device_options(table, job.device_options);
  });
  // `auto` selects the CPU, since the texts that follow are unknown.
  if (job.device_options.device == DeviceChoice::kAuto)
    job.device_options.device = DeviceChoice::kCpu;
  std::vector<LexiconEntry> entries;
  for (int64_t i = 0; texts != nullptr && i < texts->size(); ++i)
    entries.push_back({texts->contents[i], tags != nullptr ? tags->contents.at(i) : ""});
  auto lexicon = [&] {
    const ScopedGilRelease gil_release;
    return std::make_unique<LoadedLexicon>(texts != nullptr
                                               ? build_table_from_entries(entries, job.options)
                                               : open_lexicon(job.lexicon, job.options).table,
                                           job.overlapping, job.device_options);
  }();
  if (texts == nullptr) emit_warnings(get_lexicon_diagnostics(lexicon->get_table()));
  return lexicon;
}

// Returns a list of matches for each document. `match_type` is the named tuple nnsim.Match.
py::list find_matches(LoadedLexicon& lexicon, const PythonDocuments& documents,
                      const py::type& match_type) {
  const std::vector<Match> matches = [&] {
    ScopedGilRelease gil_release(documents.get_size_bytes());
    return lexicon.match(documents, gil_release.make_progress_callback());
  }();
  auto* type = reinterpret_cast<PyTypeObject*>(match_type.ptr());
  const ScopedGcPause gc_pause;
  py::list results(documents.size());
  for (int64_t i = 0; i < documents.size(); ++i)
    results[i] = documents.is_missing(i) ? py::object(py::none()) : py::list();
  std::unordered_map<uint32_t, std::pair<py::object, py::object>> cached_strings;
  for (const Match& match : matches) {
    for (const uint32_t entry_index : lexicon.get_table().get_entries(match.pattern)) {
      auto& [text, tag] = cached_strings[entry_index];
      if (!text) {
        const LexiconEntry entry = lexicon.get_table().get_entry(entry_index);
        text = decode_utf8(entry.text);
        tag = entry.tag.empty() ? py::none() : decode_utf8(entry.tag);
      }
      py::object fields[] = {py::int_(match.source_range.begin), py::int_(match.source_range.end),
                             text, tag};
      const py::object tuple = steal_reference(type->tp_alloc(type, std::ssize(fields)));
      for (size_t i = 0; i < std::size(fields); ++i)
        PyTuple_SET_ITEM(tuple.ptr(), i, fields[i].release().ptr());
      py::reinterpret_borrow<py::list>(PyList_GET_ITEM(results.ptr(), match.document))
          .append(tuple);
    }
  }
  return results;
}

}  // namespace

void bind_lexicon(py::module_& module) {
  py::class_<LoadedLexicon>(module, "Lexicon")
      .def(py::init(&make_lexicon))
      .def("match", find_matches)
      .def("__len__",
           [](const LoadedLexicon& lexicon) { return lexicon.get_table().entries.size(); })
      .def("lines", [](const LoadedLexicon& lexicon) {
        return py::bytes(lexicon.get_table().lines.data(), lexicon.get_table().lines.size());
      });
}

}  // namespace nnsim::python
