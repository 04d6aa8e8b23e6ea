// Collects the documents whose top label is wrong, for the verify report.
#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/evaluation/confusion_counter.h"
#include "common/inference/explainer.h"
#include "data/record_batch.h"

namespace nnsim {

struct Mistake {
  Location location;
  std::string text;
  std::string fields;
  std::vector<int32_t> targets;
  Prediction best;
  Attributions attributions;
};

// Its memory does not grow with the number of documents.
class Mistakes {
 public:
  // `labels` are the documents' targets. Batches are added in input order.
  void add(const RecordBatch& batch, const RaggedArray& labels, std::span<const Prediction> best);
  // Computes the attributions of the retained mistakes.
  void explain(Predictor& predictor);

  // Of equally confident mistakes, the earliest comes first.
  const std::vector<Mistake>& get_most_confident() const { return most_confident_; }
  const ConfusionCounter& get_confusions() const { return confusions_; }

 private:
  ConfusionCounter confusions_;
  std::vector<Mistake> most_confident_;
};

}  // namespace nnsim
