#pragma once

#include <algorithm>
#include <string_view>

#include "common/text/offset_map.h"

namespace nnsim {

// Converts UTF-8 byte offsets to code point offsets. Counting resumes from the previous offset in
// the same text, so ascending offsets take linear time in total.
class CharacterOffsets {
 public:
  ByteRange convert(ByteRange range, std::string_view text) {
    if (text.data() != text_) *this = CharacterOffsets();
    text_ = text.data();
    return {seek(range.begin), seek(range.end)};
  }

 private:
  int64_t seek(int64_t offset) {
    const int64_t distance = std::count_if(text_ + std::min(offset, byte_offset_),
                                           text_ + std::max(offset, byte_offset_),
                                           [](char byte) { return (byte & 0xC0) != 0x80; });
    character_offset_ += offset < byte_offset_ ? -distance : distance;
    byte_offset_ = offset;
    return character_offset_;
  }

  const char* text_ = nullptr;
  int64_t byte_offset_ = 0;
  int64_t character_offset_ = 0;
};

}  // namespace nnsim
