#pragma once

#include "jobs/explain/output.h"
#include "jobs/job.h"

namespace nnsim {

// The host holds the attributions of a whole chunk, which are many times the size of its text.
constexpr int64_t kMaxExplainChunkBytes = 256 << 10;

struct ExplainJob : Job {
  std::string model;
  std::string output = "-";
  ExplanationFormat format = ExplanationFormat::kPlain;
  int max_attributions = 5;  // on each side
};

JobReport run_explain(const ExplainJob& job);

}  // namespace nnsim
