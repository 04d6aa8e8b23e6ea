// Mapping: a worker takes a window of a few kilobytes through each pass. Branch-free vector passes
//   select candidate positions, and the functions of ops/match.h then verify them.
// Bound:   instructions if few positions match; cache misses and mispredicted branches if most do.
#include <bit>

#include "common/backend/scanner.h"
#include "cpu/backend.h"
#include "cpu/match_prefilter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/match.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

// Returns a bitmask of the 64 bytes that differ from `value`.
HWY_INLINE uint64_t get_unequal_bits(uint8_t value, const uint8_t* bytes) {
  const hn::CappedTag<uint8_t, 64> tag;
  uint64_t bits = 0;
  for (size_t lane = 0; lane < 64; lane += hn::Lanes(tag))
    bits |= get_mask_bits(tag, hn::Ne(hn::LoadU(tag, bytes + lane), hn::Set(tag, value))) << lane;
  return bits;
}

// Fills excluded_sizes with the complement of get_candidate_sizes or, with a kStride of 2, a subset
// of it. A trigram's cell covers the eight positions up to its own, so one load serves them all.
template <int kStride>
void apply_shift_or(ShiftOrFilter filter, const uint8_t* HWY_RESTRICT bytes, int size,
                    MatchWindow& window) {
  uint8_t* HWY_RESTRICT out = window.excluded_sizes.data();
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  for (int i = 0; i < size; ++i)
    out[MatchWindow::kShiftOrLag + i] = ~filter.get_candidate_sizes(bytes + i);
#else
  const auto last_cell = static_cast<uint16_t>(filter.last_cell);
  const int64_t count = ceil_div(size + kChunkBytes, 64) * 32;
  for (int parity = 0; parity < 2; parity += kStride) {
    uint16_t* HWY_RESTRICT grams = window.grams[parity].data();
    for (int64_t i = 0; i < count; ++i) {
      uint16_t pair = 0;
      uint16_t next_pair = 0;
      std::memcpy(&pair, bytes + parity + 2 * i, sizeof pair);
      std::memcpy(&next_pair, bytes + parity + 2 * i + 2, sizeof pair);
      grams[i] = ShiftOrFilter::pack_gram(pair, next_pair) & last_cell;
    }
  }

  int64_t pair_index = 0;
  const hn::Full128<uint8_t> tag;
  const hn::Full64<uint8_t> half;
  const auto load_cell = [&](int offset) HWY_ATTR {
    if (offset % kStride != 0) return hn::Zero(tag);
    const auto* source = reinterpret_cast<const uint8_t*>(
        filter.cells + window.grams[offset % 2][pair_index + offset / 2]);
    // The load has cleared the upper half, which Highway would do again.
    return decltype(hn::Zero(tag)){hn::LoadU(half, source).raw};
  };
  auto carried = hn::Zero(tag);
  for (; 2 * pair_index < size + kChunkBytes; pair_index += kChunkBytes / 2) {
    const auto even = load_cell(0) | hn::ShiftLeftBytes<2>(tag, load_cell(2)) |
                      hn::ShiftLeftBytes<4>(tag, load_cell(4)) |
                      hn::ShiftLeftBytes<6>(tag, load_cell(6));
    const auto odd =
        hn::ShiftLeftBytes<1>(tag, load_cell(1)) | hn::ShiftLeftBytes<3>(tag, load_cell(3)) |
        hn::ShiftLeftBytes<5>(tag, load_cell(5)) | hn::ShiftLeftBytes<7>(tag, load_cell(7));
    hn::StoreU(hn::LowerHalf(half, even | odd | carried), half, out + 2 * pair_index);
    carried = hn::ShiftRightBytes<kChunkBytes>(tag, even | odd);
  }
#endif
  std::fill_n(out + MatchWindow::kShiftOrLag + size, 64, 0xFF);
}

