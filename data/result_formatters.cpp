// One ResultFormatter for each output format.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "data/escapes.h"
#include "data/formats/table_row.h"
#include "data/results.h"
#include "data/strings.h"

namespace nnsim {
namespace {

using Labels = std::span<const std::string>;

constexpr std::string_view kAnnotationPrefix = "predicted_";

constexpr size_t kProbabilityBytes = 8;

// Writes kProbabilityBytes: one digit, the point and six decimals.
void write_probability(float probability, char* out) {
  static constexpr auto kDigitTriples = [] {
    std::array<std::array<char, 4>, 1000> triples{};
    for (int i = 0; i < 1000; ++i)
      triples[i] = {static_cast<char>('0' + i / 100), static_cast<char>('0' + i / 10 % 10),
                    static_cast<char>('0' + i % 10)};
    return triples;
  }();
  const auto millionths = static_cast<uint32_t>(round_probability(probability));
  out[0] = static_cast<char>('0' + millionths / 1000000);
  out[1] = '.';
  std::memcpy(out + 2, kDigitTriples[millionths / 1000 % 1000].data(), 3);
  std::memcpy(out + 5, kDigitTriples[millionths % 1000].data(), 3);
}

void append_probability(float probability, std::string& out) {
  char text[kProbabilityBytes];
  write_probability(probability, text);
  out.append(text, kProbabilityBytes);
}

// Returns the result of append(label, out) for each label, so that a label is escaped only once.
std::vector<std::string> escape_labels(Labels labels, const auto& append) {
  std::vector<std::string> escaped(labels.size());
  for (size_t i = 0; i < labels.size(); ++i) append(labels[i], escaped[i]);
  return escaped;
}

class TsvFormatter final : public ResultFormatter {
 public:
  TsvFormatter(Labels labels, bool has_ids)
      : templates_(escape_labels(labels,
                                 [](const std::string& label, std::string& out) {
                                   append_tsv_field(label, out);
                                   out += "\t0.000000\t";
                                 })),
        has_ids_(has_ids) {}

  void append_result(const Record& record, int64_t, Ranking ranking,
                     ResultText& results) const override {
    std::string& out = results.text;
    if (has_ids_) append_tsv_field(record.id, out);
    if (has_ids_ || ranking.empty()) out += '\t';
    for (const Prediction& prediction : ranking) {
      out += templates_[prediction.label];
      write_probability(prediction.probability, &out[out.size() - 1 - kProbabilityBytes]);
    }
    out.back() = '\n';
  }

 private:
  std::vector<std::string> templates_;  // each label, with room for its probability
  bool has_ids_;
};

class FastTextFormatter final : public ResultFormatter {
 public:
  FastTextFormatter(Labels labels, const ResultOptions::FastTextStyle& style)
      : labels_(escape_labels(labels,
                              [&](const std::string& label, std::string& out) {
                                // fastText's format has no escape for white space.
                                std::ranges::replace_if(out = style.label_prefix + label, is_space,
                                                        '_');
                              })),
        added_(style.added) {}

  void append_result(const Record&, int64_t, Ranking ranking, ResultText& results) const override {
    std::string& out = results.text;
    for (const Prediction& prediction : ranking) {
      if (&prediction != ranking.data()) out += ' ';
      append_six_digits(prediction.probability + added_,
                        out.append(labels_[prediction.label]) += ' ');
    }
    out += '\n';
  }

 private:
  // Prints what printf's %g prints.
  static void append_six_digits(float probability, std::string& out) {
    if (probability >= 0.1F && round_probability(probability) < round_probability(1)) {
      append_probability(probability, out);
      while (out.back() == '0') out.pop_back();
      return;
    }
    char text[16];
    out.append(text,
               std::to_chars(text, std::end(text), probability, std::chars_format::general, 6).ptr);
  }

  std::vector<std::string> labels_;
  float added_;
};

// The members "labels" and "probabilities" of a JSON object, with a prefix on their names.
class JsonMembers {
 public:
  JsonMembers(Labels labels, std::string_view prefix)
      : labels_(escape_labels(labels,
                              [](const std::string& label, std::string& out) {
                                // The labels of a fastText model may be any bytes.
                                append_json_string(is_utf8(label) ? label : make_printable(label),
                                                   out);
                              })),
        labels_key_(fmt::format(R"(,"{}labels":[)", prefix)),
        probabilities_key_(fmt::format(R"(],"{}probabilities":[)", prefix)) {}

