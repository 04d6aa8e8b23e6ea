// Maps offsets in normalised text to offsets in the source text.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

namespace nnsim {

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  std::string_view get_substring(std::string_view text) const { return text.substr(begin, size()); }
  auto operator<=>(const ByteRange&) const = default;
};

// A sequence of segments, which the normaliser appends in order.
class OffsetMap {
 public:
  void clear() { segments_.clear(); }
  // Records that the normalised bytes from the previous segment up to normalised_end came from
  // `source`: byte for byte if `bytewise`, and otherwise each from the entire range.
  void add(int64_t normalised_end, ByteRange source, bool bytewise) {
    segments_.push_back({normalised_end, source, bytewise});
  }

  // Returns the complete clusters that a non-empty range came from. Two ranges may map to the same
  // cluster: "½" gives a 1 and a 2.
  ByteRange get_source_range(ByteRange normalised) const {
    return {map_byte(normalised.begin).begin, map_byte(normalised.end - 1).end};
  }

  // The same without a search, for ranges in ascending order of begin. `segment` starts as 0.
  ByteRange get_source_range(ByteRange normalised, size_t& segment) const {
    while (segments_[segment].normalised_end <= normalised.begin) ++segment;
    size_t last = segment;
    while (segments_[last].normalised_end < normalised.end) ++last;
    return {segments_[segment].map_byte(normalised.begin).begin,
            segments_[last].map_byte(normalised.end - 1).end};
  }

 private:
  struct Segment {
    int64_t normalised_end;
    ByteRange source;
    bool bytewise;

    ByteRange map_byte(int64_t normalised) const {
      const int64_t offset = source.end - (normalised_end - normalised);
      return bytewise ? ByteRange{offset, offset + 1} : source;
    }
  };

  ByteRange map_byte(int64_t normalised) const;

  std::vector<Segment> segments_;
};

}  // namespace nnsim