// Adds the patterns at first + i for each set bit i. sizes(i) is a superset of get_candidate_sizes.
template <class Sizes>
HWY_INLINE void verify_candidates(const PatternTableView& patterns, FoldedView text, int64_t first,
                                  uint64_t bits, const Sizes& sizes, HitList& hits) {
  for (; bits != 0; bits &= bits - 1) {
    const int64_t covered = hits.get_min_begin() - first;
    if (covered >= 64) break;
    bits &= ~uint64_t{0} << std::max<int64_t>(covered, 0);
    if (bits == 0) break;
    const int bit = std::countr_zero(bits);
    const int64_t start = first + bit;
    const uint8_t* cursor = text.bytes + start;
    const auto emit = [&](int bytes, uint32_t pattern)
                          HWY_ATTR { hits.add(start, bytes, pattern); };
    if (patterns.substrings) {
      for_each_substring(patterns, cursor, text.size_bytes - start, sizes(bit), emit);
    } else if (starts_token(cursor)) {
      for_each_phrase(patterns, cursor, get_token_size(cursor), emit);
    }
  }
}

HWY_FLATTEN void scan_by_shift_or(const PatternTableView& view, FoldedView text, int64_t begin,
                                  int size, MatchWindow& window, HitList& hits) {
  // Every second trigram suffices for a small table, if one always covers two bytes of a pattern.
  constexpr int kMinStridedPatternBytes = 3;
  const PatternTableView patterns = view;
  if (patterns.min_pattern_bytes >= kMinStridedPatternBytes &&
      patterns.pattern_count <= kMaxSmallTablePatterns) {
    apply_shift_or<2>(patterns.shift_or_filter, text.bytes + begin, size, window);
  } else {
    apply_shift_or<1>(patterns.shift_or_filter, text.bytes + begin, size, window);
  }
  for (int base = 0; base < size; base += 64) {
    const uint8_t* excluded_sizes = window.excluded_sizes.data() + MatchWindow::kShiftOrLag + base;
    verify_candidates(
        patterns, text, begin + base, get_unequal_bits(0xFF, excluded_sizes),
        [&](int bit) { return excluded_sizes[bit] ^ 0xFFU; }, hits);
  }
}

HWY_FLATTEN void scan_by_prefilter(const PatternTableView& patterns, const SimdPrefilter& prefilter,
                                   FoldedView text, int64_t begin, int size, MatchWindow& window,
                                   HitList& hits) {
  for (uint64_t words = prefilter_window(prefilter, text.bytes + begin, size, window); words != 0;
       words &= words - 1) {
    const int word = std::countr_zero(words);
    const int64_t first = begin + int64_t{64} * word;
    verify_candidates(
        patterns, text, first, window.passed[word],
        [&](int bit) {
          return patterns.shift_or_filter.get_candidate_sizes(text.bytes + first + bit);
        },
        hits);
  }
}

// Fills window.starts with the tokens that could start a pattern, and returns their count. Also
// fills window.boundaries with a bit for each token boundary, up to 64 bytes past the window.
int find_tokens(const uint8_t* HWY_RESTRICT bytes, int size, bool only_words, MatchWindow& window) {
  uint8_t* HWY_RESTRICT is_boundary = window.is_boundary.data();
  uint8_t* HWY_RESTRICT is_start = window.is_start.data();
  const int64_t marked = ceil_div(size, 64) * 64 + 64;
  const uint8_t any_token = only_words ? 0 : 1;
  for (int64_t i = 0; i < marked; ++i) {
    is_boundary[i] = is_same_token(bytes[i - 1], bytes[i]) ? 0 : 1;
    is_start[i] =
        starts_token(bytes + i) & (any_token | is_same_token(bytes[i], kCharacterEndMark));
  }
  std::fill_n(is_start + size, 64, 0);
  for (int base = 0; base < marked; base += 64)
    window.boundaries[base / 64] = get_unequal_bits(0, is_boundary + base);
  uint32_t* out = window.starts.data();
  for (int base = 0; base < size; base += 64)
    out = append_positions(get_unequal_bits(0, is_start + base), base, out);
  return static_cast<int>(out - window.starts.data());
}

