#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/documents.h"
#include "common/base/memory.h"
#include "common/base/portable.h"

namespace nnsim {

// The hinge loss's margins for a document's positive and negative labels.
struct Margins {
  float positive = 1;
  float negative = 1;
};

// A ragged (CSR) array: row i is values[starts[i]] up to values[starts[i + 1]].
struct RaggedView {
  const int64_t* starts;
  const int32_t* values;
  int64_t count;
  const Margins* margins = nullptr;  // one for each row, or null for the default

  NN_HD Margins get_margins(int64_t row) const {
    return margins == nullptr ? Margins() : margins[row];
  }

  NN_HD int64_t size(int64_t row) const { return starts[row + 1] - starts[row]; }
  NN_HD RaggedView slice(int64_t begin, int64_t end) const {
    return {starts + begin, values, end - begin, margins == nullptr ? nullptr : margins + begin};
  }
  NN_HD bool contains(int64_t row, int32_t value) const {
    const int64_t index = starts[row] + lower_bound(values + starts[row], size(row), value);
    return index < starts[row + 1] && values[index] == value;
  }
};

// Sorted rows without duplicates, on the host: each document's labels, or each label's documents.
struct RaggedArray {
  std::vector<int64_t> starts = {0};
  std::vector<int32_t> values;
  std::vector<Margins> margins = {};  // empty, or one for each row

  int64_t size() const { return std::ssize(starts) - 1; }
  std::span<const int32_t> operator[](int64_t row) const {
    return {values.data() + starts[row], values.data() + starts[row + 1]};
  }
  // Ends a row with the values pushed since the previous one, and sorts and deduplicates it.
  void finish_row();
  void add(std::span<const int32_t> row) {
    values.insert(values.end(), row.begin(), row.end());
    finish_row();
  }
  // Returns the given rows in the given order.
  RaggedArray gather(std::span<const int64_t> rows) const;
  // Returns, for each value below value_count, the rows from first_row on that contain it.
  RaggedArray transpose(int64_t value_count, int64_t first_row = 0) const;
};

class DeviceRaggedArray {
 public:
  explicit DeviceRaggedArray(Memory& memory) : starts_(memory), values_(memory) {}

  void assign(const RaggedArray& rows) {
    starts_.assign(rows.starts);
    values_.assign(rows.values);
    margins_ = rows.margins.empty() ? Array<Margins>()
                                    : Array<Margins>(starts_.get_memory(), rows.margins);
  }
  RaggedView view() const {
    return {starts_.data(), values_.data(), starts_.size() - 1, margins_.data()};
  }

 private:
  Array<int64_t> starts_;
  Array<int32_t> values_;
  Array<Margins> margins_;
};

constexpr int32_t kMaxLabels = 1 << 20;

// Assigns ids to labels in order of first appearance. Throws beyond kMaxLabels.
class LabelTable {
 public:
  LabelTable() = default;
  // Extends `base`, which has no base itself, and must outlive this table and not change meanwhile.
  explicit LabelTable(const LabelTable* base) : base_(base), first_id_(base->size()) {}

  int32_t size() const { return first_id_ + static_cast<int32_t>(names_.size()); }
  int32_t get_or_add(std::string_view name);
  // Makes the tables that extend this one give its ids to the other spellings of its names.
  void accept_other_spellings();
  // Appends each document's label ids.
  void encode_labels(const Documents& documents, RaggedArray& labels);
  // Returns the names that are not in the base, by id.
  const std::vector<std::string>& get_names() const { return names_; }
  const std::string& get_name(int32_t id) const {
    return id < first_id_ ? base_->names_[id] : names_[id - first_id_];
  }

 private:
  // Open addressing at a load factor of at most 1/2. The stored hash avoids most name comparisons.
  struct Slot {
    uint32_t hash = 0;
    int32_t id = -1;
  };

  struct SpellingIndex;

  // Returns the id of the first name with the same get_label_key, or -1. It is thread-safe.
  int32_t find_other_spelling(std::string_view name) const;
  int32_t get_or_add(std::string_view name, uint32_t hash);
  // Returns the slot that has `name`, or else the empty one in which it belongs.
  size_t find_slot(std::string_view name, uint32_t hash) const;
  size_t get_home_slot(uint32_t hash) const { return hash & (slots_.size() - 1); }
  void grow();

  const LabelTable* base_ = nullptr;
  std::shared_ptr<SpellingIndex> spelling_index_;
  int32_t first_id_ = 0;
  std::vector<std::string> names_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace nnsim
