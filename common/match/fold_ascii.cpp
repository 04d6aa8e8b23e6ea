// The host folds text for both devices. This uses explicit SIMD, since a compiler does not
// vectorise a loop with a data-dependent exit. Bound: reading the text.
#include "common/match/fold_ascii.h"

#include <array>
#include <bit>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/match/fold_ascii.cpp"
#include <hwy/foreach_target.h>
// Only after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nnsim::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kStepBytes = 64;

// Folds kStepBytes, and returns a bitmask of the bytes at which the run must stop.
HWY_INLINE uint64_t fold_step(const char* text, int8_t case_bit, uint64_t& after_space,
                              uint8_t* out) {
  const hn::CappedTag<int8_t, kStepBytes> tag;
  const auto get_mask_bits = [&](auto mask) HWY_ATTR {
    uint64_t bits = 0;
    hn::StoreMaskBits(tag, mask, reinterpret_cast<uint8_t*>(&bits));
    return bits;
  };
  uint64_t visible = 0;
  uint64_t not_plain = 0;
  for (size_t lane = 0; lane < kStepBytes; lane += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const int8_t*>(text) + lane);
    // The comparison is signed, so the addition maps 'A' to 'Z' to the highest values.
    const auto is_upper = bytes + hn::Set(tag, 127 - 'Z') > hn::Set(tag, 127 - 26);
    hn::StoreU(
        hn::Max(bytes, hn::Set(tag, ' ')) | hn::IfThenElseZero(is_upper, hn::Set(tag, case_bit)),
        tag, reinterpret_cast<int8_t*>(out) + lane);
    visible |= get_mask_bits(bytes > hn::Set(tag, ' ')) << lane;
    not_plain |= get_mask_bits((bytes | (bytes + hn::Set(tag, 1))) < hn::Zero(tag)) << lane;
  }
  return not_plain | (~visible & (~visible << 1 | std::exchange(after_space, ~visible >> 63)));
}

size_t fold_run(std::string_view text, bool case_sensitive, bool after_separator, uint8_t* out) {
  constexpr size_t kPrefetchDistance = 2048;  // documents are mostly contiguous in memory
  const int8_t case_bit = case_sensitive ? 0 : 'a' - 'A';
  uint64_t after_space = after_separator ? 1 : 0;
  size_t offset = 0;
  for (; offset + kStepBytes <= text.size(); offset += kStepBytes) {
    hwy::Prefetch(text.data() + offset + kPrefetchDistance);
    const uint64_t stops = fold_step(text.data() + offset, case_bit, after_space, out + offset);
    if (stops != 0) return offset + std::countr_zero(stops);
  }
  std::array<char, kStepBytes> rest{};
  const size_t tail_size = text.copy(rest.data(), kStepBytes, offset);
  return offset + std::countr_zero(fold_step(rest.data(), case_bit, after_space, out + offset) |
                                   uint64_t{1} << tail_size);
}

}  // namespace nnsim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nnsim {

HWY_EXPORT(fold_run);

size_t fold_ascii_run(std::string_view text, bool case_sensitive, bool after_separator,
                      uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(fold_run)(text, case_sensitive, after_separator, out);
}

}  // namespace nnsim
#endif
