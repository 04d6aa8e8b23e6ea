#include "jobs/check.h"

#include <fmt/format.h>

#include <utility>

#include "cli/commands.h"
#include "cli/printing.h"
#include "cli/progress_bar.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim::cli {
namespace {

constexpr size_t kMaxListedRows = 40;

std::string_view get_format_name(const FileSchema& file) {
  return kInputFormatNames[std::to_underlying(file.format)];
}

Json to_json(const CheckReport& report) {
  Json inputs = Json::array();
  for (const FileSchema& file : report.read_report.file_schemas) {
    Json& input = inputs.emplace_back(Json{{"path", file.name}, {"format", get_format_name(file)}});
    if (file.separator != 0) input["separator"] = std::string(1, file.separator);
    if (!file.text_columns.empty()) input["text_columns"] = file.text_columns;
    if (!file.label_column.empty()) input["label_column"] = file.label_column;
    if (!file.labels_file.empty()) input["labels_file"] = file.labels_file;
    if (!file.unused_columns.empty()) input["unused_columns"] = file.unused_columns;
    if (!file.schema) continue;
    input["input"] = InputSchema::kNames[file.schema->kind];
    if (file.schema->is_dense()) {
      const ImageShape shape = file.schema->shape;
      input["shape"] = {
          {"width", shape.width}, {"height", shape.height}, {"channels", shape.channels}};
    }
    if (!file.schema->columns.empty()) input["number_columns"] = file.schema->columns;
  }
  nlohmann::json labels = nlohmann::json::object();
  for (const LabelCount& label : report.labels) labels[label.name] = label.document_count;
  Json problems = Json::array();
  for (const Diagnostic& diagnostic : report.diagnostics) {
    Json locations = Json::array();
    for (const Location& location : diagnostic.locations)
      locations.push_back({{"path", location.path}, {"line", location.line}});
    problems.push_back({{"kind", diagnostic.kind},
                        {"count", diagnostic.count},
                        {"message", diagnostic.message},
                        {"places", locations}});
  }
  return {{"inputs", inputs},
          {"documents", report.read_report.document_count},
          {"labels", labels},
          {"problems", problems}};
}

std::string format_file_schema(const FileSchema& file) {
  std::string text(get_format_name(file));
  if (file.separator != 0) text += " separated by " + quote_excerpt({&file.separator, 1});
  if (file.schema && file.separator != 0 && file.header.empty()) text += ", no header";
  if (file.schema && file.schema->is_dense()) {
    const ImageShape shape = file.schema->shape;
    text += ", " + (shape.get_pixel_count() > 1 ? format_shape(shape)
                                                : format_count(shape.size(), "number"));
  }
  if (!file.labels_file.empty()) text += ", labels in " + file.labels_file;
  if (const std::string columns = describe_columns(file); !columns.empty()) text += ", " + columns;
  return text;
}

void print_truncated_table(TableRows rows, bool is_numeric) {
  if (const size_t size = rows.size(); size > kMaxListedRows + 1) {
    rows.resize(kMaxListedRows);
    rows.push_back({fmt::format("({} more in --json)", size - kMaxListedRows)});
  }
  rows.emplace_back();
  print_table(rows, is_numeric);
}

void print_check_report(const CheckReport& report) {
  TableRows inputs;
  for (const FileSchema& file : report.read_report.file_schemas)
    inputs.push_back({file.name, format_file_schema(file)});
  print_truncated_table(inputs, false);
  TableRows labels = {{"label", "documents"}};
  for (const LabelCount& label : report.labels)
    labels.push_back({label.name, std::to_string(label.document_count)});
  print_truncated_table(labels, true);
  fmt::print("{}, {}\n", format_documents_read(report.read_report),
             format_count(std::ssize(report.labels), "label"));
  for (const Diagnostic& diagnostic : report.diagnostics)
    fmt::print("- {}\n", format_diagnostic(diagnostic));
  if (report.diagnostics.empty()) fmt::print("No problems found.\n");
}

}  // namespace

void run_check_command(CommandLine& line) {
  Job job;
  bool json = false;
  add_json_option(line, json);
  add_corpus_options(line, job.read_options);
  add_job_options(line, job);
  job.inputs = line.parse_arguments(1, CommandLine::kUnlimited);

  const CheckReport report = run_with_progress(job, run_check);
  if (json) {
    print_json(to_json(report));
  } else {
    print_check_report(report);
  }
  if (report.read_report.bad.count > report.read_report.bad_messages && !job.read_options.skip_bad)
    throw report.read_report.make_first_error();
}

}  // namespace nnsim::cli
