#include "jobs/verify/verify.h"

#include <fmt/format.h>

#include <ranges>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"

namespace nnsim::cli {
namespace {

void print_scores(const Evaluation& scores) {
  const auto format_metric = [](double value) { return fmt::format("{:.4f}", value); };
  TableRows labels = {{"label", "documents", "predicted", "precision", "recall", "F1"}};
  const std::vector<int64_t> supports(
      std::from_range, scores.per_label | std::views::transform(&LabelScore::support));
  for (const size_t index : select_listed_labels(supports.size(), supports)) {
    const LabelScore& label = scores.per_label[index];
    labels.push_back({label.label + (label.is_known ? "" : " (unseen)"),
                      std::to_string(label.support), std::to_string(label.predicted),
                      format_metric(label.precision), format_metric(label.recall),
                      format_metric(label.f1)});
  }
  print_table(labels, true);
  TableRows coverage = {{}, {"threshold", "documents", "coverage", "accuracy"}};
  for (const Coverage& row : scores.coverage) {
    coverage.push_back({fmt::format("{:.2f}", row.threshold), std::to_string(row.document_count),
                        format_metric(row.fraction),
                        row.document_count > 0 ? format_metric(row.accuracy) : "-"});
  }
  print_table(coverage, true);
  // The totals come last, so that a long label table does not scroll them off the screen.
  TableRows totals = {{}, {"documents", std::to_string(scores.document_count)}};
  const auto add_ranked = [&](const char* metric, std::span<const double> by_rank) {
    for (const int rank : kReportedRanks) {
      const std::string name = fmt::format("{}@{}", metric, rank);
      totals.push_back({name == "P@1" ? "accuracy (P@1)" : name, format_metric(by_rank[rank - 1])});
    }
  };
  add_ranked("P", scores.precision_at);
  add_ranked("R", scores.recall_at);
  add_ranked("nDCG", scores.ndcg_at);
  if (scores.propensity_scored_at) add_ranked("PSP", *scores.propensity_scored_at);
  totals.push_back({"micro F1", format_metric(scores.micro_f1)});
  totals.push_back({"macro F1", format_metric(scores.macro_f1)});
  totals.push_back({"calibration error", format_metric(scores.calibration_error)});
  print_table(totals, true);
}

}  // namespace

void run_verify_command(CommandLine& line) {
  VerifyJob job;
  bool json = false;
  add_json_option(line, json);
  line.add_string("report", "FILE.html", job.report_path,
                  "also write an HTML report with plots and the most confident mistakes");
  add_verify_options(line, job);
  add_job_options(line, job);
  job.model = line.parse_job_arguments(job);
  validate_report_path(job.report_path, json);

  const VerifyReport report = run_with_progress(job, run_verify);
  log_read_diagnostics(report.read_report);
  log_diagnostics(get_unseen_label_diagnostics(report.scores));
  log_job_summary("verified " + format_documents_read(report.read_report), report);
  if (json) {
    print_json(to_json_object(report.scores));
  } else if (job.report_path != "-") {
    print_scores(report.scores);
  }
}

}  // namespace nnsim::cli
