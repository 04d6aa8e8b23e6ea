#include "data/sources/chunk_source.h"

#include <cmath>

#include "data/formats/columns.h"
#include "data/numbers/schemas.h"
#include "data/strings.h"

namespace nnsim {
namespace {

int count_missing_values(std::string_view row, const InputSchema& schema) {
  if (schema.kind == InputSchema::kSparse || schema.is_uint8) return 0;
  int count = 0;
  for (const float value :
       std::span(reinterpret_cast<const float*>(row.data()), row.size() / sizeof(float)))
    count += std::isnan(value) ? 1 : 0;
  return count;
}

}  // namespace

void Chunk::clear() {
  clear_records();
  file_schema.reset();
  error = nullptr;
  is_last = false;
  file_bytes = first_document = 0;
}

void Chunk::clear_records() {
  documents.clear();
  records.clear();
  messages.clear();
  report = {};
  arena.clear();
}

int64_t Chunk::get_size_bytes() const {
  constexpr size_t kBytesPerDocument = sizeof(Record) + 3 * sizeof(std::string_view);
  return static_cast<int64_t>(bytes.size() + arena.get_size_bytes() +
                              records.size() * kBytesPerDocument);
}

void Chunk::offset_lines(int64_t line_count) {
  for (Record& record : records) record.line += line_count;
  for (const auto kind : ReadReport::kOccurrenceKinds) {
    for (Location& location : (report.*kind).locations) location.line += line_count;
  }
}

void Chunk::add(const ReadOptions& options, const std::string& path, const ParsedRecord& parsed) {
  const int64_t line = parsed.record.line;
  const bool is_numeric = documents.schema != nullptr;
  if (parsed.kind == ParsedRecord::kComment) return;
  if (parsed.kind == ParsedRecord::kHeader) return report.repeated_headers.add(path, line);
  if (parsed.kind == ParsedRecord::kNoRecord ||
      (parsed.kind == ParsedRecord::kEmpty && options.labelled))
    return report.blank.add(path, line);
  if (options.labelled) {
    if (parsed.labels.empty()) return report.unlabelled.add(path, line);
    if ((is_numeric ? parsed.numbers : trim_whitespace(parsed.text)).empty())
      report.empty_documents.add(path, line);
    for (const std::string_view label : parsed.labels)
      documents.labels.push_back(is_ascii(label) ? label : arena.copy_string(normalise_nfc(label)));
  }
  documents.add(parsed.text);
  if (!options.group_column.empty()) documents.groups.push_back(parsed.group);
  if (is_numeric) {
    documents.numeric_rows.push_back(parsed.numbers);
    report.missing_values.add(path, line, count_missing_values(parsed.numbers, *documents.schema));
  }
  records.push_back(parsed.record);
  ++report.document_count;
}

void Chunk::add_bad(const ReadOptions& options, const std::string& path, const Record& record,
                    const ParseError& cause) {
  if (!options.skip_bad) {
    throw InputError({path, record.line}, cause.cause,
                     cause.hint + " --skip-bad skips such records.");
  }
  report.add_bad({path, record.line}, cause);
  if (options.labelled) return;
  add(options, path, {.record = record, .text = ""});
  records.back().is_bad = true;
}

InputStream InputRun::open(const Input& input, const std::string& encoding) {
  if (&input == inputs.data() && stream) return *std::exchange(stream, std::nullopt);
  return {input.path, encoding, {stop_token, input.checksum}};
}

std::shared_ptr<const FileSchema> InputRun::make_file_schema(
    InputFormat format, std::shared_ptr<const InputSchema> schema) const {
  const Input& input = inputs.front();
  const bool is_in_directory = input.message_count || (!input.mail_format && !input.label.empty());
  const std::string name = is_in_directory ? input.get_root() : get_display_name(input.path);
  try {
    require_kind(options, schema ? schema->kind : InputSchema::kText);
    validate_no_column_options(options);
  } catch (const ParseError& error) {
    throw error.locate({name});
  }
  return std::make_shared<FileSchema>(
      FileSchema{.name = name, .format = format, .has_ids = true, .schema = std::move(schema)});
}

}  // namespace nnsim
