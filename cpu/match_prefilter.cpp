// Mapping: a worker takes a window through each pass. A word has a bit for each of 64 positions.
// Bound:   loads, two for each 4-gram and one for each shuffle.
#include "cpu/match_prefilter.h"

#include <algorithm>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/match_prefilter.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

using Bytes = hn::CappedTag<uint8_t, 64>;

constexpr int kGramsPerWord = 64 / SimdPrefilter::kGramBytes;

// Holds SimdPrefilter::buckets_by_nibble in registers.
class BucketFinder {
 public:
  explicit HWY_INLINE BucketFinder(const SimdPrefilter& prefilter) : prefilter_(prefilter) {
    for (int k = 0; k < SimdPrefilter::kTestedBytes; ++k)
      tables_[k] = hn::LoadDup128(Bytes(), prefilter.buckets_by_nibble[k]);
  }

  // Writes the candidate buckets of each of 64 positions, and returns a bitmask of the positions
  // that have any. The bytes must be below 0x80.
  HWY_INLINE uint64_t find(const uint8_t* bytes, uint8_t* out) const {
    uint64_t none = 0;
    for (size_t lane = 0; lane < 64; lane += hn::Lanes(Bytes())) {
      auto buckets = look_up_buckets(0, bytes + lane);
      for (int k = 1; k < SimdPrefilter::kTestedBytes; ++k)
        buckets &= look_up_buckets(k, bytes + lane + k);
      hn::StoreU(buckets, Bytes(), out + lane);
      none |= get_mask_bits(Bytes(), hn::Eq(buckets, hn::Zero(Bytes()))) << lane;
    }
    return ~none;
  }

 private:
  // An x86 shuffle ignores bits 4 to 6 of an index.
  HWY_INLINE hn::Vec<Bytes> look_up_buckets(int offset, const uint8_t* bytes) const {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    uint8_t lanes[hn::MaxLanes(Bytes())];
    for (uint8_t& lane : lanes) lane = prefilter_.buckets_by_nibble[offset][*bytes++ & 15];
    return hn::LoadU(Bytes(), lanes);
#else
    return hn::TableLookupBytes(tables_[offset], hn::LoadU(Bytes(), bytes));
#endif
  }

  [[maybe_unused]] const SimdPrefilter& prefilter_;
  hn::Vec<Bytes> tables_[SimdPrefilter::kTestedBytes];
};

uint64_t prefilter_text(const SimdPrefilter& prefilter, const uint8_t* HWY_RESTRICT bytes, int size,
                        MatchWindow& window) {
  static_assert(MatchWindow::kBytes <= 64 * 64);
  const int64_t words = ceil_div(size, 64);
  uint32_t* HWY_RESTRICT cells = window.cells.data();
  uint8_t* HWY_RESTRICT buckets = window.buckets.data();
  // The bytes at both ends are tested by buckets, but are in no 4-gram.
  const uint64_t end_bits = load_chunk(bytes) | load_chunk(bytes + 64 * words);
  uint32_t gram_bits = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < words * kGramsPerWord; ++i) {
    uint32_t gram = 0;
    std::memcpy(&gram, bytes + (i + 1) * sizeof gram - 1, sizeof gram);
    cells[i] = SimdPrefilter::get_cell(gram);
    gram_bits |= gram;
  }
  const uint8_t* low_bytes = bytes;
  if (((end_bits | gram_bits) & 0x8080808080808080) != 0) {
    uint8_t* HWY_RESTRICT nibbles = window.nibbles.data();
    for (int64_t i = 0; i < words * 64 + 64; ++i) nibbles[i] = bytes[i] & 15;
    low_bytes = nibbles;
  }

  uint64_t* HWY_RESTRICT untested = window.untested.data();
  uint64_t pending_words = 0;
  const BucketFinder finder(prefilter);
  for (int64_t word = words - 1; word >= 0; --word) {
    uint64_t bits = finder.find(low_bytes + 64 * word, buckets + 64 * word);
    for (int i = 0; i < kGramsPerWord; ++i)
      bits |= uint64_t{prefilter.cells[cells[word * kGramsPerWord + i]]}
              << SimdPrefilter::kGramBytes * i;
    untested[word] = bits;
    pending_words = 2 * pending_words + (bits != 0 ? 1 : 0);
  }
  if (size % 64 != 0) untested[words - 1] &= ~(~uint64_t{0} << size % 64);
  if (untested[words - 1] == 0) pending_words &= ~(uint64_t{1} << (words - 1));

  // Each round tests one position of every word that has any left, to avoid branch mispredictions.
  uint64_t passed_words = 0;
  window.passed.fill(0);
  while (pending_words != 0) {
    for (uint64_t remaining = std::exchange(pending_words, 0); remaining != 0;
         remaining &= remaining - 1) {
      const int word = std::countr_zero(remaining);
      const uint64_t bits = untested[word];
      const int64_t position = 64 * word + std::countr_zero(bits);
      if (HWY_UNLIKELY(prefilter.has_prefix(
              prefilter.hash_prefix(load_chunk(bytes + position), buckets[position])))) {
        window.passed[word] |= bits & -bits;
        passed_words |= remaining & -remaining;
      }
      untested[word] = bits & (bits - 1);
      pending_words |= uint64_t{untested[word] != 0} << word;
    }
  }
  return passed_words;
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(prefilter_text);

namespace {

// If shared buckets would raise the pass rate by more than this, the shift-or filter is faster.
constexpr double kMaxFalsePassRate = 0.08;
// More short patterns would rarely meet that limit, and are slow to assign to buckets.
constexpr int64_t kMaxShortPatterns = 80;

// A pattern's first chunk.
struct Prefix {
  int size;
  uint64_t chunk;

