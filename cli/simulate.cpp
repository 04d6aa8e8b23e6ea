#include "jobs/simulate.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"

namespace nnsim::cli {

void run_simulate_command(CommandLine& line) {
  SimulateJob job;
  ResultOptions& results = job.results;
  std::optional<ResultFormat> format;
  line.add_string("output,o", "OUT", job.output,
                  "output file, or DIRECTORY/ for one file per input (default: standard output)");
  add_prediction_options(line, job);
  line.add_choice<RankingMode>(
      "top-k", kRankingModeNames, job.ranking_mode,
      "ranking method for many labels: exact, shortlist, or auto (default), which "
      "uses the shortlist if it recalls 99% of the top 5");
  line.add_choice<ResultFormat>(
      "format", kResultFormatNames, format,
      "tsv, jsonl, csv or fasttext (default: tsv, unless -o ends in .csv or .jsonl)");
  line.add_string("id-column", "NAME", job.read_options.id_column,
                  "column or field that identifies each document");
  line.add_flag("annotate", results.annotate, "write each input record with its prediction added");
  line.add_string(
      "keep", "LABEL", results.keep,
      "write only the records that are predicted as LABEL, or reach --threshold for it");
  bool copies_formulas = false;
  add_formula_option(line, copies_formulas);
  line.add_flag("overwrite", job.overwrite,
                "let DIRECTORY/ hold the results of another model or input, and replace them");
  add_job_options(line, job);
  job.model = line.parse_job_arguments(job);
  if (format && results.writes_records()) {
    throw UsageError("--annotate and --keep write records in the input's own format",
                     "Omit --format.");
  }
  job.validate_options();
  results.escapes_formulas = !copies_formulas;
  results.format = format.value_or(infer_result_format(job.output));

  const SimulateReport report = run_with_progress(job, run_simulate, job.output == "-");
  log_read_diagnostics(report.read_report);
  if (job.precision) {
    log_info(
        fmt::format("--precision {} is -k 1 --threshold {:.6f}, which covered {:.0f}% of the "
                    "validation documents{}",
                    *job.precision, report.threshold, 100 * report.expected_coverage,
                    report.inherited ? " before --from" : ""));
  }
  std::string suffix = results.keep ? fmt::format("; kept {}", report.written) : "";
  if (report.reused_outputs > 0)
    suffix += "; reused " + format_count(report.reused_outputs, "finished output");
  log_job_summary("classified " + format_valid_documents(report.read_report), report, suffix);
}

}  // namespace nnsim::cli
