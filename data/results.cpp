#include "data/results.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/ops/hierarchical_softmax.h"
#include "data/inputs.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// A table has a fixed number of columns, so it lists more than one label only if -k is given.
int get_default_k(const ResultOptions& options, bool multi_label) {
  const bool lists_all = multi_label && options.threshold > 0 && !options.writes_records() &&
                         !options.fasttext_style && options.format != ResultFormat::kCsv;
  return lists_all ? INT32_MAX : 1;
}

// Records keep their input's format, so an output name must not promise another one.
void validate_record_format(const std::string& output_name, const FileSchema& file_schema) {
  const std::optional<InputFormat> format = FileName(output_name).format;
  if (!format || format == file_schema.format || format == FileName(file_schema.name).format)
    return;
  throw UsageError(
      fmt::format("-o {}: the records of {} are written in their own format, which is {}",
                  make_printable(output_name), make_printable(file_schema.name),
                  kInputFormatNames[std::to_underlying(file_schema.format)]),
      "Give the output the input's extension.");
}

bool have_same_columns(const FileSchema& first, const FileSchema& second) {
  return first.format == second.format && first.separator == second.separator &&
         (second.header.empty() ? first.columns.size() == second.columns.size()
                                : first.columns == second.columns);
}

}  // namespace

void validate_output_extension(const std::string& path) {
  constexpr std::string_view kExtensions[] = {
      ".parquet", ".pq",   ".arrow", ".feather", ".ipc",     ".orc",    ".avro", ".xlsx", ".xlsm",
      ".xlsb",    ".xls",  ".ods",   ".docx",    ".pdf",     ".npy",    ".npz",  ".pkl",  ".pickle",
      ".h5",      ".hdf5", ".db",    ".sqlite",  ".sqlite3", ".duckdb", ".zip",  ".tar",  ".tgz",
      ".7z",      ".bz2",  ".lz4",   ".br",      ".snappy",  ".zstd",   ".gzip"};
  const std::string extension = FileName(path).extension;
  if (!std::ranges::contains(kExtensions, to_lowercase(extension))) return;
  throw UsageError(
      "-o " + make_printable(path) + ": nnsim does not write " + extension + " files",
      "Use a text format such as .tsv, .csv or .jsonl, with .gz, .zst or .xz to compress it.");
}

ResultFormat infer_result_format(const std::string& path) {
  const std::optional<InputFormat> format = FileName(path).format;
  if (format == InputFormat::kCsv) return ResultFormat::kCsv;
  return format == InputFormat::kJsonLines ? ResultFormat::kJsonLines : ResultFormat::kTsv;
}

ResultWriter::ResultWriter(const ResultOptions& options, std::span<const std::string> labels,
                           bool multi_label)
    : options_(options),
      labels_(labels),
      k_(std::min<int>(options.k.value_or(get_default_k(options, multi_label)),
                       std::ssize(labels))),
      max_k_(k_) {
  if (!options.keep) return;
  const auto label = std::ranges::find(labels, normalise_nfc(*options.keep));
  if (label == labels.end()) {
    throw Error("--keep: the model has no label " + quote_excerpt(*options.keep),
                "List its labels with: nnsim info MODEL");
  }
  keep_label_ = static_cast<int32_t>(label - labels.begin());
  if (options.threshold == 0) return;
  // Of probabilities that sum to 1, at most 1 / threshold can reach the threshold.
  const auto label_count = static_cast<double>(labels.size());
  max_k_ = std::max<int>(
      k_, multi_label ? label_count : std::min(label_count, 1 / options.threshold + 1));
}

// Compares the printed probability, so that --threshold agrees with a filter on the output.
bool ResultWriter::reaches_threshold(Prediction prediction) const {
  if (options_.fasttext_style) {
    return prediction.probability + options_.fasttext_style->added >=
           static_cast<float>(options_.threshold) + kFastTextFloor;
  }
  if (options_.threshold == 0) return prediction.probability >= 0;
  return round_probability(prediction.probability) / 1e6 >= options_.threshold;
}

bool ResultWriter::needs_more(Ranking ranking) const {
  return std::ssize(ranking) < max_k_ && reaches_threshold(ranking.back());
}

Ranking ResultWriter::apply_threshold(Ranking ranking) const {
  while (!ranking.empty() && !reaches_threshold(ranking.back()))
    ranking = ranking.first(ranking.size() - 1);
  return ranking;
}

const ResultFormatter& ResultWriter::get_formatter(const FileSchema& file_schema) {
  const std::lock_guard lock(mutex_);
  if (!formatter_) {
    auto formatter = make_result_formatter(options_, first_schema_ = file_schema, labels_, k_);
    if (options_.writes_records()) validate_record_format(options_.output_name, file_schema);
    formatter_ = std::move(formatter);
  } else if (options_.writes_records() ? !have_same_columns(first_schema_, file_schema)
                                       : first_schema_.has_ids != file_schema.has_ids) {
    throw InputError({file_schema.name},
                     "its format or columns differ from those of " + first_schema_.name,
                     "Write an output for each input, with -o DIRECTORY/.");
  }
  return *formatter_;
}

void ResultWriter::append_header(const FileSchema& file_schema, ResultText& out) {
  get_formatter(file_schema).append_header(out);
}

void ResultWriter::append(const RecordBatch& batch, int64_t begin, int64_t end,
                          std::span<const Prediction> predictions, ResultText& out) {
  const ResultFormatter& formatter = get_formatter(*batch.file_schema);
  if (begin == 0 && out.first_document == 0) formatter.append_header(out);
  const size_t stride = predictions.size() / (end - begin);
  for (int64_t index = begin; index < end; ++index) {
    const Record& record = batch.records[index];
    const Ranking ranking =
        apply_threshold(predictions.subspan((index - begin) * stride, record.is_bad ? 0 : stride));
    if (options_.keep && !std::ranges::contains(ranking, keep_label_, &Prediction::label)) continue;
    formatter.append_result(record, index, ranking.first(std::min<size_t>(ranking.size(), k_)),
                            out);
    ++out.result_count;
  }
}

}  // namespace nnsim
