#include "common/evaluation/confusion_counter.h"

#include <algorithm>
#include <tuple>

#include "common/base/labels.h"

namespace nnsim {

void ConfusionCounter::add(int32_t target, int32_t predicted) {
  ++counts_[int64_t{target} * kMaxLabels + predicted];
  if (std::ssize(counts_) <= max_pairs_) return;
  ++undercount_;
  for (auto pair = counts_.begin(); pair != counts_.end();) {
    pair = --pair->second == 0 ? counts_.erase(pair) : std::next(pair);
  }
}

std::vector<Confusion> ConfusionCounter::get_sorted_confusions() const {
  std::vector<Confusion> confusions;
  confusions.reserve(counts_.size());
  for (const auto& [pair, document_count] : counts_) {
    confusions.push_back({static_cast<int32_t>(pair / kMaxLabels),
                          static_cast<int32_t>(pair % kMaxLabels), document_count});
  }
  std::ranges::sort(confusions, {}, [](const Confusion& confusion) {
    return std::tuple(-confusion.document_count, confusion.target, confusion.predicted);
  });
  return confusions;
}

}  // namespace nnsim
