#include "python/model.h"

#include "common/inference/load_model.h"
#include "common/model/model_file.h"
#include "jobs/character_offsets.h"
#include "jobs/explain/explain.h"
#include "jobs/info.h"
#include "jobs/json_output.h"
#include "jobs/loaded_model.h"
#include "jobs/match/loaded_lexicon.h"
#include "jobs/train/train.h"
#include "python/calls.h"
#include "python/documents.h"

namespace nnsim::python {
namespace {

struct PythonModel {
  explicit PythonModel(std::unique_ptr<LoadedModel> model)
      : loaded(std::move(model)), labels(loaded->get_model().labels.size()) {
    for (size_t i = 0; i < labels.size(); ++i)
      labels[i] = decode_utf8(loaded->get_model().labels[i]);
  }

  template <class Consume>
  void predict(const PythonDocuments& documents, const PredictionOptions& options,
               const Consume& consume) const {
    ScopedGilRelease gil_release(documents.get_size_bytes());
    loaded->predict(documents, options, gil_release.make_progress_callback(), consume);
  }

  py::handle get_label(int32_t index) const { return PyTuple_GET_ITEM(labels.ptr(), index); }

  std::unique_ptr<LoadedModel> loaded;
  py::tuple labels;               // that all results share
  SourcePermissions permissions;  // of the files that the model derives from
};

PythonModel open_model(const std::function<Model()>& load, bool is_mapped,
                       DeviceOptions device_options) {
  return PythonModel([&] {
    const ScopedGilRelease gil_release;
    return std::make_unique<LoadedModel>(load(), is_mapped, device_options);
  }());
}

DeviceOptions parse_device_options(const Keywords& keywords) {
  DeviceOptions device_options;
  parse_keywords(keywords, [&](OptionTable& table) { add_device_options(table, device_options); });
  return device_options;
}

PythonModel load_path(const std::string& path, bool mapped, const Keywords& keywords) {
  PythonModel model =
      open_model([&] { return load_model(path); }, mapped, parse_device_options(keywords));
  model.permissions.add(path);
  return model;
}

PythonModel load_bytes(const py::bytes& content, const Keywords& keywords) {
  const std::string_view bytes = content;
  return open_model(
      [&] { return load_model(FileBytes::copy("the model", std::as_bytes(std::span(bytes)))); },
      true, parse_device_options(keywords));
}

PythonModel train_model(const PythonDocuments* documents, const PythonDocuments* valid,
                        const PythonModel* initial_model, const LoadedLexicon* lexicon,
                        const Paths& paths, const Keywords& keywords) {
  TrainJob job;
  job.inputs = paths;
  parse_keywords(keywords, [&](OptionTable& table) { add_train_job_options(table, job); });
  job.documents = documents;
  job.validation_documents = valid;
  if (job.output.empty() && job.resume)
    throw py::value_error("resume needs output, beside which the checkpoint is stored");
  if (initial_model != nullptr) {
    job.options.initial_model = initial_model->loaded->get_host_model().get_model();
    job.permissions = initial_model->permissions;
  }
  Model model;
  job.on_trained = [&](Model trained) { model = std::move(trained); };
  const TrainReport report = [&] {
    ScopedGilRelease gil_release;
    job.progress = gil_release.make_progress_callback();
    if (lexicon != nullptr) {
      // Training matches under the default rules, whatever the lexicon's own are.
      job.options.tag_table = std::make_shared<PatternTable>(
          build_pattern_table(Array<char>(get_host_memory(), lexicon->get_table().lines.download()),
                              {}, "the lexicon"));
    }
    return run_train(job);
  }();
  emit_warnings(get_read_diagnostics(report.read_report));
  emit_warnings(get_read_diagnostics(report.valid_read));
  emit_warnings(report.diagnostics);
  PythonModel trained = open_model([&] { return std::move(model); }, false, job.device_options);
  trained.permissions = report.permissions;
  return trained;
}

PredictionOptions parse_prediction_options(const Keywords& keywords) {
  PredictionOptions options;
  parse_keywords(keywords, [&](OptionTable& table) { add_prediction_options(table, options); });
  options.validate_options();
  return options;
}

py::list predict_labels(const PythonModel& model, const PythonDocuments& documents,
                        const PredictionOptions& options) {
  std::vector<int32_t> best(documents.size(), -1);
  model.predict(documents, options, [&](int64_t document, std::span<const Prediction> ranked) {
    if (!ranked.empty()) best[document] = ranked[0].label;
  });
  py::list labels(best.size());
  for (size_t i = 0; i < best.size(); ++i)
    PyList_SET_ITEM(labels.ptr(), i,
                    Py_NewRef(best[i] < 0 ? Py_None : model.get_label(best[i]).ptr()));
  return labels;
}

py::list predict_pairs(const PythonModel& model, const PythonDocuments& documents,
                       const PredictionOptions& options) {
  std::vector<Prediction> predictions;
  std::vector<int32_t> counts(documents.size());
  model.predict(documents, options, [&](int64_t document, std::span<const Prediction> ranked) {
    predictions.append_range(ranked);
    counts[document] = static_cast<int32_t>(ranked.size());
  });
  const ScopedGcPause gc_pause;
  py::list results(counts.size());
  const Prediction* next = predictions.data();
  for (int64_t i = 0; i < documents.size(); ++i) {
    py::object pairs =
        documents.is_missing(i) ? py::none() : steal_reference(PyList_New(counts[i]));
    for (int32_t index = 0; index < counts[i]; ++index, ++next) {
      const py::object probability = steal_reference(PyFloat_FromDouble(next->probability));
      py::object pair =
          steal_reference(PyTuple_Pack(2, model.get_label(next->label).ptr(), probability.ptr()));
      PyList_SET_ITEM(pairs.ptr(), index, pair.release().ptr());
    }
    PyList_SET_ITEM(results.ptr(), i, pairs.release().ptr());
  }
  return results;
}

// Avoids creating a Python Documents object for a call with one string.
py::object predict_single(const PythonModel& model, const py::object& text,
                          const PredictionOptions& options, bool as_pairs) {
  return (as_pairs ? predict_pairs : predict_labels)(model, wrap_strings(py::make_tuple(text)),
                                                     options)[0];
}

// The arrays have a row for each document. Elements that get no label are unchanged.
void fill_top(const PythonModel& model, const PythonDocuments& documents,
              const PredictionOptions& options, const py::buffer& labels,
              const py::buffer& probabilities) {
  const py::buffer_info label_buffer = labels.request(true);
  const std::span<int32_t> label_ids = as_span<int32_t>(label_buffer);
  const std::span<float> values = as_span<float>(probabilities.request(true));
  model.predict(documents, options, [&](int64_t document, std::span<const Prediction> ranked) {
    for (int64_t index = document * label_buffer.shape[1]; const Prediction& prediction : ranked) {
      label_ids[index] = prediction.label;
      values[index++] = prediction.probability;
    }
  });
}

void fill_probabilities(const PythonModel& model, const PythonDocuments& documents,
                        const py::buffer& probabilities) {
  const std::span<float> values = as_span<float>(probabilities.request(true));
  const int label_count = static_cast<int>(model.labels.size());
  model.predict(documents, {{.k = label_count}},
                [&](int64_t document, std::span<const Prediction> ranked) {
                  for (const Prediction& prediction : ranked)
                    values[document * label_count + prediction.label] = prediction.probability;
                });
}

// The lines of `explain --json`, for the documents that are not missing, with offsets in
// characters.
py::bytes explain_json(const PythonModel& model, const PythonDocuments& documents,
                       const Keywords& keywords) {
  ExplainJob job;
  parse_keywords(keywords,
                 [&](OptionTable& table) { add_explain_options(table, job.max_attributions); });
  const ExplanationWriter writer(ExplanationFormat::kJsonLines, model.loaded->get_model().labels);
  ResultText lines;
  const auto write = [&](int64_t document, Explanation& explanation) {
    const std::string_view text = documents.contents[document];
    CharacterOffsets offsets;
    for (std::vector<TokenAttribution>* group :
         {&explanation.attributions.supporting, &explanation.attributions.opposing}) {
      for (TokenAttribution& attribution : *group) {
        for (ByteRange& range : attribution.ranges)
          range = attribution.in_fields ? range : offsets.convert(range, text);
      }
    }
    writer.append({}, {}, text, document, explanation, lines);
  };
  {
    ScopedGilRelease gil_release;
    model.loaded->explain(documents, job.max_attributions, gil_release.make_progress_callback(),
                          write);
  }
  return lines.text;
}

py::bytes verify_json(const PythonModel& model, const PythonDocuments* documents,
                      const Paths& paths, const Keywords& keywords) {
  VerifyJob job;
  job.inputs = paths;
  parse_keywords(keywords, [&](OptionTable& table) {
    add_verify_options(table, job);
    add_input_options(table, job.read_options);
  });
  const VerifyReport report = [&] {
    ScopedGilRelease gil_release;
    job.progress = gil_release.make_progress_callback();
    return model.loaded->verify(job, documents);
  }();
  emit_warnings(get_read_diagnostics(report.read_report));
  emit_warnings(get_unseen_label_diagnostics(report.scores));
  return dump_json(to_json_object(report.scores));
}

py::bytes info_json(const PythonModel& model, const Keywords& keywords) {
  int words = kDefaultWordsPerLabel;
  parse_keywords(keywords, [&](OptionTable& table) { add_info_options(table, words); });
  return [&] {
    const ScopedGilRelease gil_release;
    return dump_json(to_json_object(describe_model(model.loaded->get_host_model(), words)));
  }();
}

py::bytes serialise_model(const PythonModel& model) {
  std::string content;
  write_model(model.loaded->get_model(), [&](std::span<const std::byte> bytes) {
    content.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return content;
}

}  // namespace

void bind_model(py::module_& module) {
  py::class_<PredictionOptions>(module, "PredictionOptions")
      .def(py::init(&parse_prediction_options));
  py::class_<PythonModel>(module, "Model")
      .def_readonly("labels", &PythonModel::labels)
      .def("get_schema",
           [](const PythonModel& model) {
             return schema_to_tuple(model.loaded->get_model().get_schema());
           })
      .def("predict_labels", predict_labels)
      .def("predict_pairs", predict_pairs)
      .def("predict_single", predict_single)
      .def("fill_top", fill_top)
      .def("fill_probabilities", fill_probabilities)
      .def("explain", explain_json)
      .def("verify", verify_json)
      .def("info", info_json)
      .def("serialise", serialise_model)
      .def("save", [](const PythonModel& model, const std::string& path) {
        const ScopedGilRelease gil_release;
        model.loaded->save(path, model.permissions);
      });
  module.def("load_path", load_path);
  module.def("load_bytes", load_bytes);
  module.def("train", train_model);
}

}  // namespace nnsim::python
