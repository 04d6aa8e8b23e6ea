// The parsers of the line-based formats, and format detection.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "data/bytes/input_stream.h"
#include "data/record_batch.h"

namespace nnsim {

// Complete lines of a file. kPaddingBytes after `bytes` can be read.
struct Lines {
  std::string_view bytes;
  bool is_last;  // true if the file ends after them
};

struct ParsedRecord {
  enum Kind {
    kDocument,
    kEmpty,      // a record without content, which still gets a result
    kNoRecord,   // such as a blank line between JSON objects
    kComment,    // a comment, or the header of sparse rows
    kHeader,     // a repeated header, as in concatenated files
    kIncomplete  // the record continues after the given lines
  };

  Kind kind = kDocument;
  Record record;
  std::string_view text;
  std::string_view numbers;  // a row in the layout of FileSchema::schema
  std::vector<std::string_view> labels;
  uint64_t group = 0;  // see Documents::groups

  void reset(int64_t line) {
    kind = kDocument;
    record = {.line = line};
    text = numbers = {};
    labels.clear();
    group = 0;
  }
};

class RecordParser {
 public:
  explicit RecordParser(FileSchema file_schema) : file_schema_(std::move(file_schema)) {}
  virtual ~RecordParser() = default;

  // The schema is complete after the first valid record.
  const FileSchema& get_file_schema() const { return file_schema_; }
  // Parses the first record of `lines` into an empty `out`. Sets out.record.raw even if it throws
  // ParseError, so that the caller can skip the record. The bytes may be invalid UTF-8.
  virtual void parse(Lines lines, Arena& arena, ParsedRecord& out) = 0;
  // A fast path for valid text whose labels are not needed. Appends leading one-line records of
  // `lines` to `batch`, from line number first_line, and removes them. It may stop at any record.
  virtual void parse_plain_records(Lines& /*lines*/, int64_t /*first_line*/,
                                   RecordBatch& /*batch*/) {}
  // Called after the last record. Throws InputError if records are missing.
  virtual void finish() const {}
  // Returns the hint for the error that no record has a label.
  virtual std::string get_label_hint() const = 0;

  // Returns a copy that can parse a later part of the file on another thread.
  virtual std::unique_ptr<RecordParser> fork() const = 0;
  // Takes over what `forked` has counted, as if this parser had parsed the same records.
  virtual void join(const RecordParser& /*forked*/) {}
  // Increases whenever a record changes how later records are parsed.
  int64_t get_state_version() const { return state_version_; }

 protected:
  FileSchema file_schema_;
  int64_t state_version_ = 0;
};

struct FormatDetection {
  std::unique_ptr<RecordParser> parser;  // null if detection needs more lines
  size_t preamble_bytes = 0;             // the size of the title rows and the header
};

// Returns a codec that converts CR to LF if the lines of `stream` end in CR alone, as those of
// classic Mac programs do. Returns null otherwise.
std::unique_ptr<Codec> detect_line_ends(InputStream& stream, const std::string& path,
                                        const ReadOptions& options);
// Detects the format from the options, the first lines and the file name. Throws ParseError.
FormatDetection detect_format(const std::string& path, Lines lines, const ReadOptions& options);

// `options` must outlive the parser.
std::unique_ptr<RecordParser> make_lines_parser(FileSchema file_schema, const ReadOptions& options);
std::unique_ptr<RecordParser> make_sparse_parser(FileSchema file_schema,
                                                 const ReadOptions& options);
FormatDetection open_json_lines(FileSchema file_schema, Lines lines, const ReadOptions& options);
FormatDetection open_table(FileSchema file_schema, Lines lines, const ReadOptions& options);
// Returns nothing if the lines are not a numeric table.
std::optional<FormatDetection> open_number_table(FileSchema file_schema, Lines lines,
                                                 const ReadOptions& options);

// Judges by the first rows. Rows without index:value pairs count only if is_expected is true.
bool holds_sparse_rows(std::string_view bytes, bool is_expected);
bool has_label_word(std::string_view line, std::string_view prefix);
bool is_json_object(std::string_view line);
bool is_table_header(std::string_view line, const ReadOptions& options);

// Appends the JSON `object` verbatim, without the members whose names are excluded. If all members
// are excluded, it appends the whole object.
void append_json_without(std::string_view object,
                         const std::function<bool(std::string_view name)>& is_excluded,
                         std::string& out);

}  // namespace nnsim
