#include "jobs/match/output.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "data/escapes.h"

namespace nnsim {
namespace {

void append_number(std::string_view prefix, int64_t number, std::string& out) {
  char text[32];
  char* digits = text + prefix.copy(text, prefix.size());
  out.append(text, std::to_chars(digits, std::end(text), number).ptr - text);
}

}  // namespace

// Appends the part of a result line that precedes the start offset.
void MatchWriter::append_line_prefix(const RecordBatch& batch, int64_t document,
                                     ResultText& out) const {
  if (is_json_) out.text += R"({"id":)";
  if (!batch.file_schema->has_ids) {
    out.append_document_number(document);
  } else if (is_json_) {
    append_json_id(batch.records[document], out.text);
  } else {
    append_tsv_field(batch.records[document].id, out.text);
  }
  out.text += is_json_ ? R"(,"start":)" : "\t";
}

void MatchWriter::append_entry(uint32_t line_start, std::string& out) const {
  const LexiconEntry entry = table_.get_entry(line_start);
  if (is_json_) {
    append_json_string(entry.text, out += R"(,"entry":)");
    if (!entry.tag.empty()) append_json_string(entry.tag, out += R"(,"tag":)");
  } else {
    append_tsv_field(entry.text, out += '\t');
    if (!entry.tag.empty()) append_tsv_field(entry.tag, out += '\t');
  }
}

void MatchWriter::append(const RecordBatch& batch, std::span<const Match> matches,
                         ResultText& results) const {
  constexpr uint32_t kNoEntry[] = {0};
  std::string& out = results.text;
  int64_t document = -1;
  ResultText prefix{results.first_document};
  for (const Match& match : matches) {
    if (match.document != document) {
      prefix.text.clear();
      prefix.missing_numbers.clear();
      append_line_prefix(batch, document = match.document, prefix);
    }
    const bool is_known = match.pattern != kNoPattern;
    const std::string_view matched_text =
        match.source_range.get_substring(batch.documents.texts[document]);
    for (const uint32_t line_start : is_known ? table_.get_entries(match.pattern) : kNoEntry) {
      results.append(prefix);
      append_number("", match.source_range.begin, out);
      append_number(is_json_ ? R"(,"end":)" : "\t", match.source_range.end, out);
      if (is_known) append_entry(line_start, out);
      if (is_json_) {
        append_json_string(matched_text, out += R"(,"text":)");
        out += '}';
      } else if (!is_known) {
        append_tsv_field(matched_text, out += '\t');
      }
      out += '\n';
      ++results.result_count;
    }
  }
}

void MatchWriter::append_counts(std::span<const int64_t> pattern_counts,
                                ResultText& results) const {
  std::string& out = results.text;
  std::vector<uint32_t> patterns;
  for (uint32_t pattern = 0; pattern < pattern_counts.size(); ++pattern) {
    if (pattern_counts[pattern] > 0) patterns.push_back(pattern);
  }
  std::ranges::sort(patterns, {},
                    [&](uint32_t pattern) { return std::pair(-pattern_counts[pattern], pattern); });
  for (const uint32_t pattern : patterns) {
    for (const uint32_t line_start : table_.get_entries(pattern)) {
      append_number(is_json_ ? R"({"count":)" : "", pattern_counts[pattern], out);
      append_entry(line_start, out);
      out += is_json_ ? "}\n" : "\n";
      ++results.result_count;
    }
  }
}

DocumentWriter::DocumentWriter(const std::string& output_name, bool escapes_formulas)
    : labels_{"unmatched", "matched"},
      records_(
          {.keep = labels_[1], .output_name = output_name, .escapes_formulas = escapes_formulas},
          labels_, false) {}

void DocumentWriter::append(const RecordBatch& batch, std::span<const uint8_t> matched,
                            ResultText& out) {
  std::vector<Prediction> predictions;
  predictions.reserve(matched.size());
  for (const uint8_t label : matched) predictions.push_back({.label = label, .probability = 1});
  // The id of a message or of a whole file is written as if it were the record of a file of lines.
  const InputFormat format = batch.file_schema->format;
  RecordBatch id_lines;
  Arena arena;
  if (format == InputFormat::kDocuments || format == InputFormat::kMail ||
      format == InputFormat::kMbox) {
    id_lines.file_schema =
        std::make_shared<FileSchema>(batch.file_schema->name, InputFormat::kLines);
    for (std::string line; const Record& record : batch.records) {
      append_tsv_field(record.id, line.erase());
      id_lines.records.push_back({.raw = arena.copy_string(line)});
    }
  }
  try {
    records_.append(id_lines.file_schema ? id_lines : batch, 0, std::ssize(matched), predictions,
                    out);
  } catch (const InputError&) {
    throw InputError({batch.file_schema->name},
                     "its format or columns differ from the first input's",
                     "With --documents, match each kind of input by itself.");
  }
}

}  // namespace nnsim
