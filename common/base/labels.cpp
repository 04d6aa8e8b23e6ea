#include "common/base/labels.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "common/base/error.h"
#include "common/base/label_spelling.h"

namespace nnsim {
namespace {

uint32_t hash_label(std::string_view name) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(name));
}

}  // namespace

void RaggedArray::finish_row() {
  const auto first = values.begin() + starts.back();
  std::sort(first, values.end());
  values.erase(std::unique(first, values.end()), values.end());
  starts.push_back(std::ssize(values));
}

RaggedArray RaggedArray::gather(std::span<const int64_t> rows) const {
  RaggedArray result;
  result.starts.reserve(rows.size() + 1);
  for (const int64_t row : rows) {
    for (const int32_t value : (*this)[row]) result.values.push_back(value);
    result.starts.push_back(std::ssize(result.values));
    if (!margins.empty()) result.margins.push_back(margins[row]);
  }
  return result;
}

RaggedArray RaggedArray::transpose(int64_t value_count, int64_t first_row) const {
  const auto entries = std::span(values).subspan(starts[first_row]);
  RaggedArray result{std::vector<int64_t>(value_count + 1), std::vector<int32_t>(entries.size())};
  for (const int32_t value : entries) ++result.starts[value + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<int64_t> next = result.starts;
  for (auto row = static_cast<int32_t>(first_row); row < size(); ++row) {
    for (const int32_t value : (*this)[row]) result.values[next[value]++] = row;
  }
  return result;
}

int32_t LabelTable::get_or_add(std::string_view name) { return get_or_add(name, hash_label(name)); }

// It is built on first use, since most corpora spell every label as the model does.
struct LabelTable::SpellingIndex {
  std::once_flag is_built;
  std::unordered_map<std::string, int32_t> ids_by_key;
};

void LabelTable::accept_other_spellings() { spelling_index_ = std::make_shared<SpellingIndex>(); }

int32_t LabelTable::find_other_spelling(std::string_view name) const {
  if (!spelling_index_) return -1;
  auto& ids = spelling_index_->ids_by_key;
  std::call_once(spelling_index_->is_built, [&] {
    for (int32_t id = 0; id < size(); ++id) ids.emplace(get_label_key(names_[id]), id);
  });
  const auto found = ids.find(get_label_key(name));
  return found == ids.end() ? -1 : found->second;
}

size_t LabelTable::find_slot(std::string_view name, uint32_t hash) const {
  size_t index = get_home_slot(hash);
  while (slots_[index].id >= 0 && (slots_[index].hash != hash || names_[slots_[index].id] != name))
    index = get_home_slot(index + 1);
  return index;
}

// A slot's id is an index into names_.
int32_t LabelTable::get_or_add(std::string_view name, uint32_t hash) {
  if (base_ != nullptr) {
    if (const int32_t id = base_->slots_[base_->find_slot(name, hash)].id; id >= 0) return id;
  }
  const size_t index = find_slot(name, hash);
  if (slots_[index].id >= 0) return first_id_ + slots_[index].id;
  if (const int32_t id = base_ != nullptr ? base_->find_other_spelling(name) : -1; id >= 0)
    return id;
  const int32_t id = size();
  if (id == kMaxLabels) {
    throw Error("there are more labels than the limit of " + std::to_string(kMaxLabels),
                "Check that the labels are classes, and not ids or the text itself.");
  }
  names_.emplace_back(name);
  slots_[index] = {hash, id - first_id_};
  if (2 * names_.size() > slots_.size()) grow();
  return id;
}

void LabelTable::grow() {
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.id < 0) continue;
    size_t index = get_home_slot(slot.hash);
    while (slots_[index].id >= 0) index = get_home_slot(index + 1);
    slots_[index] = slot;
  }
}

// With many labels, both a slot and its name miss the cache, so each is prefetched.
void LabelTable::encode_labels(const Documents& documents, RaggedArray& labels) {
  constexpr size_t kLookahead = 8;
  std::vector<uint32_t> hashes(documents.labels.size() + 2 * kLookahead);
  std::ranges::transform(documents.labels, hashes.begin(), hash_label);
  const LabelTable& table = base_ != nullptr ? *base_ : *this;
  for (int64_t document = 0; document < documents.size(); ++document) {
    for (int64_t i = documents.label_starts[document]; i < documents.label_starts[document + 1];
         ++i) {
      __builtin_prefetch(&table.slots_[table.get_home_slot(hashes[i + 2 * kLookahead])]);
      __builtin_prefetch(table.names_.data() +
                         std::max(table.slots_[table.get_home_slot(hashes[i + kLookahead])].id, 0));
      labels.values.push_back(get_or_add(documents.labels[i], hashes[i]));
    }
    labels.finish_row();
  }
}

}  // namespace nnsim
