#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "common/base/input_schema.h"

namespace nnsim {

// A whole file is one document in kDocuments, one message in kMail and one image in kImages.
// kNumbers forces a numeric table, whose FileSchema then has the format kCsv or kTsv.
enum class InputFormat {
  kLines,
  kCsv,
  kTsv,
  kJsonLines,
  kDocuments,
  kMail,
  kMbox,
  kSparse,
  kNumbers,
  kIdx,
  kImages
};

// The values of --input-format, in the order of InputFormat.
constexpr std::string_view kInputFormatNames[] = {"lines",     "csv",  "tsv",   "jsonl",
                                                  "documents", "mail", "mbox",  "sparse",
                                                  "numbers",   "idx",  "images"};
constexpr std::string_view kLabelPrefix = "__label__";

// How a table escapes quotes. kEither tries both kStandard and kNone, for tab-separated files.
enum class Quoting { kStandard, kNone, kBackslash, kEither };

// The values of --quoting, in the order of Quoting.
constexpr std::string_view kQuotingNames[] = {"standard", "none", "backslash"};

// The character before a number's fraction. kUnknown accepts any number that has only one reading.
enum class DecimalMark { kPoint, kComma, kUnknown };

// The values of --decimal, in the order of DecimalMark.
constexpr std::string_view kDecimalMarkNames[] = {"point", "comma"};

struct ImapOptions {
  std::string password_command;
  std::string token_command;
  std::string ca_file;
};

// Options that are left empty are detected from each file.
struct ReadOptions {
  std::optional<InputFormat> format;
  std::string encoding;
  std::optional<char> separator;
  std::optional<Quoting> quoting;
  std::optional<DecimalMark> decimal_mark;
  // A column is given by its name or, in a table, by its number from 1.
  std::vector<std::string> text_columns;
  std::string label_column;
  std::string id_column;
  std::string group_column;
  std::vector<std::string> skipped_columns;  // columns of a numeric table that are not features
  bool header = false;                       // true forces a header, even if columns are numbers
  std::string label_prefix{kLabelPrefix};
  std::string label_separator;
  bool exact_labels = false;  // see get_label_key
  bool skip_bad = false;
  std::optional<ImageShape> image_size;  // `channels` is 0 if it was not given
  std::string labels_file;               // the labels of the first input, an IDX file
  // Patterns for the only mail folders or class directories to use as labels, and for those to
  // skip.
  std::vector<std::string> folders;
  std::vector<std::string> skipped_folders;
  ImapOptions imap;
  // If true and `folders` is empty, an inbox is a label too, without the messages in `backlog`.
  bool learns_inbox = false;
  std::shared_ptr<const std::unordered_set<uint64_t>> backlog;  // of MessageInfo::identity
  bool describes_messages = false;                              // see RecordBatch::messages

  // The input schema of the model. If it is null, the first document determines it.
  std::shared_ptr<const InputSchema> schema;
  std::string schema_origin = "the model reads";  // names the schema's origin in messages

  // If true, records without a label are skipped, and at least one record must have a label.
  bool labelled = false;
  // If true, label words stay in a line's text, as matching and fastText models need.
  bool whole_lines = false;
  // If true, an input is lines of any bytes, as in fastText, unless a flag or its name gives a
  // format.
  bool any_bytes = false;
};

}  // namespace nnsim
