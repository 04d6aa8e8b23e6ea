#include "common/training/validation_set.h"

#include <algorithm>

#include "common/base/error.h"

namespace nnsim {

void add_scores(Backend& backend, const Model& model, RowsView rows, const RaggedArray& targets,
                int64_t first_target, std::span<const float> shifts, Calibrator& calibrator) {
  Workspace workspace(backend);
  model.for_each_batch(workspace, rows, kScoreBins, [&](int64_t first_row) {
    model.head->add_scores(workspace, targets, first_target + first_row, shifts, calibrator);
  });
}

double get_label_frequency(const RaggedArray& targets, int64_t row_count, int32_t label) {
  const int64_t count =
      std::ranges::count(std::span(targets.values).first(targets.starts[row_count]), label);
  return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(row_count, 1));
}

ValidationSet::ValidationSet(Backend& backend, ThreadPool& pool, Model& model,
                             DocumentSource& source, bool exact_labels) {
  LabelTable known_labels;
  for (const std::string& label : model.labels) known_labels.get_or_add(label);
  if (!exact_labels) known_labels.accept_other_spellings();
  LabelTable label_table(&known_labels);
  model.encoder->prepare(backend);
  const std::unique_ptr<EncoderSession> session = model.encoder->create_session(backend, pool);
  bool has_known_label = false;
  for (Documents documents;
       source.read_batch(backend.get_device_info().text_batch_bytes, documents);) {
    Rows& rows = chunks_.emplace_back(backend.get_device_memory());
    model.encoder->validate_input(documents);
    session->encode(documents, rows);
    int64_t row = targets_.size();
    label_table.encode_labels(documents, targets_);
    for (const RowSpan span : rows.spans.download()) {
      const int32_t label = targets_[row++].front();
      hash_ = combine_hashes(combine_hashes(hash_, span.size), label);
      has_known_label |= label < model.get_label_count();
    }
  }
  if (!has_known_label) {
    throw InputError({source.get_name()}, "no document has a label of the training corpus",
                     "Give --valid documents with the same labels, or leave it out.");
  }
}

void ValidationSet::add_scores(Backend& backend, const Model& model, std::span<const float> shifts,
                               Calibrator& calibrator) {
  for (int64_t first_row = 0; Rows& rows : chunks_) {
    rows.move_to(backend.get_device_memory());
    nnsim::add_scores(backend, model, rows.view(), targets_, first_row, shifts, calibrator);
    first_row += rows.spans.size();
  }
}

}  // namespace nnsim
