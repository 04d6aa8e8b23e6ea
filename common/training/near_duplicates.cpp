#include "common/training/near_duplicates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "common/ops/tokenise.h"

namespace nnsim {
namespace {

// Documents that are equal in one band of their signatures are compared.
constexpr int kBandSize = 3;
constexpr int kBandCount = Signature::kSize / kBandSize;
constexpr int kMinEqualValues = 17;

// Each hash function multiplies both halves of a 32-bit hash, so an element takes a few SSE2
// instructions.
class SignatureBuilder {
 public:
  SignatureBuilder() { signature_.values.fill(INT16_MAX); }

  void add(uint64_t hash) {
    const auto high = static_cast<uint16_t>(hash >> 48);
    const auto low = static_cast<uint16_t>(hash >> 32);
    for (int i = 0; i < Signature::kSize; ++i) {
      const auto value = static_cast<int16_t>((uint32_t{high} * kFactors[0][i]) ^
                                              (uint32_t{low} * kFactors[1][i]));
      signature_.values[i] = min(signature_.values[i], value);
    }
  }
  const Signature& get_signature() const { return signature_; }

 private:
  static constexpr auto kFactors = [] {
    std::array<std::array<uint16_t, Signature::kSize>, 2> factors{};
    uint64_t state = 1;
    for (auto& row : factors) {
      for (uint16_t& factor : row) factor = (state = state * 0xD1342543DE82EF95 + 1) >> 48 | 1;
    }
    return factors;
  }();

