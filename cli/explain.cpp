#include "jobs/explain/explain.h"

#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"

namespace nnsim::cli {
namespace {

std::string_view get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool supports_colour() {
  return isatty(STDOUT_FILENO) != 0 && get_environment_variable("NO_COLOR").empty() &&
         get_environment_variable("TERM") != "dumb";
}

}  // namespace

void run_explain_command(CommandLine& line) {
  ExplainJob job;
  bool json = false;
  add_explain_options(line, job.max_attributions);
  line.add_flag("json", json, "print one JSON object per document, with byte offsets");
  line.add_string("output,o", "OUT", job.output, "output file (default: standard output)");
  line.add_string("id-column", "NAME", job.read_options.id_column,
                  "column or field that identifies each document");
  add_job_options(line, job);
  job.model = line.parse_job_arguments(job);
  if (job.output == "-" && supports_colour()) job.format = ExplanationFormat::kColoured;
  if (json) job.format = ExplanationFormat::kJsonLines;

  const JobReport report = run_with_progress(job, run_explain, job.output == "-");
  log_read_diagnostics(report.read_report);
  log_job_summary("explained " + format_valid_documents(report.read_report), report);
}

}  // namespace nnsim::cli
