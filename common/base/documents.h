// A batch of documents, independent of the format of their file.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/input_schema.h"

namespace nnsim {

// Two messages that have either of these hashes in common are of one thread. 0 is no hash.
using ThreadKeys = std::array<uint64_t, 2>;

// The views are valid UTF-8, and remain valid until the source's next read_batch.
struct Documents {
  std::vector<std::string_view> texts;
  // Empty, or one for each text: header lines, whose features are distinct from the text's. A name
  // is ASCII letters. "from=a@b.org" is one feature, and "subject:Lunch today" is one per token.
  std::vector<std::string_view> fields;
  // Empty, or one for each text: its Unix timestamp in seconds, or 0 if unknown.
  std::vector<int64_t> times;
  // Empty, or one for each text: a hash of its value of --group-column, or 0 if it has none.
  std::vector<uint64_t> groups;
  // Empty, or one for each text: its numbers, encoded by `schema`. Texts are then only displayed.
  std::vector<std::string_view> numeric_rows;
  const InputSchema* schema = nullptr;
  std::vector<ThreadKeys> threads;  // empty, or one for each text
  std::vector<std::string_view> labels;
  std::vector<int64_t> label_starts = {0};  // offsets into labels, with a final end offset

  int64_t size() const { return std::ssize(texts); }

  // Appends a document, whose labels are those pushed since the previous call.
  void add(std::string_view text) {
    texts.push_back(text);
    label_starts.push_back(std::ssize(labels));
  }

  void clear() {
    texts.clear();
    fields.clear();
    times.clear();
    groups.clear();
    numeric_rows.clear();
    schema = nullptr;
    threads.clear();
    labels.clear();
    label_starts.resize(1);
  }
};

class DocumentSource {
 public:
  virtual ~DocumentSource() = default;

  // Replaces `batch` with the next documents: at least one, and about size_bytes of text, or less
  // if no more is available yet. Returns false at the end of the input.
  virtual bool read_batch(int64_t size_bytes, Documents& batch) = 0;
  // Negative if the input's length is unknown.
  virtual double get_fraction_read() const = 0;
  // The input's name in error messages.
  virtual std::string get_name() const = 0;
};

}  // namespace nnsim
