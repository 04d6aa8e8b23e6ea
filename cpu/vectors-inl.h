// Vector helpers. Like every -inl.h file, this is compiled once for each SIMD target.
#if defined(NN_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NN_CPU_VECTORS_INL_H
#undef NN_CPU_VECTORS_INL_H
#else
#define NN_CPU_VECTORS_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <bit>

#include "common/backend/backend.h"
#include "cpu/scratch.h"

HWY_BEFORE_NAMESPACE();
namespace nnsim::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kRowAlignment>;
using Words = hn::RebindToUnsigned<Floats>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());
// This many accumulator vectors leave enough registers for the operands.
constexpr int kSumVectors = 8;

HWY_INLINE Vector load(const float* source) { return hn::LoadU(Floats(), source); }

HWY_INLINE Vector load(const Half* source) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(Floats(),
                       hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(source)));
}

HWY_INLINE Vector load(const int8_t* source) {
  const hn::Rebind<int8_t, Floats> bytes;
  return hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), hn::LoadU(bytes, source)));
}

HWY_INLINE void store(Vector values, float* target) { hn::StoreU(values, Floats(), target); }

HWY_INLINE void store(Vector values, Half* target) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(target));
}

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

HWY_INLINE float reduce_sum(Vector values) { return hn::GetLane(hn::SumOfLanes(Floats(), values)); }

HWY_INLINE float reduce_max(Vector values) { return hn::GetLane(hn::MaxOfLanes(Floats(), values)); }

// Returns lane i of the mask as bit i.
template <class Tag>
HWY_INLINE uint64_t get_mask_bits(Tag tag, hn::Mask<Tag> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// Writes base + i for each set bit i, and returns the end. It always writes a multiple of 16
// values, which makes the trip count predictable.
HWY_INLINE uint32_t* append_positions(uint64_t bits, int64_t base, uint32_t* out) {
  uint32_t* end = out + std::popcount(bits);
  for (; out < end; out += 16) {
    // With the top bit set, the compiler needs no branch for a zero argument.
    for (int i = 0; i < 16; ++i, bits &= bits - 1)
      out[i] = base + std::countr_zero(bits | uint64_t{1} << 63);
  }
  return end;
}

// Returns the first slot of the key's home group that is empty or has its tag, or else the last.
HWY_INLINE uint32_t guess_slot(VocabularyView vocabulary, uint64_t key) {
  const hn::CappedTag<uint32_t, kGroupSlots> group;
  const uint32_t home = vocabulary.get_home_slot(key);
  const auto entries = hn::LoadU(group, vocabulary.slots + home);
  const auto tags = hn::And(entries, hn::Set(group, ~vocabulary.get_slot_mask()));
  const auto stops = hn::Or(hn::Eq(entries, hn::Zero(group)),
                            hn::Eq(tags, hn::Set(group, vocabulary.get_tag(key))));
  return home +
         std::countr_zero(get_mask_bits(group, stops) | uint64_t{1} << (hn::MaxLanes(group) - 1));
}

HWY_INLINE uint64_t get_nonzero_bits(const float* source) {
  return get_mask_bits(Floats(), hn::Ne(load(source), hn::Zero(Floats())));
}

HWY_INLINE float sum_squares(const float* values, int64_t count) {
  Vector squares = hn::Zero(Floats());
  for (int64_t i = 0; i < count; i += kLanes) {
    squares = hn::MulAdd(load(values + i), load(values + i), squares);
  }
  return reduce_sum(squares);
}

// Stores the selected lanes of a vector contiguously, and may overwrite the rest of a vector after
// them. Below AVX-512, Highway 1.0.3's CompressStore copies its whole table in every call.
class LaneCompressor {
 public:
  // Bit i selects lane i, and higher bits are ignored.
  explicit HWY_INLINE LaneCompressor(uint64_t bits) : bits_(bits & ((1U << kLanes) - 1)) {}
  explicit HWY_INLINE LaneCompressor(hn::Mask<Words> selected)
      : bits_(get_mask_bits(Words(), selected)) {}

  HWY_INLINE int64_t count() const { return std::popcount(bits_); }

  HWY_INLINE void store(hn::Vec<Words> values, uint32_t* target) const {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
    static constexpr auto kOrders = [] {
      std::array<std::array<uint8_t, kLanes>, 1 << kLanes> orders{};
      for (size_t bits = 0; bits < orders.size(); ++bits) {
        for (int lane = 0, count = 0; lane < kLanes; ++lane) {
          if ((bits >> lane & 1) != 0) orders[bits][count++] = lane;
        }
      }
      return orders;
    }();
    const auto order = hn::LoadU(hn::Rebind<uint8_t, Words>(), kOrders[bits_].data());
    const auto indices = hn::IndicesFromVec(Words(), hn::PromoteTo(Words(), order));
    hn::StoreU(hn::TableLookupLanes(values, indices), Words(), target);
#else
    const auto selected = hn::LoadMaskBits(Words(), reinterpret_cast<const uint8_t*>(&bits_));
    hn::StoreU(hn::Compress(values, selected), Words(), target);
#endif
  }

  HWY_INLINE void store(Vector values, float* target) const {
    store(hn::BitCast(Words(), values), reinterpret_cast<uint32_t*>(target));
  }

 private:
  uint64_t bits_;
};

// Copies the values whose mark is 0, and returns their count. `out` needs one vector of padding.
HWY_INLINE int64_t compress_where_zero(const uint32_t* values, const uint32_t* marks, int64_t count,
                                       uint32_t* out) {
  int64_t packed = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const LaneCompressor zero(hn::And(hn::Eq(hn::LoadU(Words(), marks + i), hn::Zero(Words())),
                                      hn::FirstN(Words(), count - i)));
    zero.store(hn::LoadU(Words(), values + i), out + packed);
    packed += zero.count();
  }
  return packed;
}