  int get_nibble(int offset) const { return static_cast<int>(chunk >> 8 * offset & 15); }
};

// In ascending order of size, so the first prefix determines how many bytes are tested.
using Bucket = std::span<const Prefix>;

double estimate_pass_rate(Bucket bucket) {
  constexpr double kEffectiveNibbles = 11;  // the 16 nibbles are not equally frequent in text
  double rate = 1;
  for (int offset = 0; offset < std::min(bucket.front().size, SimdPrefilter::kTestedBytes);
       ++offset) {
    uint32_t nibbles = 0;
    for (const Prefix& prefix : bucket) nibbles |= 1U << prefix.get_nibble(offset);
    rate *= std::min(1.0, std::popcount(nibbles) / kEffectiveNibbles);
  }
  return rate;
}

// Merges the adjacent buckets whose union raises the pass rate least, until kBuckets remain.
std::vector<Bucket> assign_buckets(Bucket prefixes) {
  std::vector<Bucket> buckets;
  for (const Prefix& prefix : prefixes) buckets.emplace_back(&prefix, 1);
  const auto merge_pair = [&](size_t i) {
    return Bucket(buckets[i].begin(), buckets[i + 1].end());
  };
  const auto get_merge_cost = [&](size_t i) {
    return estimate_pass_rate(merge_pair(i)) - estimate_pass_rate(buckets[i]) -
           estimate_pass_rate(buckets[i + 1]);
  };
  while (buckets.size() > SimdPrefilter::kBuckets) {
    size_t best = 0;
    for (size_t i = 1; i + 1 < buckets.size(); ++i)
      best = get_merge_cost(i) < get_merge_cost(best) ? i : best;
    buckets[best] = merge_pair(best);
    buckets.erase(buckets.begin() + static_cast<int64_t>(best) + 1);
  }
  return buckets;
}

uint64_t make_byte_mask(int size) { return ~(~uint64_t{0} << 8 * size); }

void add_bucket(Bucket bucket, size_t index, SimdPrefilter& prefilter) {
  prefilter.prefix_masks[index] = make_byte_mask(bucket.front().size);
  for (int offset = 0; offset < SimdPrefilter::kTestedBytes; ++offset) {
    uint8_t* buckets = prefilter.buckets_by_nibble[offset];
    for (const Prefix& prefix : bucket) buckets[prefix.get_nibble(offset)] |= 1U << index;
    for (int nibble = 0; nibble < 16 && offset >= bucket.front().size; ++nibble)
      buckets[nibble] |= 1U << index;
  }
}

// No bucket before a pattern's own tests more bytes than the pattern has, so the text after an
// occurrence does not change the first bucket that passes it.
void add_prefix(Prefix prefix, SimdPrefilter& prefilter) {
  uint32_t buckets = 0xFF;
  for (int offset = 0; offset < SimdPrefilter::kTestedBytes; ++offset)
    buckets &= prefilter.buckets_by_nibble[offset][prefix.get_nibble(offset)];
  const uint64_t bit = prefilter.hash_prefix(prefix.chunk, buckets);
  prefilter.prefixes[bit / 64] |= uint64_t{1} << bit % 64;
  for (int k = 0; k < SimdPrefilter::kGramBytes && prefix.size >= SimdPrefilter::kLongBytes; ++k)
    prefilter.cells[SimdPrefilter::get_cell(prefix.chunk >> 8 * k)] |=
        1U << (SimdPrefilter::kGramBytes - 1 - k);
}

}  // namespace

std::unique_ptr<const SimdPrefilter> SimdPrefilter::create(const PatternTableView& patterns) {
  if (patterns.pattern_count > kMaxSmallTablePatterns || patterns.shift_or_filter.cells == nullptr)
    return nullptr;
  std::vector<Prefix> prefixes;
  for (uint32_t pattern = 0; pattern < patterns.pattern_count; ++pattern) {
    const uint64_t chunk = patterns.get_first_chunk(pattern);
    prefixes.push_back({static_cast<int>(ceil_div(std::bit_width(chunk), 8)), chunk});
  }
  std::ranges::sort(prefixes, {},
                    [](Prefix prefix) { return std::pair(prefix.size, prefix.chunk); });
  const int64_t short_count =
      std::ranges::count_if(prefixes, [](Prefix prefix) { return prefix.size < kLongBytes; });
  if (short_count > kMaxShortPatterns) return nullptr;
  const std::vector<Bucket> buckets = assign_buckets(Bucket(prefixes).first(short_count));
  double false_pass_rate = 0;
  for (const Bucket bucket : buckets) {
    false_pass_rate += estimate_pass_rate(bucket);
    for (const Prefix& prefix : bucket) false_pass_rate -= estimate_pass_rate({&prefix, 1});
  }
  if (false_pass_rate > kMaxFalsePassRate) return nullptr;

  auto prefilter = std::make_unique<SimdPrefilter>();
  for (size_t index = 0; index < buckets.size(); ++index)
    add_bucket(buckets[index], index, *prefilter);
  prefilter->prefix_masks.back() = make_byte_mask(kLongBytes);
  for (const Prefix prefix : prefixes) add_prefix(prefix, *prefilter);
  return prefilter;
}

uint64_t prefilter_window(const SimdPrefilter& prefilter, const uint8_t* bytes, int size,
                          MatchWindow& window) {
  return HWY_DYNAMIC_DISPATCH(prefilter_text)(prefilter, bytes, size, window);
}

}  // namespace nnsim::cpu
#endif
