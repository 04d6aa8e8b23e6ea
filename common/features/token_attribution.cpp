#include "common/features/token_attribution.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace nnsim {

Attributions TokenAttributor::attribute(const AttributedDocument& document, int max_count) {
  credits_.clear();
  assign_credits(document);
  sum_credits();

  const auto select_strongest = [&](auto begin, auto end) {
    const auto last = begin + std::min<int64_t>(max_count, end - begin);
    std::ranges::partial_sort(begin, last, end, {}, [](const Total& total) {
      return std::pair(-std::abs(total.weight), total.credits[0].words);
    });
    std::vector<TokenAttribution> attributions;
    attributions.reserve(last - begin);
    for (const Total& total : std::span(begin, last))
      attributions.push_back(describe(total, document));
    return attributions;
  };
  const auto opposing = std::partition(totals_.begin(), totals_.end(),
                                       [](const Total& total) { return total.weight > 0; });
  return {select_strongest(totals_.begin(), opposing), select_strongest(opposing, totals_.end())};
}

void TokenAttributor::add_credit(WordRange words, float weight) {
  if (!credits_.empty() && credits_.back().words == words) {
    credits_.back().weight += weight;
  } else if (words_[words.first].field.data() != words_[words.last].field.data()) {
    // The end of one field and the start of the next make no phrase.
    add_credit({words.first, words.first}, weight / 2);
    add_credit({words.last, words.last}, weight / 2);
  } else {
    uint64_t key = words.last - words.first;
    for (int32_t word = words.first; word <= words.last; ++word)
      key = combine_hashes(key, words_[word].key);
    credits_.push_back({key, words, weight});
  }
}

void TokenAttributor::sum_credits() {
  std::ranges::sort(credits_, {},
                    [](const Credit& credit) { return std::tie(credit.key, credit.words); });
  totals_.clear();
  for (auto first = credits_.begin(), end = first; first != credits_.end(); first = end) {
    double weight = 0;
    for (; end != credits_.end() && end->key == first->key; ++end) weight += end->weight;
    if (const auto rounded = static_cast<float>(weight); rounded != 0 && std::isfinite(rounded))
      totals_.push_back({{first, end}, rounded});
  }
}

TokenAttribution TokenAttributor::describe(const Total& total,
                                           const AttributedDocument& document) const {
  const std::string_view field = words_[total.credits[0].words.first].field;
  TokenAttribution attribution{std::string(field), total.weight, !field.empty(), {}};
  for (const Credit& credit : total.credits) {
    const ByteRange range{words_[credit.words.first].source_range.begin,
                          words_[credit.words.last].source_range.end};
    if (attribution.ranges.empty() || attribution.ranges.back() != range)
      attribution.ranges.push_back(range);
  }
  attribution.text +=
      attribution.ranges[0].get_substring(attribution.in_fields ? document.fields : document.text);
  return attribution;
}

}  // namespace nnsim