// The same for the indices of the values that equal `target`.
HWY_INLINE int64_t compress_equal_positions(const uint32_t* values, uint32_t target, int64_t count,
                                            uint32_t* out) {
  int64_t packed = 0;
  auto positions = hn::Iota(Words(), 0);
  const auto pack = [&](int64_t i, uint64_t lanes) HWY_ATTR {
    const LaneCompressor equal(
        get_mask_bits(Words(), hn::Eq(hn::LoadU(Words(), values + i), hn::Set(Words(), target))) &
        lanes);
    equal.store(positions, out + packed);
    packed += equal.count();
    positions = hn::Add(positions, hn::Set(Words(), kLanes));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) pack(i, ~uint64_t{0});
  pack(i, (uint64_t{1} << (count - i)) - 1);
  return packed;
}

template <class T>
HWY_INLINE void prefetch(const T* source, int64_t count) {
  constexpr int64_t kLineElements = 64 / sizeof(T);
  for (int64_t i = 0; i < count; i += kLineElements) hwy::Prefetch(source + i);
}

// Also acquires exclusive ownership of the cache lines. Highway has no such hint.
template <class T>
HWY_INLINE void prefetch_for_write(T* source, int64_t count) {
  constexpr int64_t kLineElements = 64 / sizeof(T);
  for (int64_t i = 0; i < count; i += kLineElements) asm("prefetchw %0" : : "m"(source[i]));
}

// Shuffled rows are scattered in memory, so the hardware prefetcher misses their starts.
HWY_INLINE void prefetch_row(RowsView rows, int64_t document) {
  constexpr int32_t kPrefetchedEntries = 256;  // the hardware prefetcher takes over after these
  if (document >= rows.count) return;
  const RowSpan span = rows.spans[document];
  prefetch(rows.ids + span.start, std::min(span.size, kPrefetchedEntries));
  prefetch(rows.values + span.start, std::min(span.size, kPrefetchedEntries));
}

// Stores in `sums`, or with Accumulates adds to it, the sum of factor * row over some terms, in
// passes of as many columns as fit in registers. for_each_term(column, width, add) calls add(row +
// column, factor) for each term. Order: each column adds its terms in the order of those calls.
template <int Vectors = kSumVectors, bool Accumulates = false, class ForEachTerm>
HWY_INLINE void sum_terms(int64_t stride, const ForEachTerm& for_each_term,
                          float* HWY_RESTRICT sums, int64_t column = 0) {
  for (; column + Vectors * kLanes <= stride; column += Vectors * kLanes) {
    Vector partial[Vectors];
    for (Vector& vector : partial) vector = hn::Zero(Floats());
    for_each_term(column, Vectors * kLanes, [&](const auto* part, float factor) HWY_ATTR {
      // Otherwise GCC keeps a separate offset for each vector, and runs out of registers.
      asm("" : "+r"(part));
      for (int i = 0; i < Vectors; ++i) {
        partial[i] = hn::MulAdd(splat(factor), load(part + i * kLanes), partial[i]);
      }
    });
    for (int i = 0; i < Vectors; ++i) {
      float* target = sums + column + i * kLanes;
      store(Accumulates ? hn::Add(load(target), partial[i]) : partial[i], target);
    }
  }
  if constexpr (Vectors * kLanes > kRowAlignment) {
    constexpr bool kHalves = Vectors * kLanes % (2 * kRowAlignment) == 0;
    sum_terms<kHalves ? Vectors / 2 : kRowAlignment / kLanes, Accumulates>(stride, for_each_term,
                                                                           sums, column);
  }
}

// sum_terms over rows of one matrix.
HWY_INLINE void sum_rows(MatrixView matrix, const uint32_t* rows, const float* factors,
                         int64_t count, float* sums) {
  const int64_t stride = matrix.stride();
  sum_terms(
      stride,
      [&](int64_t column, int64_t, const auto& add) HWY_ATTR {
        const float* first = matrix.data + column;
        for (int64_t i = 0; i < count; ++i) add(first + rows[i] * stride, factors[i]);
      },
      sums);
}

// Applies the optimiser to `count` values from `offset` on. The compiler vectorises
// Optimiser::update.
HWY_INLINE void update_parameters(Optimiser optimiser, ParameterState state, int64_t offset,
                                  int64_t count, const float* HWY_RESTRICT gradient) {
  float* HWY_RESTRICT values = state.values + offset;
  float* HWY_RESTRICT means = state.means + offset;
  float* HWY_RESTRICT squares = state.squares + offset;
  for (int64_t i = 0; i < count; ++i)
    optimiser.update(values[i], means[i], squares[i], gradient[i]);
}

}  // namespace nnsim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
