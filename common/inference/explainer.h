#pragma once

#include "common/inference/predictor.h"

namespace nnsim {

struct Explanation {
  Prediction best;
  Attributions attributions;
};

// Attributes each document's best label to its words, as gradient times input. The explained
// quantity is the label's score or, if labels are exclusive, its margin over the next best labels.
class Explainer {
 public:
  // The predictor's ranking mode should be exact.
  explicit Explainer(Predictor& predictor);

  // Returns an explanation for each document, with at most max_count attributions on each side.
  std::vector<Explanation> explain(const Documents& documents, int max_count);

 private:
  void create_attributors();
  void compute_attributions(RowsView rows, std::span<Explanation> explanations);

  Predictor& predictor_;
  const Model* attributed_model_ = nullptr;
  std::vector<std::unique_ptr<TokenAttributor>> attributors_;  // one for each worker
  Array<float> grad_scores_;
  Array<float> losses_;
  Array<float> attributions_;
};

}  // namespace nnsim
