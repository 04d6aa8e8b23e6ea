#include "jobs/diagnostics.h"

#include <fmt/format.h>

#include "common/base/label_spelling.h"
#include "common/base/labels.h"
#include "common/text/normalise.h"
#include "data/formats/columns.h"
#include "data/parse_error.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr int64_t kMinClassSize = 5;

// Returns the label without case, spaces and the punctuation that separates words. Symbols, as in
// C++ or <=50K, and a number's sign and decimal point distinguish labels and are retained.
std::string get_similarity_key(const std::string& name) {
  std::string label_key = get_label_key(name);
  if (label_key.size() == 1 || label_key.find_first_not_of("+-.0123456789") == std::string::npos)
    return label_key;
  std::string key;
  append_normalised(name, key);
  std::erase_if(key,
                [](char byte) { return std::string_view(" _-.,:;/'\"()[]!?").contains(byte); });
  return key.empty() ? name : key;
}

void add_folder_diagnostics(const ReadReport& report, std::vector<Diagnostic>& diagnostics) {
  for (const std::string& name : report.unmatched_folders)
    diagnostics.push_back(
        {"unknown_folder", 1, "no mail folder or class directory is named " + quote_excerpt(name)});
  if (report.backlog_messages > 0) {
    diagnostics.push_back({"backlog", report.backlog_messages,
                           format_count(report.backlog_messages, "message") +
                               " in the inbox skipped as not yet filed"});
  }
  if (report.unlearned_folders.empty()) return;
  std::vector<std::string> names;
  names.reserve(report.unlearned_folders.size());
  for (const auto& [name, messages] : report.unlearned_folders)
    names.push_back(fmt::format("{} ({})", quote_excerpt(name), messages));
  diagnostics.push_back(
      {"unlearned_folders", report.unfiled_messages,
       fmt::format("{} skipped, in folders that are excluded unless --folder names them: {}",
                   format_count(report.unfiled_messages, "message"), fmt::join(names, ", "))});
}

}  // namespace

void LabelDiagnosticBuilder::add(const std::function<std::string()>& format_example,
                                 const Location& location) {
  if (count_ < Occurrences::kMaxLocations) {
    examples_ += (count_ > 0 ? ", " : "") + format_example();
    if (!location.path.empty()) locations_.push_back(location);
  } else if (count_ == Occurrences::kMaxLocations) {
    examples_ += ", ...";
  }
  ++count_;
}

void LabelDiagnosticBuilder::append_diagnostic(const char* kind, const std::string& description,
                                               std::vector<Diagnostic>& diagnostics) const {
  if (count_ == 0) return;
  diagnostics.push_back(
      {kind, count_,
       fmt::format("{} {}: {}", format_count(count_, "label"), description, examples_),
       locations_});
}

std::string format_diagnostic(const Diagnostic& diagnostic) {
  std::string suffix;
  const std::string* previous_path = nullptr;
  for (const Location& location : diagnostic.locations) {
    suffix += previous_path == nullptr ? " (" : ", ";
    if (previous_path == nullptr || *previous_path != location.path)
      suffix += make_printable(location.path) + (location.line > 0 ? ":" : "");
    if (location.line > 0) suffix += std::to_string(location.line);
    previous_path = &location.path;
  }
  if (previous_path != nullptr)
    suffix += diagnostic.count > Occurrences::kMaxLocations &&
                      std::ssize(diagnostic.locations) >= Occurrences::kMaxLocations
                  ? ", ...)"
                  : ")";
  return diagnostic.message + suffix;
}

