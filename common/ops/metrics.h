// The counters of an evaluation. They are integers, so the summation order does not matter.
#pragma once

#include "common/base/labels.h"
#include "common/ops/top_k.h"

namespace nnsim {

// Compares the probability as rounded to six decimals, like `simulate --threshold`.
NN_HD inline bool reaches_threshold(float probability, double threshold) {
  return probability + 0.5e-6 >= threshold;
}

// Which of a document's labels count as predicted, for micro-F1.
struct DecisionRule {
  double threshold = 0.5;
  bool always_selects_best = true;  // even below the threshold

  NN_HD bool selects(int rank, float probability) const {
    return (always_selects_best && rank == 0) || reaches_threshold(probability, threshold);
  }
};

// Adds predictions to one array of counters, whose layout the get_*_index functions define.
struct CountMetrics {
  static constexpr int kRanks = 5;
  static constexpr int kBins = 15;
  static constexpr int kLevels = 7;
  static constexpr float kProbabilityUnit = 0x1p-24F;
  static constexpr double kPropensityUnit = 0x1p-20;
  enum LabelCount { kSupport, kPredicted, kCorrect, kLabelCounts };

  // A document's level is the last whose threshold its best label reaches.
  NN_HD static double get_level_threshold(int level) {
    constexpr double kThresholds[kLevels] = {0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99};
    return kThresholds[level];
  }

  // Hits at a rank, for documents with label_count targets. kRanks includes all larger counts.
  NN_HD static int64_t get_hit_index(int rank, int64_t label_count) {
    return kRanks * (label_count - 1) + rank;
  }
  // Sums of inverse propensities: of the hits or, if `ideal`, of the targets sorted rarest first.
  NN_HD static int64_t get_propensity_index(int rank, bool ideal) {
    return get_hit_index(rank, kRanks + (ideal ? 2 : 1));
  }
  NN_HD static int64_t get_selected_index(bool is_correct) {
    return get_propensity_index(kRanks, true) + (is_correct ? 1 : 0);
  }
  NN_HD static int64_t get_level_index(int level, bool is_correct) {
    return get_selected_index(is_correct) + 2 * (1 + level);
  }
  NN_HD static int64_t get_bin_index(int bin, bool is_correct) {
    return get_level_index(kLevels + bin, is_correct);
  }
  NN_HD static int64_t get_bin_probability_index(int bin) {
    return get_bin_index(kBins, false) + bin;
  }
  NN_HD static int64_t get_label_index(int64_t label, LabelCount count) {
    return get_bin_probability_index(kBins) + label * kLabelCounts + count;
  }
  static int64_t size(int64_t label_count) { return get_label_index(label_count, kSupport); }

  const Prediction* predictions;  // k for each document, best first
  int k;
  int counted_ranks;  // by a previous op on the same documents, with a smaller k
  DecisionRule rule;
  RaggedView targets;
  uint64_t* counts;
  const uint32_t* inverse_propensities = nullptr;  // by label, if known

  // Calls add(counter, amount) for each counter that the document increases.
  template <class Add>
  NN_HD void count_document(int64_t document, const Add& add) const {
    const Prediction* ranked = predictions + document * k;
    for (int rank = counted_ranks; rank < k; ++rank) {
      const bool is_selected = rule.selects(rank, ranked[rank].probability);
      if (!is_selected && rank >= kRanks) break;
      const bool is_correct = targets.contains(document, ranked[rank].label);
      if (is_correct && rank < kRanks) {
        add(counts + get_hit_index(rank, min<int64_t>(targets.size(document), kRanks)), 1);
        if (inverse_propensities != nullptr)
          add(counts + get_propensity_index(rank, false), inverse_propensities[ranked[rank].label]);
      }
      if (is_selected) add(counts + get_selected_index(is_correct), 1);
      if (rank == 0) count_best(ranked[0], is_correct, add);
    }
    if (counted_ranks > 0) return;
    uint32_t top_weights[kRanks] = {};
    for (int64_t i = targets.starts[document]; i < targets.starts[document + 1]; ++i) {
      add(counts + get_label_index(targets.values[i], kSupport), 1);
      uint32_t weight =
          inverse_propensities != nullptr ? inverse_propensities[targets.values[i]] : 0;
      for (uint32_t& top : top_weights) {
        const uint32_t displaced = min(top, weight);
        top = max(top, weight);
        weight = displaced;
      }
    }
    for (int rank = 0; rank < kRanks && top_weights[rank] > 0; ++rank)
      add(counts + get_propensity_index(rank, true), top_weights[rank]);
  }

  template <class Add>
  NN_HD void count_best(Prediction best, bool is_correct, const Add& add) const {
    const int bin = min(static_cast<int>(best.probability * kBins), kBins - 1);
    int level = 0;
    for (int next = 1; next < kLevels; ++next) {
      level += reaches_threshold(best.probability, get_level_threshold(next)) ? 1 : 0;
    }
    add(counts + get_level_index(level, is_correct), 1);
    add(counts + get_bin_index(bin, is_correct), 1);
    add(counts + get_bin_probability_index(bin),
        static_cast<uint64_t>(best.probability / kProbabilityUnit));
    add(counts + get_label_index(best.label, kPredicted), 1);
    if (is_correct) add(counts + get_label_index(best.label, kCorrect), 1);
  }
};

}  // namespace nnsim