  Signature signature_;
};

// Calls visit(earlier, document) for each document whose non-zero key an earlier one has.
void for_each_repeated_key(std::span<const uint64_t> keys, const auto& visit) {
  constexpr size_t kPrefetchDistance = 16;
  struct Slot {
    uint32_t check = 0;
    int32_t document = -1;
  };
  const int shift = std::countl_zero(2 * keys.size() + 1);
  std::vector<Slot> slots(size_t{1} << (64 - shift));
  for (size_t document = 0; document < keys.size(); ++document) {
    __builtin_prefetch(&slots[keys[min(document + kPrefetchDistance, keys.size() - 1)] >> shift]);
    const uint64_t key = keys[document];
    if (key == 0) continue;
    for (size_t index = key >> shift;; index = (index + 1) & (slots.size() - 1)) {
      Slot& slot = slots[index];
      if (slot.document < 0) {
        slot = {static_cast<uint32_t>(key), static_cast<int32_t>(document)};
        break;
      }
      if (slot.check == static_cast<uint32_t>(key) && keys[slot.document] == key) {
        visit(slot.document, static_cast<int32_t>(document));
        break;
      }
    }
  }
}

bool are_near_duplicates(const Signature& first, const Signature& second) {
  int equal_count = 0;
  for (int i = 0; i < Signature::kSize; ++i)
    equal_count += first.values[i] == second.values[i] ? 1 : 0;
  return equal_count >= kMinEqualValues;
}

// Compares each document with the first one that is equal to it in the band.
std::vector<std::pair<int32_t, int32_t>> find_similar_pairs(std::span<const Signature> signatures,
                                                            int64_t band) {
  std::vector<uint64_t> keys(signatures.size());
  for (size_t document = 0; document < keys.size(); ++document) {
    uint64_t values = 0;
    for (const int16_t value :
         std::span(signatures[document].values).subspan(band * kBandSize, kBandSize))
      values = values << 16 | static_cast<uint16_t>(value);
    keys[document] = mix_hash(values);
  }
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for_each_repeated_key(keys, [&](int32_t first, int32_t second) {
    if (are_near_duplicates(signatures[first], signatures[second]))
      pairs.emplace_back(first, second);
  });
  return pairs;
}

// A word's numbers of digits and of other bytes, in the low and the high half.
using ByteCounts = uint32_t;

constexpr auto kCountsByByte = [] {
  std::array<ByteCounts, 256> counts{};
  for (int byte = 0; byte < 256; ++byte)
    counts[byte] = byte >= '0' && byte <= '9' ? 1 : is_word_byte(byte) ? 1 << 16 : 0;
  return counts;
}();

// True for a number, and for a word with three or more digits.
bool is_reference_number(ByteCounts counts) {
  return (counts >> 16 == 0) | ((counts & 0xFFFF) >= 3);
}

// Table rows that differ only in integer cells, such as a reference number, get one signature.
Signature compute_table_signature(std::span<const float> row) {
  constexpr int kMinFractions = 4;
  uint64_t hash = 0;
  int fraction_count = 0;
  for (size_t column = 0; column < row.size(); ++column) {
    const bool is_fraction = std::abs(row[column]) < 0x1p23F &&
                             row[column] != static_cast<float>(static_cast<int32_t>(row[column]));
    if (is_fraction) hash += combine_hashes(column, std::bit_cast<uint32_t>(row[column]));
    fraction_count += is_fraction ? 1 : 0;
  }
  Signature signature;
  for (int i = 0; i < Signature::kSize && fraction_count >= kMinFractions; ++i)
    signature.values[i] = static_cast<int16_t>(combine_hashes(hash, i) >> 48);
  return signature;
}

}  // namespace

Signature compute_text_signature(std::string_view normalised_text) {
  constexpr size_t kMaxBytes = 4 << 10;
  std::string_view text = normalised_text.substr(0, kMaxBytes);
  // Header fields are left out, since all messages of one sender or list share most of them.
  text = text.substr(0, text.find(static_cast<char>(kFieldMark)));
  std::array<uint64_t, kMaxBytes / 2 + 1> hashes;
  std::array<ByteCounts, kMaxBytes / 2 + 1> counts;
  size_t word_count = 0;
  uint64_t hash = 0;
  ByteCounts count = 0;
  // There is no branch, since the lengths of words cannot be predicted.
  const auto add_byte = [&](uint8_t byte) {
    const ByteCounts added = kCountsByByte[byte];
    const uint64_t mask = -static_cast<uint64_t>(added != 0);
    hashes[word_count] = hash;
    counts[word_count] = count;
    word_count += static_cast<size_t>((count != 0) & (added == 0));
    hash = (std::rotl(hash, 7) ^ byte) & mask;
    count = (count + added) & mask;
  };
  std::ranges::for_each(text, add_byte);
  add_byte(' ');
  if (word_count == 0) return {};

  // A text that is mostly numbers consists of them.
  const size_t reference_count =
      std::ranges::count_if(std::span(counts).first(word_count), is_reference_number);
  const bool skips_references = 2 * reference_count <= word_count;
  SignatureBuilder builder;
  uint64_t previous = 0;
  for (size_t word = 0; word < word_count; ++word) {
    if (skips_references && is_reference_number(counts[word])) continue;
    builder.add(combine_hashes(std::exchange(previous, hashes[word]), hashes[word]));
  }
  builder.add(combine_hashes(previous, 0));
  return builder.get_signature();
}

Signature compute_numeric_signature(std::string_view row, const InputSchema& schema) {
  if (row.empty() || schema.kind == InputSchema::kImages) return {};
  if (schema.kind == InputSchema::kTable)
    return compute_table_signature(
        {reinterpret_cast<const float*>(row.data()), row.size() / sizeof(float)});
  SignatureBuilder builder;
  for (const IndexedValue entry : std::span(reinterpret_cast<const IndexedValue*>(row.data()),
                                            row.size() / sizeof(IndexedValue)))
    builder.add(combine_hashes(0, entry.index));
  return builder.get_signature();
}

std::vector<int32_t> group_equal_keys(std::span<const uint64_t> keys) {
  std::vector<int32_t> firsts(keys.size());
  std::ranges::iota(firsts, 0);
  for_each_repeated_key(keys, [&](int32_t first, int32_t document) { firsts[document] = first; });
  return firsts;
}

// Mapping: a worker owns a band. Only the similar pairs that it finds are merged serially.
std::vector<int32_t> group_near_duplicates(std::span<const uint64_t> content_hashes,
                                           std::span<const Signature> signatures,
                                           const InputSchema& schema, ThreadPool& pool) {
  std::vector<int32_t> exact;
  std::array<std::vector<std::pair<int32_t, int32_t>>, kBandCount> pairs;
  pool.run(kBandCount + 1, [&](int64_t band, int) {
    if (band == kBandCount) {
      exact = group_equal_keys(content_hashes);
      return;
    }
    // Sparse rows that became dense ones have most of their indices in common.
    if (schema.kind == InputSchema::kSparse && schema.is_dense()) return;
    pairs[band] = find_similar_pairs(signatures, band);
  });
  // This is a union-find forest, in which a parent precedes its children.
  std::vector<int32_t> parents = exact;
  const auto find_root = [&](int32_t document) {
    while (parents[document] != document) document = parents[document] = parents[parents[document]];
    return document;
  };
  for (const auto& [first, second] : pairs | std::views::join) {
    const int32_t first_root = find_root(first);
    const int32_t second_root = find_root(second);
    parents[max(first_root, second_root)] = min(first_root, second_root);
  }
  for (int32_t& parent : parents) parent = parents[parent];
  // Numeric rows that are nearly all alike in this way have only a few levels in those columns, or
  // the same indices with other values.
  constexpr int64_t kMaxMeanNumericGroup = 10;
  const bool is_collapsed = schema.kind != InputSchema::kText &&
                            kMaxMeanNumericGroup * count_groups(parents) < count_groups(exact);
  return is_collapsed ? exact : parents;
}

int64_t count_groups(std::span<const int32_t> firsts) {
  int64_t count = 0;
  for (int32_t document = 0; document < std::ssize(firsts); ++document)
    count += firsts[document] == document ? 1 : 0;
  return count;
}

}  // namespace nnsim
