#pragma once

#include <optional>

#include "common/evaluation/evaluator.h"
#include "jobs/diagnostics.h"
#include "jobs/inference_session.h"
#include "jobs/job.h"

namespace nnsim {

struct VerifyJob : Job {
  std::string model;
  RankingMode ranking_mode = RankingMode::kExact;
  std::optional<double> threshold;         // in place of the default DecisionRule
  std::optional<std::string> report_path;  // the path of an HTML report

  DecisionRule get_decision_rule() const {
    return threshold ? DecisionRule{*threshold, false} : DecisionRule();
  }
};

struct VerifyReport : JobReport {
  Evaluation scores;
};

class Mistakes;

// The evaluation of a session's model on labelled sources.
class Verification {
 public:
  // Adds each misclassified document to `mistakes`, unless that is null.
  Verification(const VerifyJob& job, InferenceSession& session, SourceChain& sources,
               Mistakes* mistakes = nullptr);
  Verification(const Verification&) = delete;
  Verification& operator=(const Verification&) = delete;

  const Evaluation& get_scores() const { return scores_; }
  // The label ids of the mistakes: the model's labels, and then the others as they first occurred.
  const LabelTable& get_labels() const { return labels_; }

 private:
  LabelTable known_labels_;
  LabelTable labels_;
  Evaluation scores_;
};

VerifyReport run_verify(const VerifyJob& job);
std::vector<Diagnostic> get_unseen_label_diagnostics(const Evaluation& scores);

}  // namespace nnsim
