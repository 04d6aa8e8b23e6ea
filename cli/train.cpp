#include "jobs/train/train.h"

#include <fmt/format.h>

#include <set>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"
#include "data/strings.h"
#include "jobs/train/profile.h"

namespace nnsim::cli {
namespace {

void print_profile(const Profile& profile) {
  TableRows rows = {{"layer", "pass", "ms", "% of time", "GFLOP/s", "GB/s"}};
  for (const ProfileRow& row : get_profile_rows(profile)) {
    rows.push_back({fmt::format("{} {}", row.line.layer, row.line.name), std::string(row.line.pass),
                    fmt::format("{:.1f}", 1e3 * row.line.seconds),
                    fmt::format("{:.1f}%", 100 * row.time_fraction),
                    fmt::format("{:.1f}", row.flops_per_second / 1e9),
                    fmt::format("{:.1f}", row.bytes_per_second / 1e9)});
  }
  print_table(rows, true);
}

// Files with the same columns get one line.
void log_columns(const ReadReport& report) {
  std::set<std::string> logged;
  for (const FileSchema& file : report.file_schemas) {
    const std::string columns = describe_columns(file);
    if (!columns.empty() && logged.insert(columns).second)
      log_info(fmt::format("{}: {}", make_printable(file.name), columns));
  }
}

std::string format_expected_accuracy(const TrainJob& job, const TrainReport& report) {
  const Validation& validation = report.validation;
  if (!job.initial_model_path.empty() && (validation.is_inherited || !validation.is_measured()))
    return "accuracy was not measured again; add --valid FILE to measure it";
  if (!validation.is_measured())
    return "too few distinct documents to measure the accuracy; add more, or --valid FILE";
  return fmt::format(
      "expect {} accuracy on new documents, measured on {}{}", format_validation(validation),
      format_count(validation.get_document_count(),
                   job.valid.empty() ? "held-out document" : "document"),
      job.valid.empty() ? "" : fmt::format(" of --valid, after epoch {}", report.best_epoch));
}

}  // namespace

void run_train_command(CommandLine& line) {
  TrainJob job;
  add_train_job_options(line, job);
  job.inputs = line.parse_arguments(1, CommandLine::kUnlimited);

  const TrainReport report = [&] {
    ProgressBar bar;
    TrainJob monitored_job = job;
    monitored_job.progress = bar.make_callback();
    monitored_job.on_epoch_end = [&bar](const EpochScore& score) {
      bar.erase();
      log_info(fmt::format("epoch {} of {}: loss {:.4f}, accuracy {:.2f}% on --valid", score.epoch,
                           score.epoch_count, score.loss, 100 * score.validation.get_accuracy()));
    };
    monitored_job.on_warning = [&bar](const std::string& message) {
      bar.erase();
      log_info(message);
    };
    return run_train(monitored_job);
  }();
  log_columns(report.read_report);
  log_read_diagnostics(report.read_report);
  log_read_diagnostics(report.valid_read);
  log_diagnostics(report.diagnostics);
  if (job.resume) {
    log_info(report.resumed_steps > 0
                 ? "resumed after " + format_count(report.resumed_steps, "step")
                 : "found no checkpoint, so training started from the beginning");
  }
  log_job_summary(
      fmt::format("learned {} and {} from {} over {}", format_count(report.label_count, "label"),
                  format_count(report.feature_count, "feature"),
                  format_documents_read(report.read_report),
                  format_count(report.epoch_count, "epoch")),
      report);
  log_info(fmt::format("wrote {} ({})", report.output, format_size(report.size_bytes)));
  log_info(format_expected_accuracy(job, report));
  if (job.profile) {
    print_profile(report.profile);
    log_info("wrote " + report.profile_path);
  }
}

}  // namespace nnsim::cli
