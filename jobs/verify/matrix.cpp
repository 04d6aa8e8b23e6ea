#include "jobs/verify/matrix.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace nnsim {
namespace {

constexpr size_t kMaxMatrixLabels = 160;
// With more labels, the counts are initially hidden so that the complete matrix fits the window.
constexpr size_t kMaxLabelsWithCounts = 32;

// Indexed by true label, then predicted label. An extra last column sums the omitted labels.
using CountMatrix = std::vector<std::vector<int64_t>>;

CountMatrix count_cells(std::span<const LabelScore> labels, std::span<const Confusion> confusions) {
  const size_t size = labels.size();
  CountMatrix counts(size, std::vector<int64_t>(size + 1));
  std::unordered_map<int32_t, size_t> indices;
  for (size_t i = 0; i < size; ++i) {
    indices[labels[i].label_id] = i;
    counts[i][i] = labels[i].correct;
  }
  for (const auto& [target, predicted, document_count] : confusions) {
    if (!indices.contains(target)) continue;
    counts[indices[target]][indices.contains(predicted) ? indices[predicted] : size] +=
        document_count;
  }
  return counts;
}

double get_row_fraction(int64_t count, const LabelScore& label) {
  return count > 0 ? static_cast<double>(count) / static_cast<double>(label.support) : 0;
}

// Orders the labels greedily, so that errors cluster near the diagonal: each next label has the
// highest exponentially decayed confusion with the preceding ones.
std::vector<size_t> order_labels(std::span<const LabelScore> labels, const CountMatrix& counts) {
  constexpr double kDecay = 0.6;
  std::vector<size_t> order(labels.size());
  std::ranges::iota(order, 0);
  std::vector<double> scores(labels.size());
  for (auto next = order.begin() + 1; next < order.end(); ++next) {
    const size_t previous = next[-1];
    for (size_t i = 0; i < labels.size(); ++i) {
      scores[i] = kDecay * scores[i] + get_row_fraction(counts[previous][i], labels[previous]) +
                  get_row_fraction(counts[i][previous], labels[i]);
    }
    std::iter_swap(
        next, std::ranges::max_element(next, order.end(), {}, [&](size_t i) { return scores[i]; }));
  }
  return order;
}

// A row's errors are spread over many cells, so their colour saturates at a smaller fraction. The
// exponent makes a single document visible, and kMaxOpacity keeps the count legible.
Json make_matrix_cell(int64_t count, const LabelScore& label, bool is_correct) {
  constexpr double kMaxOpacity = 0.8;
  constexpr double kSaturatingErrorFraction = 0.2;
  if (count == 0) return {};
  const double intensity =
      std::min(1.0, get_row_fraction(count, label) / (is_correct ? 1 : kSaturatingErrorFraction));
  return {{"count", count},
          {"is_correct", is_correct},
          {"opacity", kMaxOpacity * std::pow(intensity, 0.7)}};
}

}  // namespace

Json make_confusion_matrix(std::span<const LabelScore> labels,
                           std::span<const Confusion> confusions) {
  const bool has_others = labels.size() > kMaxMatrixLabels;
  if (has_others) labels = labels.first(kMaxMatrixLabels);
  const CountMatrix counts = count_cells(labels, confusions);
  const std::vector<size_t> order = order_labels(labels, counts);
  Json rows;
  for (const size_t row : order) {
    Json cells;
    for (const size_t column : order)
      cells.push_back(make_matrix_cell(counts[row][column], labels[row], row == column));
    if (has_others) cells.push_back(make_matrix_cell(counts[row].back(), labels[row], false));
    rows.push_back({{"label", labels[row].label}, {"cells", cells}});
  }
  return {{"rows", rows},
          {"row_count", labels.size()},
          {"has_others", has_others},
          {"shows_counts", labels.size() <= kMaxLabelsWithCounts},
          {"digit_count", std::to_string(labels[0].support).size()}};
}

}  // namespace nnsim
