// Selects each document's labels, and writes them in the output format of `simulate`.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "common/ops/top_k.h"
#include "data/record_batch.h"
#include "data/result_text.h"

namespace nnsim {

enum class ResultFormat { kTsv, kJsonLines, kFastText, kCsv };

// The values of --format, in the order of ResultFormat.
constexpr std::string_view kResultFormatNames[] = {"tsv", "jsonl", "fasttext", "csv"};

// Throws UsageError if the extension of `path` is that of a binary format, which no job writes.
void validate_output_extension(const std::string& path);
// Returns the format that the extension of `path` implies.
ResultFormat infer_result_format(const std::string& path);

struct ResultOptions {
  ResultFormat format = ResultFormat::kTsv;
  std::optional<int> k;  // by default 1, or for a multi-label model all that reach the threshold
  double threshold = 0;
  // With `annotate` or `keep`, the input's records are written, and `format` is ignored.
  bool annotate = false;
  std::optional<std::string> keep;
  std::string output_name = {};  // if not empty, the records must have the format that it implies
  bool escapes_formulas = true;  // in table cells that a spreadsheet would run

  // Set for kFastText with a fastText model, to reproduce fastText's output and thresholding.
  struct FastTextStyle {
    std::string label_prefix;
    float added;  // the constant that fastText adds to each probability
  };
  std::optional<FastTextStyle> fasttext_style;

  bool writes_records() const { return annotate || keep; }
};

// A document's predictions, by descending probability.
using Ranking = std::span<const Prediction>;

// One output format.
class ResultFormatter {
 public:
  virtual ~ResultFormatter() = default;

  virtual void append_header(ResultText& /*out*/) const {}
  // `index` is the document's in its chunk.
  virtual void append_result(const Record& record, int64_t index, Ranking ranking,
                             ResultText& out) const = 0;
};

// A ranking has at most k predictions. Throws InputError if the options need records that this
// input does not have.
std::unique_ptr<ResultFormatter> make_result_formatter(const ResultOptions& options,
                                                       const FileSchema& file_schema,
                                                       std::span<const std::string> labels, int k);

// Returns the probability in millionths, as it is printed.
inline int round_probability(float probability) {
  // Adding and subtracting 1.5 * 2^52 rounds to the nearest even integer, as lrint does.
  constexpr double kRoundingBias = 0x1.8p52;
  return static_cast<int>(double{probability} * 1e6 + kRoundingBias - kRoundingBias);
}

// The writer of one output. Its methods are thread-safe.
class ResultWriter {
 public:
  ResultWriter(const ResultOptions& options, std::span<const std::string> labels, bool multi_label);

  const ResultOptions& get_options() const { return options_; }
  // Returns the largest number of labels that has to be ranked for a document.
  int get_max_k() const { return max_k_; }
  // True if labels beyond those of `ranking` could be part of the result.
  bool needs_more(Ranking ranking) const;
  Ranking apply_threshold(Ranking ranking) const;
  // Appends the header, if the format has one.
  void append_header(const FileSchema& file_schema, ResultText& out);
  // Appends the results of batch.records[begin] to batch.records[end - 1], after the header if they
  // are the output's first. `predictions` holds a ranking of the same length for each. Throws
  // InputError if the batch cannot share an output with the one that was appended first.
  void append(const RecordBatch& batch, int64_t begin, int64_t end,
              std::span<const Prediction> predictions, ResultText& out);

 private:
  const ResultFormatter& get_formatter(const FileSchema& file_schema);
  bool reaches_threshold(Prediction prediction) const;

  ResultOptions options_;
  std::span<const std::string> labels_;
  int k_;
  int max_k_;
  int32_t keep_label_ = -1;
  std::mutex mutex_;  // guards the creation of formatter_
  FileSchema first_schema_;
  std::unique_ptr<ResultFormatter> formatter_;
};

}  // namespace nnsim
