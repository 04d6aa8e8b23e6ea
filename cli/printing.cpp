#include "cli/printing.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "common/base/portable.h"
#include "data/strings.h"

namespace nnsim::cli {

void print_json(const Json& value) { fmt::print("{}\n", dump_json(value)); }

void print_table(const TableRows& rows, bool is_numeric) {
  constexpr size_t kMaxColumnWidth = 48;
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row[i].size(), kMaxColumnWidth));
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = make_printable(row[i]);
      line += i > 0 && is_numeric ? fmt::format("{:>{}}  ", cell, widths[i])
                                  : fmt::format("{:<{}}  ", cell, widths[i]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::vector<size_t> select_listed_labels(size_t label_count,
                                         const std::vector<int64_t>& frequencies) {
  constexpr size_t kMaxCompleteList = 2000;
  constexpr size_t kTruncatedList = 50;
  std::vector<size_t> labels(label_count);
  std::ranges::iota(labels, 0);
  if (frequencies.size() <= kMaxCompleteList) return labels;
  std::ranges::stable_sort(labels, std::greater(), [&](size_t i) { return frequencies[i]; });
  labels.resize(kTruncatedList);
  log_info(fmt::format("listing the {} most frequent of {} labels; --json lists all",
                       kTruncatedList, label_count));
  return labels;
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw_errno("standard output", "write", "Free some disk space.");
}

void log_info(const std::string& text) { std::fputs(("nnsim: " + text + "\n").c_str(), stderr); }

void log_diagnostics(std::span<const Diagnostic> diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) log_info(format_diagnostic(diagnostic));
}

void log_read_diagnostics(const ReadReport& report) {
  log_diagnostics(get_read_diagnostics(report));
}

void log_job_summary(const std::string& summary, const JobReport& report,
                     const std::string& suffix) {
  std::string text =
      fmt::format("{} in {:.2f} s on {}{}", summary, report.seconds, report.device, suffix);
  if (report.escaped_cell_count > 0) {
    text += fmt::format(
        "; put an apostrophe before {} that a spreadsheet would run as a formula "
        "(--no-formula-escape copies them exactly)",
        format_count(report.escaped_cell_count, "cell"));
  }
  log_info(text);
}

std::string format_validation(const Validation& validation) {
  const auto [lower, upper] = validation.get_interval();
  return fmt::format("{:.1f}% (95% interval: {:.1f}% to {:.1f}%{})",
                     100 * validation.get_accuracy(), 100 * lower, 100 * upper,
                     validation.baseline
                         ? fmt::format("; most frequent label: {:.1f}%", 100 * *validation.baseline)
                         : "");
}

std::string format_size(int64_t size_bytes) {
  if (size_bytes < 100000) return fmt::format("{} kB", ceil_div(size_bytes, 1000));
  return fmt::format("{:.1f} MB", static_cast<double>(size_bytes) / 1e6);
}

std::string format_valid_documents(const ReadReport& report) {
  return format_count(report.document_count - report.bad.count, "document");
}

std::string format_documents_read(const ReadReport& report) {
  const int64_t skipped_count = report.blank.count + report.unlabelled.count + report.bad.count +
                                report.deleted_messages.count + report.unfiled_messages;
  if (skipped_count == 0) return format_count(report.document_count, "document");
  return fmt::format("{} ({} records read, {} skipped)",
                     format_count(report.document_count, "document"),
                     report.document_count + skipped_count, skipped_count);
}

}  // namespace nnsim::cli
