// Counts pairs of true and predicted labels in bounded memory.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace nnsim {

// The number of documents with the label `target` whose prediction was `predicted`.
struct Confusion {
  int32_t target;
  int32_t predicted;
  int64_t document_count;
};

// A Misra-Gries summary: when a new pair exceeds the capacity, every count is decremented.
class ConfusionCounter {
 public:
  // The default holds every pair of 512 labels.
  explicit ConfusionCounter(int64_t max_pairs = 1 << 18) : max_pairs_(max_pairs) {}

  void add(int32_t target, int32_t predicted);

  std::vector<Confusion> get_sorted_confusions() const;
  // An upper bound on how far any count is too low. It is 0 unless max_pairs was exceeded.
  int64_t get_max_undercount() const { return undercount_; }

 private:
  int64_t max_pairs_;
  std::unordered_map<int64_t, int64_t> counts_;  // keyed by target * kMaxLabels + predicted
  int64_t undercount_ = 0;
};

}  // namespace nnsim
