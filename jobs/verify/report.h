// The HTML page of `verify --report`.
#pragma once

#include "common/evaluation/evaluator.h"
#include "data/read_report.h"
#include "jobs/verify/mistakes.h"

namespace nnsim {

struct VerifyResults {
  std::string model_name;
  std::string corpus_name;
  bool multi_label;
  DecisionRule decision_rule;
  const LabelTable& labels;
  const Evaluation& scores;
  const Mistakes& mistakes;
  const ReadReport& read_report;
};

std::string render_verify_report(const VerifyResults& results);

}  // namespace nnsim
