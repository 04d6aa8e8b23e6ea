// Warnings about a corpus. `check` reports all of them; other jobs report those that they detect.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/read_report.h"

namespace nnsim {

struct Diagnostic {
  std::string kind;  // stable identifier in `check --json`
  int64_t count;
  std::string message;
  std::vector<Location> locations = {};  // of the first few occurrences
};

// Returns the message followed by its locations.
std::string format_diagnostic(const Diagnostic& diagnostic);

// Reports skipped records, skipped files and empty documents, the most severe first.
std::vector<Diagnostic> get_read_diagnostics(const ReadReport& report);

// Collects the labels that have the same problem into one Diagnostic.
class LabelDiagnosticBuilder {
 public:
  // Calls `format_example` only for the first few labels.
  void add(const std::function<std::string()>& format_example, const Location& location = {});
  // Appends nothing if no label was added.
  void append_diagnostic(const char* kind, const std::string& description,
                         std::vector<Diagnostic>& diagnostics) const;

 private:
  int64_t count_ = 0;
  std::string examples_;
  std::vector<Location> locations_;
};

struct LabelCount {
  std::string name;
  int64_t document_count = 0;
  Location first_location = {};  // empty if unknown
};

// Reports labels that differ only in case or punctuation, and labels with too few documents.
std::vector<Diagnostic> get_label_diagnostics(std::span<const LabelCount> labels);

// Reports each spelling that is trained as another.
std::vector<Diagnostic> get_merged_label_diagnostics(
    std::span<const std::pair<std::string, std::string>> merged_labels);

// Describes the role of each column, as in "text in 'body', label in 'team', ignoring 'date'".
std::string describe_columns(const FileSchema& file);

// Returns the count and its noun in the singular or plural, such as "1 line" or "2 lines".
std::string format_count(int64_t count, std::string_view noun);

}  // namespace nnsim
