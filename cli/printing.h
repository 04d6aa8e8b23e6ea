#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/diagnostics.h"
#include "jobs/job.h"
#include "jobs/json_output.h"

namespace nnsim::cli {

using TableRows = std::vector<std::vector<std::string>>;

void print_json(const Json& value);
// With `is_numeric`, every column but the first is right-aligned.
void print_table(const TableRows& rows, bool is_numeric);
// Returns the indices of the labels that a table lists: all of them, or of thousands only the most
// frequent. `frequencies` may be empty, which lists all.
std::vector<size_t> select_listed_labels(size_t label_count,
                                         const std::vector<int64_t>& frequencies);
// Throws if any write to standard output has failed.
void flush_standard_output();
// The log functions write to standard error.
void log_info(const std::string& text);
void log_diagnostics(std::span<const Diagnostic> diagnostics);
void log_read_diagnostics(const ReadReport& report);
// Logs "SUMMARY in 1.23 s on DEVICE", followed by `suffix`.
void log_job_summary(const std::string& summary, const JobReport& report,
                     const std::string& suffix = "");
// Returns a string such as "91.7% (95% interval: 89.8% to 93.3%; most frequent
// label: 12.0%)".
std::string format_validation(const Validation& validation);
std::string format_size(int64_t size_bytes);
// For an unlabelled input: the number of documents, excluding bad records.
std::string format_valid_documents(const ReadReport& report);
// For a labelled corpus: the number of documents and, if records were skipped, of those.
std::string format_documents_read(const ReadReport& report);

}  // namespace nnsim::cli
