#include "common/training/holdout.h"

#include <algorithm>
#include <tuple>

#include "common/base/permutation.h"

namespace nnsim {
namespace {

constexpr int64_t kMinHoldoutCorpusSize = 25;
// The holdout is 10% to 20% of the documents, as close to kPreferredHoldout as possible.
// kMaxHoldout documents already give a margin of error under 2 points.
constexpr int64_t kPreferredHoldout = 500;
constexpr int64_t kMaxHoldout = 3000;

struct Candidate {
  int64_t time;
  uint64_t random_key;  // equal within a group
  int64_t document;
};

std::vector<int32_t> count_group_sizes(std::span<const int32_t> groups) {
  std::vector<int32_t> sizes(groups.size());
  for (const int32_t group : groups) ++sizes[group];
  return sizes;
}

// Takes each label's quota of documents, in descending order of time and then of random key. A
// group is held out unless most of it was not taken: it may be all that its label has.
std::vector<bool> sample_by_label(const Dataset& dataset, std::span<const int32_t> groups,
                                  int64_t count, uint64_t seed) {
  const int64_t document_count = dataset.get_document_count();
  std::vector<std::vector<Candidate>> by_label(dataset.label_names.size());
  for (int64_t document = 0; document < document_count; ++document) {
    by_label[dataset.labels[document].front()].push_back(
        {dataset.times.empty() ? 0 : dataset.times[document],
         combine_hashes(seed, dataset.text_hashes[groups[document]]), document});
  }
  std::vector<int32_t> balances = count_group_sizes(groups);  // the size less twice the taken
  int64_t seen_count = 0;
  for (std::vector<Candidate>& candidates : by_label) {
    const int64_t first = get_partition_start(count, document_count, seen_count);
    seen_count += std::ssize(candidates);
    const auto end =
        candidates.begin() + (get_partition_start(count, document_count, seen_count) - first);
    std::ranges::partial_sort(candidates, end, std::greater(), [](const Candidate& candidate) {
      return std::tuple(candidate.time, candidate.random_key, candidate.document);
    });
    for (const Candidate& taken : std::span(candidates.begin(), end))
      balances[groups[taken.document]] -= 2;
  }
  std::vector<bool> is_held_out(document_count);
  for (int64_t document = 0; document < document_count; ++document)
    is_held_out[document] = balances[groups[document]] <= 0;
  return is_held_out;
}

// Takes groups in random order until there are `count` documents in kPreferredGroups groups, as far
// as a third of the corpus allows. The first group may be half of it.
std::vector<bool> sample_user_groups(std::span<const int32_t> groups, int64_t count,
                                     uint64_t seed) {
  constexpr int64_t kPreferredGroups = 10;
  const std::vector<int32_t> sizes = count_group_sizes(groups);
  std::vector<bool> is_held_out(groups.size());
  int64_t taken_count = 0;
  int64_t group_count = 0;
  for (const int64_t group : make_permutation(seed, std::ssize(groups))) {
    if (taken_count >= count && group_count >= kPreferredGroups) break;
    if (sizes[group] == 0 ||
        (group_count == 0 ? 2 : 3) * (taken_count + sizes[group]) > std::ssize(groups))
      continue;
    is_held_out[group] = true;
    taken_count += sizes[group];
    ++group_count;
  }
  for (size_t document = 0; document < groups.size(); ++document)
    is_held_out[document] = is_held_out[groups[document]];
  return is_held_out;
}

std::vector<int32_t> group_exact_duplicates(const Dataset& dataset) {
  std::vector<uint64_t> keys = dataset.text_hashes;
  std::ranges::replace(keys, 0, 1);  // empty texts are equal too
  return group_equal_keys(keys);
}

void reorder_rows(Dataset& dataset, std::span<const int64_t> order) {
  dataset.rows.spans.assign(dataset.rows.gather_spans(order));
  dataset.labels = dataset.labels.gather(order);
}

}  // namespace

int64_t get_default_holdout_count(int64_t document_count) {
  if (document_count < kMinHoldoutCorpusSize) return 0;
  return std::min(std::clamp(kPreferredHoldout, document_count / 10, document_count / 5),
                  kMaxHoldout);
}

std::vector<RowRole> choose_holdout(const Dataset& dataset, const DataConfig& config,
                                    uint64_t seed) {
  std::vector<RowRole> roles(dataset.labels.size(), RowRole::kTraining);
  if (config.holdout_count == 0) return roles;
  const std::vector<int32_t> duplicates =
      config.groups_near_duplicates ? dataset.duplicate_groups : group_exact_duplicates(dataset);
  seed = derive_seed(seed, RandomStream::kHoldOut, 0);
  const std::vector<bool> is_held_out =
      dataset.user_groups.empty()
          ? sample_by_label(dataset, duplicates, config.holdout_count, seed)
          : sample_user_groups(dataset.user_groups, config.holdout_count, seed);
  // Of a group of duplicates, one document is measured, and only if none is trained on.
  std::vector<bool> is_seen(duplicates.size());
  for (size_t document = 0; document < duplicates.size(); ++document) {
    if (!is_held_out[document]) is_seen[duplicates[document]] = true;
  }
  bool is_any_measured = false;
  for (size_t document = 0; document < duplicates.size(); ++document) {
    if (!is_held_out[document]) continue;
    roles[document] = is_seen[duplicates[document]] ? RowRole::kUnmeasured : RowRole::kMeasured;
    is_seen[duplicates[document]] = true;
    is_any_measured |= roles[document] == RowRole::kMeasured;
  }
  if (!is_any_measured) std::ranges::fill(roles, RowRole::kTraining);
  return roles;
}

Holdout shuffle_and_hold_out(Dataset& dataset, std::span<const RowRole> roles, uint64_t seed) {
  std::vector<int64_t> order =
      make_permutation(derive_seed(seed, RandomStream::kDocumentOrder, 0), dataset.labels.size());
  const auto training_begin = std::stable_partition(
      order.begin(), order.end(), [&](int64_t row) { return roles[row] != RowRole::kTraining; });
  const auto measured_end = std::stable_partition(
      order.begin(), training_begin, [&](int64_t row) { return roles[row] == RowRole::kMeasured; });
  reorder_rows(dataset, order);
  Holdout holdout{training_begin - order.begin(), measured_end - order.begin()};
  for (auto row = order.begin(); row != measured_end && !dataset.user_groups.empty(); ++row)
    holdout.groups.push_back(dataset.user_groups[*row]);
  return holdout;
}

void shuffle_training_rows(Dataset& dataset, const Holdout& holdout, uint64_t seed) {
  std::vector<int64_t> order = make_range(0, holdout.row_count);
  for (const int64_t row : make_permutation(derive_seed(seed, RandomStream::kDocumentOrder, 2),
                                            dataset.labels.size() - holdout.row_count))
    order.push_back(holdout.row_count + row);
  reorder_rows(dataset, order);
}

}  // namespace nnsim
