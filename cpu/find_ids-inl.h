// The passes that both tokenisers share: from flags to token positions, and from keys to ids.
#if defined(NN_CPU_FIND_IDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NN_CPU_FIND_IDS_INL_H
#undef NN_CPU_FIND_IDS_INL_H
#else
#define NN_CPU_FIND_IDS_INL_H
#endif

#include <algorithm>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Writes the position of each flag that is 0xFF, and returns their count.
inline int64_t find_flag_positions(Array<uint8_t>& flags, Array<uint32_t>& edges) {
  uint8_t* is_edge = flags.data();
  const int64_t size = flags.size();
  std::fill_n(is_edge + size, kPaddingBytes, 0);

  const hn::CappedTag<uint8_t, 64> tag;
  uint32_t* out = edges.resize(size + kLanes);
  auto positions = hn::Iota(Words(), 0);
  for (int64_t base = 0; base < size; base += 64) {
    uint64_t bits = 0;
    for (size_t lane = 0; lane < 64; lane += hn::Lanes(tag)) {
      bits |= get_mask_bits(tag, hn::MaskFromVec(hn::LoadU(tag, is_edge + base + lane))) << lane;
    }
    for (int lane = 0; lane < 64; lane += kLanes) {
      const LaneCompressor flagged(bits >> lane);
      flagged.store(positions, out);
      out += flagged.count();
      positions = hn::Add(positions, hn::Set(Words(), kLanes));
    }
  }
  return out - edges.data();
}

#if HWY_TARGET <= HWY_AVX2

using Group = hn::FixedTag<uint32_t, kGroupSlots>;
using KeyPairs = hn::Repartition<uint64_t, Group>;

// Other workers may be filling these slots. C++ has no atomic vector load, but on x86 a vector load
// reads each slot atomically and in order with later loads, as load_entry does. ThreadSanitizer
// does not know that, so it gets load_entry itself.
HWY_INLINE hn::Vec<Group> load_group(VocabularyView vocabulary, uint32_t home) {
#ifdef __SANITIZE_THREAD__
  uint32_t entries[kGroupSlots];
  for (int slot = 0; slot < kGroupSlots; ++slot) entries[slot] = vocabulary.load_entry(home + slot);
  return hn::LoadU(Group(), entries);
#else
  hn::Vec<Group> entries;
  asm volatile("vmovdqu %1, %0"
               : "=x"(entries.raw)
               : "m"(*reinterpret_cast<const uint32_t (*)[kGroupSlots]>(vocabulary.slots + home)));
  return entries;
#endif
}

// The minimum lane and the last lane of each of some groups. With two or four groups, the halves of
// each vector are not yet combined.
struct GroupReduction {
  hn::Vec<Group> minimum;
  hn::Vec<Group> last;
};

// Reduces the groups at `homes`, after adding an offset to each.
template <int Groups>
HWY_INLINE GroupReduction reduce_groups(VocabularyView vocabulary, const uint32_t* homes,
                                        const uint32_t* offsets) {
  if constexpr (Groups == 1) {
    const auto sums = hn::Add(hn::Set(Group(), *offsets), load_group(vocabulary, *homes));
    return {sums, sums};
  } else {
    constexpr int kHalf = Groups / 2;
    const GroupReduction a = reduce_groups<kHalf>(vocabulary, homes, offsets);
    const GroupReduction b = reduce_groups<kHalf>(vocabulary, homes + kHalf, offsets + kHalf);
    if constexpr (Groups == kGroupSlots) {
      return {hn::Min(hn::ConcatLowerLower(Group(), b.minimum, a.minimum),
                      hn::ConcatUpperUpper(Group(), b.minimum, a.minimum)),
              hn::ConcatUpperUpper(Group(), b.last, a.last)};
    } else {
      const std::conditional_t<Groups == 2, Group, KeyPairs> runs;
      const auto lower = [&](auto x, auto y) HWY_ATTR {
        return hn::BitCast(Group(),
                           hn::InterleaveLower(runs, hn::BitCast(runs, x), hn::BitCast(runs, y)));
      };
      const auto upper = [&](auto x, auto y) HWY_ATTR {
        return hn::BitCast(Group(),
                           hn::InterleaveUpper(runs, hn::BitCast(runs, x), hn::BitCast(runs, y)));
      };
      return {hn::Min(lower(a.minimum, b.minimum), upper(a.minimum, b.minimum)),
              upper(a.last, b.last)};
    }
  }
}