std::string format_count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<Diagnostic> get_read_diagnostics(const ReadReport& report) {
  std::vector<Diagnostic> diagnostics;
  const auto add = [&](const char* kind, const Occurrences& occurrences, const char* noun,
                       const std::string& description) {
    if (occurrences.count > 0)
      diagnostics.push_back({kind, occurrences.count,
                             format_count(occurrences.count, noun) + description,
                             occurrences.locations});
  };
  const bool has_numbers = !report.file_schemas.empty() && report.file_schemas.front().schema;
  add("bad_records", report.bad, "bad record",
      " skipped; in the first, " + report.first_error.cause);
  add("unlabelled", report.unlabelled, "record", " with no label skipped");
  add_folder_diagnostics(report, diagnostics);
  add("deleted_messages", report.deleted_messages, "message", " marked as deleted skipped");
  add("folder_data", report.folder_data, "record", " of IMAP server metadata skipped");
  add("cut_messages", report.cut_messages, "message",
      fmt::format(" truncated to {} MiB", kMaxRecordBytes >> 20));
  add("joined_messages", report.joined_messages, "file",
      " read as one message, but possibly containing several; rename it to *.mbox to split it");
  add("empty_documents", report.empty_documents, "document",
      has_numbers ? " with a label and only zeros" : " with a label and no text");
  add("missing_values", report.missing_values, "missing value", " in numeric features");
  add("skipped_files", report.skipped_files, "file", " skipped by --folder or --skip-folder");
  add("empty_files", report.empty_files, "empty file", "");
  add("passed_over", report.ignored_files, "file", " ignored as not part of the data");
  Occurrences titles;
  for (const FileSchema& file_schema : report.file_schemas) {
    if (file_schema.title_rows == 0) continue;
    titles.add(file_schema.name, 0);
    titles.count += file_schema.title_rows - 1;
  }
  add("title_rows", titles, "row", " above the header skipped");
  add("repeated_headers", report.repeated_headers, "repeated header", " skipped");
  add("blank", report.blank, "blank line", " skipped");
  return diagnostics;
}

std::vector<Diagnostic> get_merged_label_diagnostics(
    std::span<const std::pair<std::string, std::string>> merged_labels) {
  LabelDiagnosticBuilder merged;
  for (const auto& [spelling, label] : merged_labels)
    merged.add([&] { return quote_excerpt(spelling) + " as " + quote_excerpt(label); });
  std::vector<Diagnostic> diagnostics;
  merged.append_diagnostic(
      "merged_labels", "read as another spelling (--exact-labels keeps them apart)", diagnostics);
  return diagnostics;
}

std::string describe_columns(const FileSchema& file) {
  const auto list = [](std::span<const std::string> names) {
    return join_names(std::vector<std::string_view>(std::from_range, names));
  };
  std::vector<std::string> parts;
  if (!file.text_columns.empty())
    parts.push_back("text in " +
                    make_printable(fmt::format("'{}'", fmt::join(file.text_columns, "' and '"))));
  if (file.schema && !file.schema->columns.empty())
    parts.push_back("numbers in " + list(file.schema->columns));
  if (!file.label_column.empty()) parts.push_back("label in " + quote_excerpt(file.label_column));
  if (!file.group_column.empty()) parts.push_back("groups in " + quote_excerpt(file.group_column));
  if (!file.unused_columns.empty()) parts.push_back("ignoring " + list(file.unused_columns));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<Diagnostic> get_label_diagnostics(std::span<const LabelCount> labels) {
  LabelDiagnosticBuilder similar;
  LabelDiagnosticBuilder small;
  LabelTable keys;
  std::vector<const LabelCount*> first_labels;  // indexed by key id
  for (const LabelCount& label : labels) {
    const size_t id = keys.get_or_add(get_similarity_key(label.name));
    if (id == first_labels.size()) {
      first_labels.push_back(&label);
    } else {
      const LabelCount& first = *first_labels[id];
      similar.add([&] { return quote_excerpt(first.name) + " and " + quote_excerpt(label.name); },
                  (label.document_count < first.document_count ? label : first).first_location);
    }
    if (label.document_count < kMinClassSize) {
      small.add(
          [&] { return fmt::format("{} ({})", quote_excerpt(label.name), label.document_count); },
          label.first_location);
    }
  }
  std::vector<Diagnostic> diagnostics;
  similar.append_diagnostic("similar_labels", "differing from another only in case or punctuation",
                            diagnostics);
  small.append_diagnostic("small_classes",
                          fmt::format("with fewer than {} training documents", kMinClassSize),
                          diagnostics);
  return diagnostics;
}

}  // namespace nnsim
