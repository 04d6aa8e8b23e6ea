// Encoded documents: sparse rows of features, or dense rows of numbers.
#pragma once

#include <utility>

#include "common/base/memory.h"
#include "common/base/portable.h"

namespace nnsim {

// A row's location. Rows are stored in any order and may have gaps between them, so threads append
// them as they finish, pruning shortens them in place, and shuffling permutes only the spans.
struct RowSpan {
  int64_t start;
  int32_t size;
  float scale;  // multiplies each value in the row; set by apply_tfidf
};

// Rows of equal length, such as images. A span's start and size are in bytes.
struct DenseRows {
  const RowSpan* spans;
  const char* bytes;
};

struct RowsView {
  RowSpan* spans;
  uint32_t* ids;
  uint16_t* values;  // term frequencies; after apply_tfidf, FP16 values
  int64_t count;
  const char* dense_bytes = nullptr;  // replaces ids and values; spans are then in bytes

  DenseRows get_dense() const { return {spans, dense_bytes}; }
  NN_HD RowsView with_spans(RowSpan* new_spans, int64_t size) const {
    return {new_spans, ids, values, size, dense_bytes};
  }
  NN_HD RowsView slice(int64_t begin, int64_t end) const {
    return with_spans(spans + begin, end - begin);
  }
};

constexpr uint32_t kMaxTermFrequency = 0xFFFF;

struct Rows {
  explicit Rows(Memory& memory) : spans(memory), ids(memory), values(memory), dense_bytes(memory) {}

  RowsView view() {
    return {spans.data(), ids.data(), values.data(), spans.size(), dense_bytes.data()};
  }
  int64_t get_size_bytes() const {
    return std::ssize(spans.get_bytes()) + std::ssize(ids.get_bytes()) +
           std::ssize(values.get_bytes()) + dense_bytes.size();
  }
  void move_to(Memory& memory) {
    spans.move_to(memory);
    ids.move_to(memory);
    values.move_to(memory);
    if (dense_bytes.data() != nullptr) dense_bytes.move_to(memory);
  }
  int64_t get_entry_count() const { return ids.size(); }
  // Downloads the spans of the given rows.
  std::vector<RowSpan> gather_spans(std::span<const int64_t> rows) const {
    const std::vector<RowSpan> all = spans.download();
    std::vector<RowSpan> gathered;
    gathered.reserve(rows.size());
    for (const int64_t row : rows) gathered.push_back(all[row]);
    return gathered;
  }
  // On the host: appends a copy of one row of `source`.
  void append_row(RowsView source, int64_t row) {
    RowSpan span = source.spans[row];
    const auto size = static_cast<size_t>(span.size);
    const int64_t start = std::exchange(span.start, ids.size() + dense_bytes.size());
    spans.append({&span, 1});
    if (source.dense_bytes != nullptr)
      return dense_bytes.append({source.dense_bytes + start, size});
    ids.append({source.ids + start, size});
    values.append({source.values + start, size});
  }
  void resize(int64_t count, int64_t entry_count) {
    spans.resize(count);
    ids.resize(entry_count);
    values.resize(entry_count);
  }

  Array<RowSpan> spans;
  Array<uint32_t> ids;
  Array<uint16_t> values;
  Array<char> dense_bytes;
};

}  // namespace nnsim
