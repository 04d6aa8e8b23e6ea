#include "jobs/match/match.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"

namespace nnsim::cli {
namespace {

std::string format_entry_count(int64_t count) {
  return fmt::format("{} {}", count, count == 1 ? "entry" : "entries");
}

void compile_lexicon(MatchJob job, const std::string& path) {
  if (!job.inputs.empty() || job.output != "-") {
    throw UsageError("--compile takes a lexicon, and no input or -o",
                     "Compile the lexicon first, then pass the compiled file as LEXICON.");
  }
  job.output = path;
  const MatchReport report = run_compile(job);
  log_diagnostics(report.diagnostics);
  log_info(fmt::format("wrote {} ({}, {})", path, format_entry_count(report.entry_count),
                       format_size(report.size_bytes)));
}

}  // namespace

void run_match_command(CommandLine& line) {
  MatchJob job;
  std::string compiled_path;
  add_match_options(line, job);
  line.add_string("compile", "FILE", compiled_path,
                  "save the lexicon precompiled for these matching options");
  line.begin_group("Output (document, start, end, entry and tag of each match)");
  line.add_flag("count", job.count, "print only the number of results");
  line.add_flag("per-entry", job.per_entry, "print the match count of each entry");
  line.add_flag("documents", job.documents, "print the documents that have a match");
  line.add_flag("unknown", job.unknown_words, "print the words that are not in the lexicon");
  line.add_choice<MatchFormat>("format", kMatchFormatNames, job.format,
                               "tsv or jsonl (default: tsv, unless -o ends in .jsonl)");
  line.add_string("output,o", "OUT", job.output, "output file (default: standard output)");
  line.add_string("id-column", "NAME", job.read_options.id_column,
                  "column or field that identifies each document");
  bool copies_formulas = false;
  add_formula_option(line, copies_formulas);
  add_job_options(line, job);
  job.lexicon.path = line.parse_job_arguments(job, 0);
  job.escapes_formulas = !copies_formulas;
  if (!compiled_path.empty()) return compile_lexicon(job, compiled_path);
  if (job.inputs.empty()) {
    throw UsageError("an argument is missing",
                     "Usage: nnsim match [OPTIONS] LEXICON INPUT...; - is standard input.");
  }

  const MatchReport report = run_with_progress(job, run_match, job.output == "-");
  log_read_diagnostics(report.read_report);
  log_diagnostics(report.diagnostics);
  if (report.rebuilt) {
    log_info(
        "the compiled lexicon was rebuilt; to avoid that, compile it with the same "
        "--substrings and --case-sensitive");
  }
  log_job_summary(fmt::format("searched for {} in {}: {}", format_entry_count(report.entry_count),
                              format_valid_documents(report.read_report),
                              format_count(report.results, "result")),
                  report);
}

}  // namespace nnsim::cli
