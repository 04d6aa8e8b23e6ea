#include "jobs/mail/sort.h"

#include <fmt/format.h>

#include <utility>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"
#include "data/imap/account.h"
#include "data/strings.h"
#include "jobs/mail/undo.h"

namespace nnsim::cli {
namespace {

void print_decision(const SortDecision& decision) {
  fmt::print("{}\t{}\t{:.6f}\t{}\t{}\n", kSortActionNames[std::to_underlying(decision.action)],
             make_printable(decision.label), decision.probability, make_printable(decision.id),
             make_printable(decision.subject));
}

std::string format_policy(const MovePolicy& policy) {
  if (!policy.expected) {
    return fmt::format(
        "the threshold is {:.6f} (see --threshold); the validation set cannot predict what "
        "fraction of the mail moves",
        policy.min_in_distribution_probability);
  }
  return fmt::format(
      "for mail similar to the training set, expect to move {:.0f}%, with a precision of {:.0f}% "
      "(--threshold {:.6f})",
      100 * policy.expected->coverage, 100 * policy.expected->precision,
      policy.min_in_distribution_probability);
}

void log_sort_summary(const SortJob& job, const SortReport& report) {
  // Indexed by SortAction.
  constexpr const char* kReasons[] = {
      "",
      "below the confidence threshold",
      "atypical of the predicted folder",
      "predicted as inbox mail",
      "that you moved back, or whose sender's mail you moved back",
      "marked as deleted",
      "whose label has no folder that sort can use or safely create",
      "that cannot be read",
      "renamed concurrently, or not a regular file",
      "only partly downloaded",
      "whose label is a system folder such as Trash",
      "whose label belongs to another account",
      "with a keyword that the folder cannot store"};
  static_assert(std::size(kReasons) == std::size(kSortActionNames));
  log_read_diagnostics(report.read_report);
  for (const std::string& label : report.new_folders)
    log_info(fmt::format("{} the folder {}", job.apply ? "created" : "would create",
                         quote_excerpt(label)));
  if (!report.move_warning.empty()) log_info(report.move_warning);
  std::vector<std::string> stay_reasons;
  for (size_t action = 1; action < report.action_counts.size(); ++action) {
    if (report.action_counts[action] > 0)
      stay_reasons.push_back(fmt::format("{} {}", report.action_counts[action], kReasons[action]));
  }
  if (!stay_reasons.empty())
    log_info(fmt::format("in the inbox: {}", fmt::join(stay_reasons, ", ")));
  if (!job.threshold) log_info(format_policy(report.policy));
  const std::string moved = fmt::format("{} of {}", report.action_counts[0],
                                        format_count(report.read_report.document_count, "message"));
  if (!job.apply) {
    log_info(fmt::format("would move {}; nothing is changed without --apply", moved));
  } else {
    log_job_summary((report.output.empty() ? "moved " : "filed ") + moved, report);
    if (!report.output.empty()) log_info("wrote " + report.output + "; the mbox is unchanged");
  }
}

void undo_moves(UndoJob job) {
  job.on_result = [](const std::string& from, const std::string& to) {
    fmt::print("{}\t{}\n", make_printable(from), make_printable(to));
  };
  const UndoReport report = run_undo(job);
  if (report.missing_count > 0) {
    log_info("skipped " + format_count(report.missing_count, "message") +
             " that you have moved or deleted since the sort");
  }
  log_info("restored " + format_count(report.restored_count, "message"));
  if (report.changed_count > 0) {
    throw InputError(
        {job.store},
        "another program concurrently renamed " + format_count(report.changed_count, "message"),
        "Run the command again.");
  }
}

}  // namespace

void run_sort_command(CommandLine& line) {
  SortJob job;
  bool is_undo = false;
  bool undoes_all = false;
  bool watches = false;
  std::optional<int64_t> max_runs;
  line.add_flag("apply", job.apply, "move the messages (default: only print the plan)");
  line.add_flag("watch", watches, "keep running, and sort mail as it arrives");
  add_move_threshold_option(line, job.threshold);
  line.add_string("inbox", "NAME", job.inbox, "mail folder to sort (default: INBOX)");
  line.add_string("output,o", "DIRECTORY", job.output,
                  "if MAILDIR is an mbox, the output directory (default: <mbox stem>.sorted)");
  line.add_flag("undo", is_undo, "restore the messages that the latest run moved; takes no model");
  line.add_number("runs", "N", int64_t{1}, INT64_MAX, max_runs,
                  "with --undo, undo the latest N runs");
  line.add_flag("all", undoes_all, "with --undo, undo every run");
  add_imap_options(line, job.read_options.imap);
  add_device_options(line, job.device_options);
  std::vector<std::string> operands = line.parse_arguments(1, CommandLine::kUnlimited);
  if (!is_undo && operands.size() == 1 && is_imap_url(operands[0]))
    operands.insert(operands.begin(), ImapAccount::parse(operands[0]).get_model_path());
  const bool has_sort_options =
      job.threshold || !job.output.empty() || job.inbox != kInbox || watches;
  const bool has_undo_options = max_runs || undoes_all;
  if (operands.size() != (is_undo ? 1 : 2) || (is_undo ? has_sort_options : has_undo_options) ||
      (max_runs && undoes_all)) {
    throw UsageError(
        is_undo ? "--undo takes a Maildir, at most one of --runs and --all, and no model or "
                  "sorting option"
                : "sort takes a model and a Maildir or mbox, and --runs or --all only with --undo",
        "Usage: nnsim sort MODEL MAILDIR [--apply], or nnsim sort --undo MAILDIR.");
  }
  if (is_undo)
    return undo_moves(
        {operands[0], job.read_options.imap, undoes_all ? INT64_MAX : max_runs.value_or(1)});

  job.model = operands[0];
  job.inputs = {operands[1]};
  job.on_result = print_decision;
  // The plan must precede its summary when both streams go to the same file.
  auto finish_pass = [&job, is_first = true](const SortReport& report) mutable {
    flush_standard_output();
    if (std::exchange(is_first, false) || (job.apply && report.action_counts[0] > 0))
      log_sort_summary(job, report);
  };
  if (watches) watch_inbox(job, finish_pass, [](const std::string& message) { log_info(message); });
  finish_pass(run_with_progress(job, run_sort, true));
}

}  // namespace nnsim::cli
