// Documents with the records and the file schema that they were parsed from.
#pragma once

#include <algorithm>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/documents.h"
#include "common/base/memory.h"
#include "data/read_options.h"

namespace nnsim {

// The format of one input file, and the roles of its columns.
struct FileSchema {
  std::string name;  // the file's display name
  InputFormat format = InputFormat::kLines;
  char separator = 0;
  Quoting quoting = Quoting::kStandard;
  std::vector<std::string> columns = {};  // the first row's values
  std::string header = {};                // the raw header row with its line end, or empty
  int64_t title_rows = 0;                 // non-blank rows above the header
  std::vector<std::string> text_columns = {};
  std::string label_column = {};
  std::string group_column = {};
  std::vector<std::string> unused_columns = {};  // the columns that the model does not read
  std::string labels_file = {};
  bool has_ids = false;
  std::shared_ptr<const InputSchema> schema = {};  // null if the documents are text

  bool is_table() const { return separator != 0; }
  bool has_column_names() const { return !header.empty() || format == InputFormat::kJsonLines; }
};

struct Record {
  int64_t line = 0;
  std::string_view raw;  // the bytes in the file, with the line end
  std::string_view id;
  bool id_is_number = false;  // true if the id is an unquoted JSON value
  bool is_bad = false;        // true if parsing failed; the document is then empty
};

// What `sort` and `train` need to know of an e-mail message, apart from its content.
struct MessageInfo {
  uint64_t identity = 0;  // from RawMessage::compute_identity
  uint64_t sender = 0;    // a hash of the From address, or 0
  bool is_partial = false;
  bool is_deleted = false;
};

// Storage for values that are not a substring of the input, such as unescaped text.
class Arena {
 public:
  char* allocate(size_t size_bytes) { return allocate_values<char>(size_bytes).data(); }
  std::string_view copy_string(std::string_view text) {
    char* copy = allocate(text.size());
    return {copy, text.copy(copy, text.size())};
  }
  template <class T>
  std::span<T> allocate_values(size_t count) {
    size_bytes_ += count * sizeof(T);
    return {static_cast<T*>(resource_.allocate(count * sizeof(T) + 1, alignof(T))), count};
  }
  template <class T>
  std::string_view copy_values(std::span<const T> values) {
    const std::span<T> copy = allocate_values<T>(values.size());
    std::ranges::copy(values, copy.begin());
    return {reinterpret_cast<const char*>(copy.data()), copy.size_bytes()};
  }
  size_t get_size_bytes() const { return size_bytes_; }
  void clear() {
    resource_.release();
    size_bytes_ = 0;
  }

 private:
  size_t size_bytes_ = 0;
  std::pmr::monotonic_buffer_resource resource_{64 << 10};
};

// Documents that share a file schema.
struct RecordBatch {
  Documents documents;
  std::vector<Record> records;        // one for each document
  std::vector<MessageInfo> messages;  // one for each message, if ReadOptions::describes_messages
  std::shared_ptr<const FileSchema> file_schema;
};

}  // namespace nnsim
