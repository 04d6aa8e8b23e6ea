#pragma once

#include "data/results.h"
#include "jobs/inference_session.h"
#include "jobs/job.h"

namespace nnsim {

// Selects which of a document's labels are returned.
struct PredictionOptions {
  void validate_options() const;
  // Converts `precision` to a threshold, and returns the validation result at that threshold.
  const OperatingPoint& apply_precision(const std::string& model_name,
                                        const Validation& validation);

  ResultOptions results;
  std::optional<double> precision;
};

struct SimulateJob : Job, PredictionOptions {
  std::string model;
  std::string output = "-";  // a directory gets an output for each input
  bool overwrite = false;    // lets a directory have the results of another model or input
  RankingMode ranking_mode = RankingMode::kAuto;
};

struct SimulateReport : JobReport {
  int64_t written = 0;         // the number of results, which --keep reduces
  int64_t reused_outputs = 0;  // outputs that an earlier run had finished
  double threshold = 0;
  double expected_coverage = 1;  // with `precision`, the fraction of documents that get a label
  bool inherited = false;        // true if that was measured on the model before --from
};

SimulateReport run_simulate(SimulateJob job);

// Receives the rankings of documents `begin` to `end` - 1 of a batch, which all have the same
// length.
using ConsumeRankings =
    std::function<void(int64_t begin, int64_t end, std::vector<Prediction> rankings)>;
// Ranks as many labels as `writer` needs, and passes them to `consume` in slices of bounded size.
void rank_labels(Predictor& predictor, const Documents& documents, const ResultWriter& writer,
                 const ConsumeRankings& consume, int64_t first_row = 0,
                 int64_t end_row = INT64_MAX);

}  // namespace nnsim