  // Also ends the object and the line.
  void append(Ranking ranking, std::string& out) const {
    out += labels_key_;
    for (const Prediction& prediction : ranking)
      (&prediction == ranking.data() ? out : out += ',') += labels_[prediction.label];
    out += probabilities_key_;
    for (const Prediction& prediction : ranking)
      append_probability(prediction.probability, &prediction == ranking.data() ? out : out += ',');
    out += "]}\n";
  }

 private:
  std::vector<std::string> labels_;
  std::string labels_key_;
  std::string probabilities_key_;
};

class JsonLinesFormatter final : public ResultFormatter {
 public:
  JsonLinesFormatter(Labels labels, bool has_ids) : members_(labels, ""), has_ids_(has_ids) {}

  void append_result(const Record& record, int64_t index, Ranking ranking,
                     ResultText& results) const override {
    std::string& out = results.text;
    out += R"({"id":)";
    if (has_ids_) {
      append_json_id(record, out);
    } else {
      results.append_document_number(index);
    }
    members_.append(ranking, out);
  }

 private:
  JsonMembers members_;
  bool has_ids_;
};

// A table's k pairs of a label column and a probability column.
class TableColumns {
 public:
  TableColumns(Labels labels, int k, Dialect dialect)
      : labels_(escape_labels(labels,
                              [&](const std::string& label, std::string& out) {
                                is_label_escaped_.push_back(append_value(label, dialect, out));
                              })),
        k_(k),
        separator_(dialect.separator) {}

  void append_header(std::string_view prefix, std::string& out) const {
    for (int rank = 1; rank <= k_; ++rank) {
      if (rank > 1) out += separator_;
      out += fmt::format("{0}label{1}{2}{0}probability{1}", prefix,
                         rank > 1 ? fmt::format("_{}", rank) : "", separator_);
    }
  }

  // A ranking shorter than k is padded with empty cells.
  void append(Ranking ranking, ResultText& results) const {
    std::string& out = results.text;
    for (const Prediction& prediction : ranking)
      results.escaped_cell_count += is_label_escaped_[prediction.label] ? 1 : 0;
    for (int index = 0; index < k_; ++index) {
      if (index > 0) out += separator_;
      if (index < std::ssize(ranking)) out += labels_[ranking[index].label];
      out += separator_;
      if (index < std::ssize(ranking)) append_probability(ranking[index].probability, out);
    }
  }

 private:
  std::vector<bool> is_label_escaped_;
  std::vector<std::string> labels_;
  int k_;
  char separator_;
};

class CsvFormatter final : public ResultFormatter {
 public:
  CsvFormatter(Labels labels, int k, bool has_ids, bool escapes_formulas)
      : dialect_{',', Quoting::kStandard, 0, escapes_formulas},
        columns_(labels, k, dialect_),
        has_ids_(has_ids) {}

  void append_header(ResultText& results) const override {
    std::string& out = results.text;
    columns_.append_header("", out += has_ids_ ? "id," : "");
    out += '\n';
  }

  void append_result(const Record& record, int64_t, Ranking ranking,
                     ResultText& results) const override {
    std::string& out = results.text;
    if (has_ids_) {
      results.escaped_cell_count += append_value(record.id, dialect_, out) ? 1 : 0;
      out += ',';
    }
    columns_.append(ranking, results);
    out += '\n';
  }

 private:
  Dialect dialect_;
  TableColumns columns_;
  bool has_ids_;
};

// Copies the records of a file with one record on each line, for --keep.
class LineCopier : public ResultFormatter {
 public:
  void append_result(const Record& record, int64_t, Ranking, ResultText& results) const override {
    std::string& out = results.text;
    out.append(strip_bom(strip_line_end(record.raw))) += '\n';
  }
};

// Copies JSON objects with the predictions added, in place of those of an earlier --annotate.
class JsonAnnotator final : public LineCopier {
 public:
  explicit JsonAnnotator(Labels labels) : members_(labels, kAnnotationPrefix) {}

  void append_result(const Record& record, int64_t index, Ranking ranking,
                     ResultText& results) const override {
    std::string& out = results.text;
    if (record.is_bad) return LineCopier::append_result(record, index, ranking, results);
    const std::string_view object = trim_whitespace(record.raw);
    if (find_substring(object, kAnnotationPrefix) == std::string_view::npos) {
      out += object;
    } else {
      const auto is_annotation = [](std::string_view name) {
        return name == "predicted_labels" || name == "predicted_probabilities";
      };
      append_json_without(object, is_annotation, out);
    }
    out.pop_back();
    members_.append(ranking, out);
  }

