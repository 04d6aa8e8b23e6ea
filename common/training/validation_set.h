#pragma once

#include <deque>

#include "common/model/model.h"

namespace nnsim {

// Passes the scores of each row, plus any shifts, to the calibrator. Row 0 has
// targets[first_target].
void add_scores(Backend& backend, const Model& model, RowsView rows, const RaggedArray& targets,
                int64_t first_target, std::span<const float> shifts, Calibrator& calibrator);

// Returns the fraction of the first row_count rows that have the label.
double get_label_frequency(const RaggedArray& targets, int64_t row_count, int32_t label);

// The documents of --valid, encoded for a model in training.
class ValidationSet {
 public:
  ValidationSet(Backend& backend, ThreadPool& pool, Model& model, DocumentSource& source,
                bool exact_labels);

  uint64_t get_hash() const { return hash_; }
  double get_label_frequency(int32_t label) const {
    return nnsim::get_label_frequency(targets_, targets_.size(), label);
  }
  // First moves the rows to the backend's device.
  void add_scores(Backend& backend, const Model& model, std::span<const float> shifts,
                  Calibrator& calibrator);

 private:
  std::deque<Rows> chunks_;
  RaggedArray targets_;
  uint64_t hash_ = 0;
};

}  // namespace nnsim