// measure_token saturates at this size.
constexpr int kMaxMeasuredBytes = 56;

HWY_INLINE int measure_token(const MatchWindow& window, uint32_t start) {
  const auto* boundaries = reinterpret_cast<const uint8_t*>(window.boundaries.data());
  const uint64_t following = load_chunk(boundaries + start / 8) >> (start % 8) >> 1;
  return 1 + std::countr_zero(following | uint64_t{1} << (kMaxMeasuredBytes - 1));
}

// Fills window.candidates with the tokens that pass the Bloom filter, and returns their count. Two
// short loops overlap more cache misses than one long loop would.
int filter_tokens(const PatternTableView& patterns, const uint8_t* bytes, int token_count,
                  MatchWindow& window) {
  for (int64_t i = 0; i < token_count; ++i) {
    const uint8_t* cursor = bytes + window.starts[i];
    const int token_bytes = measure_token(window, window.starts[i]);
    window.keys[i] = PatternTableView::compute_prefix_key(cursor, token_bytes);
    window.flags[i] = PatternTableView::get_prefix_flags(cursor, token_bytes);
  }
  uint8_t* passes = window.is_start.data();
  for (int64_t i = 0; i < token_count; ++i) {
    window.flags[i] &= patterns.filter.get_flags(window.keys[i]);
    passes[i] = window.flags[i] != 0 ? 1 : 0;
  }
  std::fill_n(passes + token_count, 64, 0);
  int count = 0;
  for (int base = 0; base < token_count; base += 64) {
    for (uint64_t bits = get_unequal_bits(0, passes + base); bits != 0; bits &= bits - 1) {
      const int i = base + std::countr_zero(bits);
      const uint32_t start = window.starts[i];
      window.candidates[count++] = {window.keys[i], start, measure_token(window, start),
                                    window.flags[i], kNoPattern};
      hwy::Prefetch(patterns.table.slots + patterns.table.get_home_slot(window.keys[i]));
    }
  }
  return count;
}

// Guesses the pattern that equals each candidate's whole token. Each pass prefetches what the next
// one reads. Long tokens take more passes, so they are listed separately.
void guess_patterns(const PatternTableView& patterns, const uint8_t* bytes,
                    std::span<Candidate> candidates, MatchWindow& window) {
  uint32_t* long_end = window.starts.data();
  for (size_t i = 0; i < candidates.size(); ++i) {
    *long_end = i;
    long_end += candidates[i].token_bytes > kChunkBytes ? 1 : 0;
  }
  const std::span<const uint32_t> long_indices(window.starts.data(), long_end);
  for (const uint32_t i : long_indices) {
    Candidate& candidate = candidates[i];
    if (candidate.token_bytes == kMaxMeasuredBytes)
      candidate.token_bytes = get_token_size(bytes + candidate.start);
    candidate.key = PrefixKeys{bytes + candidate.start}.advance_to(candidate.token_bytes);
    hwy::Prefetch(patterns.table.slots + patterns.table.get_home_slot(candidate.key));
    hwy::Prefetch(patterns.filter.words + (candidate.key >> patterns.filter.shift));
  }
  for (Candidate& candidate : candidates) {
    const uint32_t pattern = patterns.table.get_entry_id(
        patterns.table.slots[guess_slot(patterns.table, candidate.key)]);
    candidate.pattern = pattern + (pattern == kNoPattern ? 1 : 0);
    hwy::Prefetch(patterns.table.keys + candidate.pattern);
  }
  for (const uint32_t i : long_indices) {
    Candidate& candidate = candidates[i];
    candidate.flags =
        patterns.filter.get_flags(candidate.key) &
        (kIsPattern | get_continuation_flag(bytes[candidate.start + candidate.token_bytes]));
    hwy::Prefetch(patterns.long_bytes + patterns.long_starts[candidate.pattern]);
  }
}