 private:
  JsonMembers members_;
};

// Copies a table's rows. With `annotate`, prediction columns replace those of an earlier
// --annotate.
class TableCopier final : public ResultFormatter {
 public:
  TableCopier(const FileSchema& file_schema, Labels labels, int k, const ResultOptions& options)
      : dialect_{file_schema.separator, file_schema.quoting, file_schema.columns.size(),
                 options.escapes_formulas},
        header_(file_schema.header) {
    if (options.annotate) annotation_.emplace(labels, k, dialect_);
    for (size_t column = 0; column < dialect_.column_count; ++column) {
      const std::string& name = file_schema.columns[column];
      // A column that the model reads is data, whatever its name.
      const bool is_input =
          std::ranges::contains(file_schema.text_columns, name) ||
          (file_schema.schema && !std::ranges::contains(file_schema.unused_columns, name));
      if (!options.annotate || header_.empty() || is_input || !is_annotation_column(name))
        copied_columns_.push_back(column);
    }
  }

  void append_header(ResultText& results) const override {
    std::string& out = results.text;
    if (header_.empty()) return;
    // Excel reads a file as UTF-8 only if it starts with a BOM.
    if (header_.starts_with(kByteOrderMark)) out += kByteOrderMark;
    append_row(header_, results);
    if (annotation_) annotation_->append_header(kAnnotationPrefix, out += dialect_.separator);
    append_line_end(header_, out);
  }

  void append_result(const Record& record, int64_t, Ranking ranking,
                     ResultText& results) const override {
    std::string& out = results.text;
    append_row(record.raw, results);
    if (annotation_) {
      out += dialect_.separator;
      annotation_->append(ranking, results);
    }
    append_line_end(header_.empty() ? record.raw : header_, out);
  }

 private:
  // True for names such as predicted_label and predicted_probability_2.
  static bool is_annotation_column(std::string_view name) {
    const size_t suffix = name.rfind('_');
    if (is_digit(name.empty() ? 0 : name.back()) && suffix != std::string_view::npos &&
        std::ranges::all_of(name.substr(suffix + 1), is_digit))
      name = name.substr(0, suffix);
    return name == "predicted_label" || name == "predicted_probability";
  }

  static void append_line_end(std::string_view example, std::string& out) {
    out += example.ends_with("\r\n") ? "\r\n" : "\n";
  }

  // A short row is padded with empty cells, and a row that cannot be split becomes one cell.
  void append_row(std::string_view raw, ResultText& results) const {
    std::string& out = results.text;
    thread_local TableRow row;
    scan_row({raw, true}, dialect_, row);
    const bool is_split =
        row.status == TableRow::kValid && row.cells.size() <= dialect_.column_count;
    if (!is_split && append_value(strip_line_end(raw), dialect_, out)) ++results.escaped_cell_count;
    for (const size_t column : copied_columns_) {
      if (column != copied_columns_.front()) out += dialect_.separator;
      if (is_split && column < row.cells.size() && append_cell(row.cells[column], dialect_, out))
        ++results.escaped_cell_count;
    }
  }

  Dialect dialect_;
  std::string header_;
  std::vector<size_t> copied_columns_;
  std::optional<TableColumns> annotation_;
};

std::unique_ptr<ResultFormatter> make_record_copier(const FileSchema& file_schema, Labels labels,
                                                    int k, const ResultOptions& options) {
  const bool annotate = options.annotate;
  const InputFormat format = file_schema.format;
  if (file_schema.is_table()) return std::make_unique<TableCopier>(file_schema, labels, k, options);
  if (annotate && format == InputFormat::kJsonLines) return std::make_unique<JsonAnnotator>(labels);
  if (!annotate && (format == InputFormat::kLines || format == InputFormat::kSparse ||
                    format == InputFormat::kJsonLines))
    return std::make_unique<LineCopier>();
  throw InputError(
      {file_schema.name},
      annotate ? "--annotate needs JSON Lines or a table" : "--keep needs a file of records",
      "Omit the flag to get one result for each document.");
}

}  // namespace

std::unique_ptr<ResultFormatter> make_result_formatter(const ResultOptions& options,
                                                       const FileSchema& file_schema, Labels labels,
                                                       int k) {
  if (options.writes_records()) return make_record_copier(file_schema, labels, k, options);
  switch (options.format) {
    case ResultFormat::kTsv: return std::make_unique<TsvFormatter>(labels, file_schema.has_ids);
    case ResultFormat::kCsv:
      return std::make_unique<CsvFormatter>(labels, k, file_schema.has_ids,
                                            options.escapes_formulas);
    case ResultFormat::kJsonLines:
      return std::make_unique<JsonLinesFormatter>(labels, file_schema.has_ids);
    case ResultFormat::kFastText:
      return std::make_unique<FastTextFormatter>(
          labels, options.fasttext_style.value_or({std::string(kLabelPrefix), 0}));
  }
  std::unreachable();
}

}  // namespace nnsim
