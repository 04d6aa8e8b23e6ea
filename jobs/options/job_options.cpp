#include "jobs/options/job_options.h"

namespace nnsim {
namespace {

// Parses WIDTH, WIDTHxHEIGHT or WIDTHxHEIGHTxCHANNELS. A width alone is a square.
ImageShape parse_image_size(const std::string& value) {
  constexpr int64_t kMaxValues = InputSchema::kMaxDenseFeatures;
  std::vector<int> sizes;
  bool is_valid = true;
  int64_t value_count = 1;
  const char* const end = value.data() + value.size();
  for (const char* cursor = value.data(); is_valid && cursor <= end; ++cursor) {
    int& size = sizes.emplace_back();
    cursor = std::from_chars(cursor, end, size).ptr;
    is_valid = size > 0 && (cursor == end || *cursor == 'x' || *cursor == 'X') &&
               sizes.size() <= 3 && (value_count *= size) <= kMaxValues;
  }
  if (!is_valid || (sizes.size() == 1 && value_count * value_count > kMaxValues)) {
    throw_invalid_value(
        "image-size", value,
        fmt::format("Give a size such as 50x50 or 32x32x3, of at most {} values.", kMaxValues));
  }
  return {sizes[sizes.size() > 1 ? 1 : 0], sizes[0], sizes.size() > 2 ? sizes[2] : 0};
}

char parse_separator(const std::string& value) {
  if (value == "\\t") return '\t';
  if (value.size() == 1 && value.find_first_of("\"\r\n") != 0 && (value[0] & 0x80) == 0)
    return value[0];
  throw_invalid_value("separator", value, "Give one ASCII character other than a quote, CR or LF.");
}

}  // namespace

void add_prediction_options(OptionTable& table, PredictionOptions& options) {
  table.add_number("k", "N", 1, INT32_MAX, options.results.k, "labels per document (default: 1)");
  table.add_number("threshold", "P", 0.0, 1.0, options.results.threshold,
                   "omit labels with a probability below P; without -k, a multi-label model "
                   "outputs every other label, except in CSV or with --annotate");
  table.add_number("precision", "P", 0.0, 1.0, options.precision,
                   "use the threshold that reached precision P on the validation set");
}

void add_verify_options(OptionTable& table, VerifyJob& job) {
  table.add_number("threshold", "P", 0.0, 1.0, job.threshold,
                   "for micro F1, predict the labels with a probability of at least P (default: "
                   "the top label, and others from 0.5)");
  table.add_choice<RankingMode>("top-k", kRankingModeNames, job.ranking_mode,
                                "ranking method: exact (default), shortlist or auto; see simulate");
}

void add_corpus_options(OptionTable& table, ReadOptions& options) {
  table.add_string("group-column", "NAME", options.group_column,
                   "column or field whose documents with one value are held out together");
}

void add_imap_options(OptionTable& table, ImapOptions& options) {
  table.add_string("password-command", "COMMAND", options.password_command,
                   "for imaps://USER@HOST, a shell command that prints the password");
  table.add_string("token-command", "COMMAND", options.token_command,
                   "the same for an XOAUTH2 access token");
  table.add_string("ca-file", "FILE", options.ca_file,
                   "PEM certificate of a private CA that signed the server's");
}

void add_match_options(OptionTable& table, MatchJob& job) {
  table.add_flag("substrings", job.options.substrings, "also match inside words");
  table.add_flag("case-sensitive", job.options.case_sensitive, "distinguish upper and lower case");
  table.add_flag("overlapping", job.overlapping, "report every match, not only leftmost-longest");
  table.add_string("lexicon-encoding", "NAME", job.lexicon.encoding,
                   "the lexicon's encoding, such as UTF-16 (default: UTF-8)");
}

void add_formula_option(OptionTable& table, bool& copies_formulas) {
  table.add_flag(
      "no-formula-escape", copies_formulas,
      "do not put an apostrophe before table cells that a spreadsheet would run as formulas");
}

void add_explain_options(OptionTable& table, int& max_attributions) {
  table.add_number("words", "N", 1, INT32_MAX, max_attributions,
                   "show N words or phrases for each prediction, and N against it (default: 5)");
}

void add_info_options(OptionTable& table, int& words_per_label) {
  table.add_number("words", "N", 0, 1000, words_per_label,
                   "show the N highest-weighted words of each label (default: 8)");
}

void add_device_options(OptionTable& table, DeviceOptions& options) {
  table.begin_group("Device");
  table.add_choice<DeviceChoice>("device", kDeviceNames, options.device,
                                 "auto (default), cpu or gpu");
  table.add_number("threads", "N", 1, 1024, options.thread_count,
                   "number of CPU threads (default: all available cores)");
  table.add_flag("verbose", options.verbose, "print the reason for the choice of --device auto");
}

void add_input_options(OptionTable& table, ReadOptions& options) {
  table.begin_group("Input (detected from each file by default)");
  table.add_choice<InputFormat>("input-format", kInputFormatNames, options.format,
                                "lines, csv, tsv, jsonl, mbox, numbers (a numeric table), sparse, "
                                "idx; or, with one record per file, documents, mail, images");
  table.add_string("encoding", "NAME", options.encoding,
                   "text encoding, such as UTF-16, CP1252 or GBK (default: UTF-8)");
  table.add_string("label-prefix", "TEXT", options.label_prefix,
                   "prefix that marks a label in a line (default: __label__)");
  table.add_flag("exact-labels", options.exact_labels,
                 "keep labels such as Spam and spam, or 1 and 1.0, apart");
  table.add_flag("skip-bad", options.skip_bad, "count and skip bad records instead of failing");

  table.begin_group("Input: tables and JSON Lines (a column is a name, or a number from 1)");
  table.add_string_list("text-column", "NAME", options.text_columns,
                        "column or field with the text; repeat to concatenate several");
  table.add_string("label-column", "NAME", options.label_column, "column or field with the label");
  table.add_string("label-separator", "TEXT", options.label_separator,
                   "separator between the labels in one field");
  table.add_string_list("skip-column", "NAME", options.skipped_columns,
                        "column to exclude from a numeric table; repeatable");
  table.add_flag("header", options.header, "skip a header row when columns are given by number");
  table.add_value("separator", "CHAR", "field separator; \\t is a tab",
                  [&](const std::string& value) { options.separator = parse_separator(value); });
  table.add_choice<Quoting>("quoting", kQuotingNames, options.quoting,
                            "standard, none, or backslash (as Spark writes)");
  table.add_choice<DecimalMark>("decimal", kDecimalMarkNames, options.decimal_mark,
                                "the decimal mark of numbers: point, or comma as in 1.234,5");

  table.begin_group("Input: images");
  table.add_string("labels", "FILE", options.labels_file, "IDX file with the first input's labels");
  table.add_value("image-size", "WxH[xC]", "resize images, or read table rows as images this size",
                  [&](const std::string& value) { options.image_size = parse_image_size(value); });

  table.begin_group("Input: mail, and one directory per class");
  table.add_string_list(
      "folder", "NAME", options.folders,
      "mail folder, Gmail label or directory to use as a label; repeatable, and * is a "
      "wildcard (default: all but system folders such as Sent and Trash)");
  table.add_string_list("skip-folder", "NAME", options.skipped_folders,
                        "mail folder or directory to exclude; repeatable");
  add_imap_options(table, options.imap);
}

void add_job_options(OptionTable& table, Job& job) {
  add_device_options(table, job.device_options);
  add_input_options(table, job.read_options);
}

}  // namespace nnsim
