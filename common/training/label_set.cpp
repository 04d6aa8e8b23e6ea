#include "common/training/label_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "common/base/error.h"
#include "common/base/label_spelling.h"

namespace nnsim {
namespace {

// Of the distinct labels that are numbers.
struct NumericLabels {
  int64_t count = 0;
  int64_t fraction_count = 0;
  double min = INFINITY;
  double max = -INFINITY;
};

NumericLabels count_numeric_labels(std::span<const std::string> names) {
  NumericLabels numbers;
  for (std::string name : names) {
    std::ranges::replace(name, ',', '.');
    double value = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, value).ptr != end || !std::isfinite(value)) continue;
    ++numbers.count;
    numbers.fraction_count += value == std::floor(value) ? 0 : 1;
    numbers.min = std::min(numbers.min, value);
    numbers.max = std::max(numbers.max, value);
  }
  return numbers;
}

// True if the labels are more likely a measured quantity than classes.
bool is_quantity(const Dataset& dataset, bool has_label_column) {
  constexpr int64_t kMaxFractionClasses = 20;
  constexpr int64_t kMaxIntegerClasses = 100;
  constexpr int64_t kMinMeanClassSize = 5;
  const int64_t document_count = dataset.labels.size();
  if (std::ssize(dataset.labels.values) > document_count) return false;
  const NumericLabels numbers = count_numeric_labels(dataset.label_names);
  if (2 * numbers.count <= dataset.get_label_count()) return false;
  if (3 * numbers.fraction_count >= numbers.count &&
      numbers.count > std::clamp<int64_t>(document_count / 2, 4, kMaxFractionClasses))
    return true;
  // Text and sparse corpora often number their classes from 0 or 1, and a subset has gaps.
  const bool are_indices = dataset.schema.kind != InputSchema::kTable && numbers.min <= 1 &&
                           numbers.max - numbers.min < 2 * static_cast<double>(numbers.count) &&
                           (dataset.schema.kind == InputSchema::kSparse ||
                            document_count >= kMinMeanClassSize * numbers.count);
  return has_label_column && numbers.count > kMaxIntegerClasses && !are_indices;
}

}  // namespace

// The new labels are sorted, so that a label's id does not depend on where it first appears.
void finalise_labels(std::span<const std::string> names, const TrainingOptions& options,
                     Dataset& dataset) {
  const size_t initial_count = options.initial_model ? options.initial_model->labels.size() : 0;
  RaggedArray& labels = dataset.labels;
  std::vector<int64_t> document_counts(names.size());
  for (const int32_t id : labels.values) ++document_counts[id];
  std::vector<int32_t> canonical(names.size());
  std::ranges::iota(canonical, 0);
  if (!options.exact_labels)
    canonical = find_canonical_labels(names, document_counts, initial_count);
  for (int32_t id = 0; id < std::ssize(names); ++id) {
    if (canonical[id] == id) {
      dataset.label_names.push_back(names[id]);
    } else {
      dataset.merged_labels.emplace_back(names[id], names[canonical[id]]);
    }
  }
  std::ranges::sort(dataset.merged_labels);
  std::ranges::sort(std::span(dataset.label_names).subspan(initial_count));
  LabelTable sorted;
  for (const std::string& name : dataset.label_names) sorted.get_or_add(name);
  for (int32_t& id : canonical) id = sorted.get_or_add(names[id]);
  RaggedArray renumbered;
  renumbered.values.reserve(labels.values.size());
  renumbered.starts.reserve(labels.starts.size());
  for (int64_t row = 0; row < labels.size(); ++row) {
    for (const int32_t id : labels[row]) renumbered.values.push_back(canonical[id]);
    renumbered.finish_row();
  }
  labels = std::move(renumbered);
}

void validate_classes(const Dataset& dataset, const TrainingOptions& options,
                      const std::string& name, bool has_label_column) {
  if (dataset.get_label_count() < 2) {
    throw InputError(
        {name}, fmt::format("every document has the one label '{}'", dataset.label_names.at(0)),
        "A classifier needs documents of at least two labels.");
  }
  if (options.task || options.initial_model || !is_quantity(dataset, has_label_column)) return;
  throw InputError(
      {name},
      fmt::format("the labels are {} distinct numbers in {} documents, so they look "
                  "like a quantity and not like classes",
                  dataset.get_label_count(), dataset.labels.size()),
      "Put them into a few classes, or pass --task classification if they are classes.");
}

}  // namespace nnsim
