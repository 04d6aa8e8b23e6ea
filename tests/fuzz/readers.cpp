// Reads arbitrary bytes in each format and writes them back. The documents must be valid UTF-8 and
// independent of the chunk size, and a table that is written back must parse as the same rows.
#include <sys/mman.h>

#include <cmath>
#include <cstdlib>

#include "common/base/file_descriptor.h"
#include "data/mail/folder_names.h"
#include "data/mail/headers.h"
#include "data/reader.h"
#include "data/results.h"
#include "data/sources/chunk_source.h"
#include "data/strings.h"
#include "tests/fuzz/support.h"

namespace nnsim::test {
namespace {

struct ReadResult {
  std::vector<std::string> documents;
  std::string raw;
  std::string results;
  bool failed = false;
};

// The backends rely on these invariants without checking them.
std::string_view validate_numbers(std::string_view numbers, const InputSchema& schema) {
  if (schema.kind != InputSchema::kSparse) {
    require(numbers.empty() || std::ssize(numbers) == schema.get_row_bytes());
    return numbers;
  }
  const std::span pairs(reinterpret_cast<const IndexedValue*>(numbers.data()),
                        numbers.size() / sizeof(IndexedValue));
  for (size_t i = 0; i < pairs.size(); ++i)
    require(std::isfinite(pairs[i].value) && pairs[i].value != 0 &&
            (i == 0 || pairs[i - 1].index < pairs[i].index));
  return numbers;
}

ReadResult read_all(std::string_view bytes, const ReadOptions& options,
                    const ResultOptions& results, int64_t chunk_bytes) {
  const FileDescriptor file(memfd_create("input", 0));
  require(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  const std::vector<std::string> labels = {"a", "=\"b\",\t"};
  ReadResult result;
  try {
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    // A size of -1 marks a stream, for which mail is detected too.
    Reader reader({{{{path, "input", -1}}, {}}, options});
    ResultWriter writer(results, labels, false);
    for (Documents documents; reader.read_batch(chunk_bytes, documents);) {
      for (int64_t i = 0; i < documents.size(); ++i) {
        std::string& document = result.documents.emplace_back(documents.texts[i]);
        for (int64_t label = documents.label_starts[i]; label < documents.label_starts[i + 1];
             ++label)
          (document += '\n') += documents.labels[label];
        (document += '\n') += reader.get_batch().records[i].id;
        if (!documents.fields.empty()) document += documents.fields[i];
        require(is_utf8(document));
        if (documents.schema != nullptr)
          document += validate_numbers(documents.numeric_rows[i], *documents.schema);
      }
      for (const Record& record : reader.get_batch().records) result.raw += record.raw;
      const std::vector<Prediction> predictions(documents.size(), {1, 0.5F});
      ResultText text{std::ssize(result.documents) - documents.size()};
      writer.append(reader.get_batch(), 0, documents.size(), predictions, text);
      result.results += text.text;
    }
  } catch (const Error&) {
    result.failed = true;
  }
  return result;
}

unsigned take_choice(unsigned& flags, unsigned choices) {
  return std::exchange(flags, flags / choices) % choices;
}

void check(unsigned flags, std::string_view bytes) {
  const auto take = [&flags](unsigned choices) { return take_choice(flags, choices); };
  ReadOptions options;
  if (const unsigned format = take(8); format < 7 && format != 4)
    options.format = static_cast<InputFormat>(format);
  options.labelled = take(2) == 0;
  options.skip_bad = take(2) == 0;
  const unsigned columns = take(4);
  if (columns == 1) options.text_columns = {"2"};
  if (columns == 2) options.text_columns = {"text", "a.b"};
  if (columns == 1) options.label_column = "1";
  if (columns == 3) options.id_column = "id";
  if (take(2) == 0) options.label_separator = "|";
  if (take(8) == 0) options.encoding = "UTF-16";
  if (take(2) == 0) options.quoting = static_cast<Quoting>(take(3));
  ResultOptions results;
  results.format = static_cast<ResultFormat>(take(4));
  results.annotate = take(2) == 0;

  const ReadResult result = read_all(bytes, options, results, 1 << 16);
  // Splitting an mbox loses no bytes after the start of the first message.
  if (options.format == InputFormat::kMbox && !options.labelled && options.encoding.empty() &&
      bytes.starts_with("From ") && !result.failed && !RawMessage(bytes).find("x-imap")) {
    require(result.raw == bytes);
  }
  require(decode_imap_utf7(bytes) == bytes || encode_imap_utf7(decode_imap_utf7(bytes)) == bytes);
  // A long blank line shifts the chunk boundaries within the fuzzed bytes.
  if (options.format == InputFormat::kCsv && options.encoding.empty() && columns == 0) {
    const std::string padded = "text,label\n" + (std::string(4000, ' ') + '\n').append(bytes);
    require(read_all(padded, options, results, 1).documents ==
            read_all(padded, options, results, 1 << 16).documents);
    if (results.annotate && !options.labelled) {
      const ReadResult first = read_all(padded, options, results, 1 << 16);
      require(first.failed || read_all(first.results, options, {}, 1 << 16).documents.size() ==
                                  first.documents.size());
    }
  }
}

void check_numbers(unsigned flags, std::string_view bytes) {
  const auto take = [&flags](unsigned choices) { return take_choice(flags, choices); };
  const InputSchema schemas[] = {{InputSchema::kSparse},
                                 {InputSchema::kTable, {1, 1, 2}, false, {"a", "b"}, {0, 3}, 3},
                                 {InputSchema::kTable, {1, 1, 2}, false, {}, {0}, 0},
                                 {InputSchema::kImages, {2, 3, 1}, true},
                                 {InputSchema::kImages, {1, 1, 2}, false}};
  ReadOptions options;
  const unsigned schema = take(8);
  if (schema < std::size(schemas)) options.schema = std::make_shared<InputSchema>(schemas[schema]);
  options.labelled = take(2) == 0 || !options.schema;
  options.skip_bad = take(2) == 0;
  if (take(4) == 0) options.format = take(2) == 0 ? InputFormat::kNumbers : InputFormat::kSparse;
  if (take(4) == 0) options.label_column = "1";
  if (take(4) == 0) options.id_column = "2";
  if (take(4) == 0) options.skipped_columns = {"a"};
  if (take(8) == 0) options.image_size = ImageShape{2, 1, 0};
  ResultOptions results;
  results.annotate = take(2) == 0;
  const ReadResult result = read_all(bytes, options, results, 1 << 16);
  if (starts_as_idx(bytes) && !results.annotate)
    require(read_all(bytes, options, results, 1).documents == result.documents);
}

}  // namespace

// The dictionary takes the place of seeds.
void write_seeds() {}

void check_input(std::string_view bytes) {
  if (bytes.size() <= 3) return;
  const auto* flags = reinterpret_cast<const uint8_t*>(bytes.data());
  (flags[2] % 2 == 0 ? check : check_numbers)(flags[0] | flags[1] << 8 | flags[2] / 2 << 16,
                                              bytes.substr(3));
}

}  // namespace nnsim::test