HWY_FLATTEN void scan_by_tokens(const PatternTableView& view, FoldedView text, int64_t begin,
                                int size, MatchWindow& window, HitList& hits) {
  const PatternTableView patterns = view;
  const uint8_t* bytes = text.bytes + begin;
  const int token_count = find_tokens(bytes, size, patterns.starts_with_words_only, window);
  const std::span candidates(window.candidates.data(),
                             filter_tokens(patterns, bytes, token_count, window));
  guess_patterns(patterns, bytes, candidates, window);
  for (const Candidate& candidate : candidates) {
    const int64_t start = begin + candidate.start;
    if (start < hits.get_min_begin()) continue;
    const uint8_t* cursor = text.bytes + start;
    const auto emit = [&](int found_bytes, uint32_t pattern)
                          HWY_ATTR { hits.add(start, found_bytes, pattern); };
    if (candidate.flags == kIsPattern && patterns.table.keys[candidate.pattern] == candidate.key &&
        patterns.matches_bytes(candidate.pattern, cursor, candidate.token_bytes)) {
      emit(candidate.token_bytes, candidate.pattern);
    } else if (candidate.flags != 0) {
      for_each_phrase(patterns, cursor, candidate.token_bytes, emit);
    }
  }
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim::cpu {

HWY_EXPORT(scan_by_shift_or);
HWY_EXPORT(scan_by_tokens);
HWY_EXPORT(scan_by_prefilter);

namespace {

class CpuScanner final : public Scanner {
 public:
  CpuScanner(const PatternTableView& patterns, int worker_count, int64_t batch_bytes)
      : patterns_(patterns),
        prefilter_(SimdPrefilter::create(patterns)),
        batch_bytes_(batch_bytes),
        windows_(worker_count) {}

  int64_t get_batch_bytes() const override { return batch_bytes_; }
  Memory* get_pinned_memory() override { return nullptr; }

  void find(FoldedView text, int worker, std::vector<Hit>& hits) override {
    hits.clear();
    scan(text, worker, hits, [] {});
  }

  int64_t count(FoldedView text, int worker) override {
    std::vector<Hit>& hits = windows_[worker].pending_hits;
    int64_t total = 0;
    scan(text, worker, hits, [&] {
      for (const Hit& hit : hits) total += patterns_.get_entry_count(hit.pattern);
      hits.clear();
    });
    return total;
  }

  int64_t count_resident(FoldedView text) override { return count(text, 0); }

 private:
  template <class OnWindowEnd>
  void scan(FoldedView text, int worker, std::vector<Hit>& hits, const OnWindowEnd& on_window_end) {
    HitList list(hits, patterns_.overlapping);
    for (int64_t begin = 1; begin < text.size_bytes; begin += MatchWindow::kBytes) {
      const auto size =
          static_cast<int>(std::min<int64_t>(MatchWindow::kBytes, text.size_bytes - begin));
      if (prefilter_) {
        HWY_DYNAMIC_DISPATCH(scan_by_prefilter)
        (patterns_, *prefilter_, text, begin, size, windows_[worker], list);
      } else if (patterns_.shift_or_filter.cells != nullptr) {
        HWY_DYNAMIC_DISPATCH(scan_by_shift_or)(patterns_, text, begin, size, windows_[worker],
                                               list);
      } else {
        HWY_DYNAMIC_DISPATCH(scan_by_tokens)(patterns_, text, begin, size, windows_[worker], list);
      }
      on_window_end();
    }
  }

  PatternTableView patterns_;
  std::unique_ptr<const SimdPrefilter> prefilter_;
  int64_t batch_bytes_;
  std::vector<MatchWindow> windows_;
};

}  // namespace

std::unique_ptr<Scanner> CpuBackend::create_scanner(const PatternTableView& patterns) {
  // Matching is so fast that the barrier after each default-sized batch would be a large overhead.
  const int64_t batch_multiple = pool_.get_thread_count() > 1 ? 8 : 4;
  return std::make_unique<CpuScanner>(patterns, pool_.get_thread_count(),
                                      batch_multiple * info_.text_batch_bytes);
}

}  // namespace nnsim::cpu
#endif