// Bitmasks over up to 64 keys: whether the home group has the key's tag, and whether it is full.
struct Guesses {
  uint64_t tagged = 0;
  uint64_t full = 0;
};

// Writes whole vectors of the ids that the keys' tags suggest, and the same to `indices` with 0 for
// none. While other workers insert keys a group may be stale, and then a key counts as missing.
HWY_INLINE Guesses guess_ids(VocabularyView vocabulary, const uint64_t* keys, int64_t count,
                             uint32_t* HWY_RESTRICT ids, uint32_t* HWY_RESTRICT indices) {
  uint32_t offsets[64];  // map an entry with the key's tag to its id, and others higher
  for (int64_t i = 0; i < count; i += kGroupSlots) {
#pragma GCC unroll 1
    for (int64_t j = i; j < i + kGroupSlots; ++j) {
      indices[j] = vocabulary.get_home_slot(keys[j]);
      offsets[j] = ~vocabulary.get_tag(keys[j]);
    }
  }
  Guesses guesses;
  for (int64_t i = 0; i < count; i += kGroupSlots) {
    const auto [minimum, last] = reduce_groups<kGroupSlots>(vocabulary, indices + i, offsets + i);
    const auto has_tag = hn::Lt(minimum, hn::Set(Group(), vocabulary.get_slot_mask()));
    hn::StoreU(hn::IfThenElseZero(has_tag, minimum), Group(), indices + i);
    hn::StoreU(hn::IfThenElse(has_tag, minimum, hn::Set(Group(), kNoFeature)), Group(), ids + i);
    guesses.tagged |= get_mask_bits(Group(), has_tag) << i;
    guesses.full |= get_mask_bits(Group(), hn::Ne(last, hn::LoadU(Group(), offsets + i))) << i;
  }
  return guesses;
}

// Returns a bitmask of the up to 64 keys that differ from stored[indices[i]].
HWY_INLINE uint64_t find_differing_keys(const uint64_t* stored, const uint32_t* indices,
                                        const uint64_t* keys, int64_t count) {
  uint64_t differing = 0;
  for (int64_t i = 0; i < count; i += 4) {
    const uint64_t gathered[] = {stored[indices[i]], stored[indices[i + 1]], stored[indices[i + 2]],
                                 stored[indices[i + 3]]};
    const auto differs = hn::Ne(hn::LoadU(KeyPairs(), gathered), hn::LoadU(KeyPairs(), keys + i));
    differing |= get_mask_bits(KeyPairs(), differs) << i;
  }
  return differing;
}

// Fills scratch.ids as VocabularyView::find would.
// Bound: instructions and cache misses. So all instructions but the loads work on eight keys, and
//   each run of keys is verified only after the next run has been guessed and prefetched.
inline void find_ids(VocabularyView vocabulary, TextScratch& scratch) {
  const uint64_t* keys = scratch.keys.data();
  const int64_t size = scratch.keys.size();
  uint32_t* ids = scratch.ids.resize(size);
  uint32_t* indices = scratch.pending.resize(size);
  const auto get_run_size = [size](int64_t first) { return std::min<int64_t>(64, size - first); };
  const auto guess = [&](int64_t first) HWY_ATTR {
    const int64_t count = get_run_size(first);
    const Guesses guesses =
        guess_ids(vocabulary, keys + first, count, ids + first, indices + first);
#pragma GCC unroll 8
    for (int64_t i = first; i < first + count; ++i) hwy::Prefetch(vocabulary.keys + indices[i]);
    return guesses;
  };
  Guesses next = guess(0);
  for (int64_t first = 0; first < size; first += 64) {
    const auto [tagged, full] = std::exchange(next, guess(first + 64));
    const int64_t count = get_run_size(first);
    uint64_t unverified = ~tagged & full;
    if (tagged != 0)
      unverified |=
          tagged & find_differing_keys(vocabulary.keys, indices + first, keys + first, count);
    for (unverified &= ~uint64_t{0} >> (64 - count); unverified != 0;
         unverified &= unverified - 1) {
      const int64_t i = first + std::countr_zero(unverified);
      ids[i] = vocabulary.find(keys[i]);
    }
  }
}

#else

inline void find_ids(VocabularyView vocabulary, TextScratch& scratch) {
  uint32_t* ids = scratch.ids.resize(scratch.keys.size());
  for (int64_t i = 0; i < scratch.keys.size(); ++i) ids[i] = vocabulary.find(scratch.keys[i]);
}

#endif

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
